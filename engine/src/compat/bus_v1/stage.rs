//! Our whole chain as one v1 stdio stage.

use serde_json::{Value, json};

use crate::Error;
use crate::base::json::{Fields, Json};
use crate::bus::{Bus, Held};
use crate::outline::format::{Format, detect};
use crate::turn::outcome::Action;
use crate::turn::outcome::{Outcome, StageNote};
use crate::turn::request::{Request, Snapshot};

const SCHEMA: &str = "jev-bus.stage.v1";
/// A v1 carrier throws the chain's result away unless some note's stage has its own prefix.
const SUPERSEDED: [&str; 2] = ["jev-prune.dedup", "jev-context.view"];

/// The response to one request. `format` outranks what the request's host implies.
pub fn answer(bus: &Bus, request: &str, format: Option<Format>, now: u64) -> Vec<u8> {
    respond(bus, request, format, now)
        .unwrap_or_else(|error| json!({"ok": false, "error": error.to_string()}).to_string().into_bytes())
}

fn format_of(fields: &Fields, messages: &[Json]) -> Format {
    let api = fields.get("api").raw().trim_matches('"').to_ascii_lowercase();
    match &*fields.string("host") {
        "pi" => Format::Pi,
        "opencode" if api == "v2" || api == "2" => Format::OpenCodeV2,
        "opencode" => Format::OpenCode,
        _ => messages.iter().find_map(|&message| detect(message)).unwrap_or_default(),
    }
}

fn notes(outcome: &Outcome) -> Value {
    let ours = outcome
        .notes
        .0
        .iter()
        .map(|held| json!(StageNote { stage: format!("jev-wasm.{}", held.stage), ..held.clone() }));
    let markers = SUPERSEDED.map(|stage| json!({"stage": stage, "action": "superseded by jev-wasm"}));
    ours.chain(markers).collect()
}

fn respond(bus: &Bus, text: &str, format: Option<Format>, now: u64) -> Result<Vec<u8>, Error> {
    let Snapshot { fields, messages, .. } =
        Snapshot::parse(text, |_| None).map_err(|error| error.explain(text))?;
    let op = fields.string("op");
    let is_request = fields.string("schema") == SCHEMA && matches!(&*op, "transform" | "plan");
    let messages = messages.filter(|_| is_request).ok_or_else(|| {
        Error::Input(format!(
            "a request needs the schema {SCHEMA}, the op transform or plan, and a list of messages"
        ))
    })?;
    let format = Some(format.unwrap_or_else(|| format_of(&fields, &messages)));
    let session = fields.string("session");
    // With no session there is no ledger to keep an edit in, and the next request could not repeat it.
    if session.is_empty() {
        let messages = Vec::from_iter(messages.iter().map(|message| message.raw())).join(",");
        let notes =
            json!([{"stage": "jev-wasm.chain", "action": "passthrough", "detail": "no session id supplied"}]);
        return Ok(format!("{{\"ok\":true,\"messages\":[{messages}],\"notes\":{notes}}}").into_bytes());
    }
    let request = Request::read(&Fields::default(), format, Some(&session), now)?;
    let request = Request { peek: op == "plan", ..request };
    let mut held = Held::new(request.format);
    let delta = held.conversation.outline().delta(&messages);
    let mut outcome = bus.advance(&mut held, &request, &delta)?;

    let mut out = b"{\"ok\":true,\"messages\":".to_vec();
    if request.peek {
        outcome = bus.imagine(&held.conversation, bus.options())?.1;
        let applied = outcome.notes.0.iter_mut().filter(|held| held.action == Some(Action::Applied));
        applied.for_each(|held| held.note.action = "eligible".into());
    }
    let (outline, patches) = (held.conversation.outline(), held.conversation.patches());
    let patched = |at| Some((outline.raw(at)?, patches.get(&(at as u32)).filter(|_| !request.peek)));
    crate::edit::patch::write_messages((0..).map_while(patched), &mut out).expect("a Vec takes every write");
    out.extend(format!(",\"notes\":{}", notes(&outcome)).bytes());
    if let Some(text) = outcome.system_append.filter(|_| fields.get("accepts_system_append").is_true()) {
        out.extend(format!(",\"system_append\":{}", json!(text)).bytes());
    }
    out.push(b'}');
    Ok(out)
}
