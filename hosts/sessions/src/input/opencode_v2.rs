//! OpenCode V2 stores a reply with its results inside. They are taken apart into what its plugins are given.

use jev_engine::base::json::{Fields, Json, quote};
use jev_engine::outline::format::Format;

use super::opencode::reply;
use super::recording::{Entry, Recording, list, object};

/// Messages of which the model sees nothing.
const BOOKKEEPING: [&str; 4] = ["agent-switched", "idle", "location-switched", "model-switched"];

pub fn read<'a>(messages: &[Json], opening: u64) -> Recording<'a> {
    let mut recording = Recording::by("opencode", Format::OpenCodeV2);
    for message in messages.iter().map(|message| message.fields()) {
        let model = message.object("model").get("id");
        recording.note_model(model);
        match &*message.string("type") {
            "user" | "synthetic" | "skill" => {
                recording.current().push(said("user", message.get("text").raw()))
            }
            "system" => recording.current().push(said("system", message.get("text").raw())),
            "shell" => {
                let output =
                    message.object("output").get("output").string().or(message.get("output").string());
                let text = format!("{}\n{}", message.string("command"), output.unwrap_or_default());
                recording.current().push(said("user", &quote(&text)));
            }
            "assistant" => {
                let (blocks, results) = take_apart(&message);
                let history = recording.current();
                history.push(from("assistant", &blocks).of(reply(&message, model, opening)));
                history.extend(results.into_iter().map(|result| from("tool", &[result])));
            }
            "compaction" => {
                recording.set_aside([reply(&message, model, opening)]);
                if !matches!(&*message.string("status"), "running" | "failed") {
                    recording.histories.push(vec![said("user", message.get("summary").raw())]);
                }
            }
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => recording.note_unknown(kind),
        }
    }
    recording
}

fn from<'a>(role: &str, blocks: &[String]) -> Entry<'a> {
    Entry::new(object(&[("role", &quote(role)), ("content", &list(blocks))]))
}

fn said<'a>(role: &str, text: &str) -> Entry<'a> {
    from(role, &[object(&[("type", "\"text\""), ("text", text)])])
}

/// The reply's own blocks, and the results of its calls.
fn take_apart(message: &Fields) -> (Vec<String>, Vec<String>) {
    let (mut blocks, mut results) = (Vec::new(), Vec::new());
    for block in message.get("content").elements() {
        let (fields, state) = (block.fields(), block.fields().object("state"));
        let (id, name) = (("id", fields.get("id").raw()), ("name", fields.get("name").raw()));
        match &*fields.string("type") {
            "tool" => blocks.push(object(&[
                ("type", "\"tool-call\""),
                id,
                name,
                ("input", state.get("input").raw()),
            ])),
            "reasoning" => {
                let metadata = ("providerMetadata", fields.get("native").raw());
                blocks.push(object(&[
                    ("type", "\"reasoning\""),
                    ("text", fields.get("text").raw()),
                    metadata,
                ]));
            }
            _ => blocks.push(block.raw().into()),
        }
        let (kind, value) = match &*state.string("status") {
            "completed" => ("\"content\"", state.get("content")),
            "error" => ("\"error\"", state.object("error").get("message")),
            _ => continue,
        };
        let result = object(&[("type", kind), ("value", value.raw())]);
        results.push(object(&[("type", "\"tool-result\""), id, name, ("result", &result)]));
    }
    (blocks, results)
}
