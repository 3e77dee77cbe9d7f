//! Takes one request body through the chain. Only its list of messages can change.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, header};
use jev_engine::base::canonical::sha256;
use jev_engine::base::json::{Fields, Json};
use jev_engine::base::lock;
use jev_engine::bus::usage_log::{UsageEntry, UsageLog};
use jev_engine::bus::{Bus, Held};
use jev_engine::edit::patch::write_messages;
use jev_engine::outline::format::Format;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::judging::Judge;
use jev_engine::turn::request::{MayEdit, RECALL_TOOL, Request, Snapshot, recall_tool};

use super::pool::Pool;
use super::route::{CHATGPT_ACCOUNT, Purpose, Route};
use super::stored::{Asked, Stored};
use super::{DRY_RUN_CARRIER, log};

/// How the tokens of a Claude subscription begin. They are renewed in the middle of a session.
const RENEWED_TOKEN: &str = "Bearer sk-ant-oat";

pub struct Editor {
    bus: Bus,
    /// The same chain over the same ledger, to which it adds nothing.
    rehearsal: Bus,
    is_dry_run: bool,
    pool: Pool,
    pub stored: Stored,
    book: UsageLog,
    warned: Mutex<HashSet<String>>,
}

pub struct Edited {
    /// None leaves the request as it came.
    pub body: Option<Vec<u8>>,
    pub receipt: UsageEntry,
    pub asked: Option<Asked>,
}

impl Edited {
    pub fn unseen(why: &str) -> Edited {
        Edited { body: None, receipt: UsageEntry::unseen(jev_native::now(), why), asked: None }
    }
}

/// The caller's identity, as a hash that outlives the renewal of a token.
pub fn caller(headers: &HeaderMap) -> String {
    let names = [CHATGPT_ACCOUNT, "x-api-key", "api-key", header::AUTHORIZATION.as_str()];
    let credential = names.iter().find_map(|&name| headers.get(name)?.to_str().ok()).unwrap_or_default();
    let lasting = if credential.starts_with(RENEWED_TOKEN) { RENEWED_TOKEN } else { credential };
    format!("proxy-{}", &sha256(format!("jev-wasm caller {lasting}"))[..32])
}

impl Editor {
    /// Only requests that are to be sent go to the `judge`.
    pub fn new(bus: Bus, judge: Option<Arc<dyn Judge>>, is_dry_run: bool) -> Editor {
        Editor {
            rehearsal: bus.sibling(bus.options().clone()).rehearsing(),
            bus: if is_dry_run { bus.rehearsing() } else { bus.saving_copies() }.judged_by(judge),
            is_dry_run,
            pool: Pool::default(),
            stored: Stored::default(),
            book: UsageLog::new(if is_dry_run { DRY_RUN_CARRIER } else { "proxy" }),
            warned: Mutex::default(),
        }
    }

    pub fn file(&self, receipt: UsageEntry) {
        if let Err(error) = self.book.write(self.bus.home(), receipt) {
            self.warn(format!("jev-wasm keeps no receipts: {error}"));
        }
    }

    fn warn(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            log(&warning);
        }
    }

    pub fn redacts(&self) -> bool {
        self.bus.setup().chain.iter().any(|link| link.stage.manifest.redacts)
    }

    /// It may wait for stages, the disk and an evaluator, so it needs a thread of its own.
    pub fn edit(&self, route: Route, caller: &str, body: &[u8]) -> Edited {
        let edited = match encoding_rs::UTF_8.decode_with_bom_removal(body) {
            (text, false) => catch_unwind(AssertUnwindSafe(|| self.edit_text(route, caller, &text)))
                .unwrap_or(Err("the engine failed")),
            (_, true) => Err("the body is not UTF-8"),
        };
        edited.unwrap_or_else(Edited::unseen)
    }

    fn edit_text(&self, route: Route, caller: &str, text: &str) -> Result<Edited, &'static str> {
        let (format, is_responses) = (route.format, route.format == Format::Responses);
        let list = if is_responses { "input" } else { "messages" };
        let envelope = Snapshot::parse_list(text, list, |_, rest| self.pool.likeliest(caller, format, rest));
        let mut envelope = envelope.map_err(|_| "the body is not a JSON object")?;
        let (fields, messages) = (std::mem::take(&mut envelope.fields), envelope.messages.clone());
        let words = Some(fields.get(list)).filter(|input| is_responses && input.is_string());
        let words = words.map(|words| format!("{{\"role\":\"user\",\"content\":{}}}", words.raw()));
        let own = match (messages, &words) {
            (None, Some(message)) => vec![Json::trusted(message)],
            (Some(_), _) if fields.has(list) => return Err("the body has two lists of messages"),
            (Some(messages), _) => messages,
            (None, None) if is_responses => Vec::new(),
            (None, None) => return Err("the body has no list of messages"),
        };

        let previous = fields.get("previous_response_id").string().map(String::from);
        let earlier = previous.as_ref().map_or(Some(Vec::new()), |id| self.stored.history(caller, id));
        let is_partial = earlier.is_none() || names_unseen_history(&fields);
        let earlier = earlier.unwrap_or_default();
        let messages: Vec<Json> = earlier.iter().map(|item| Json::trusted(item)).chain(own.clone()).collect();
        let request = Request {
            format,
            session: caller.into(),
            model: fields.string("model").into(),
            recall_tool: recall_tool(fields.get("tools").elements())
                .or_else(|| messages.iter().filter(|_| is_responses).find_map(recall_tool_in)),
            now: jev_native::now(),
            may_edit: match () {
                () if is_partial || lets_provider_drop_text(&fields) => MayEdit::Nothing,
                () if previous.is_some() => MayEdit::Arrivals,
                () => MayEdit::Anything,
            },
            ..Request::default()
        };

        let is_turn = route.purpose == Purpose::Turn && !is_partial;
        let (bus, held) = match is_turn {
            true => (&self.bus, self.pool.claim(caller, format, &messages)),
            false => (&self.rehearsal, Arc::new(Mutex::new(Held::new(format)))),
        };
        let mut held = lock(&held);
        let outline = held.conversation.outline();
        let is_whole = earlier.is_empty() && words.is_none();
        let delta = if is_whole { envelope.delta(outline) } else { outline.delta(&messages) };
        // An outline that it still shared would have to be copied.
        drop(envelope);
        let outcome =
            bus.advance(&mut held, &request, &delta).map_err(|_| "the messages could not be read")?;
        outcome.warnings.iter().for_each(|warning| log(warning));
        if outcome.system_append.is_some() {
            self.warn(
                "jev-wasm: a stage adds to the system prompt, which the proxy leaves as it came".into(),
            );
        }
        let is_editable = !self.is_dry_run && words.is_none();
        let body = is_editable.then(|| rewrite(text, &own, earlier.len(), &held.conversation)).flatten();
        drop(held);

        // A socket's responses can be continued even if they are not stored.
        let is_kept = !fields.get("store").is_false() || fields.has("type");
        let asked = (is_turn && is_responses && is_kept).then(|| Asked {
            caller: caller.into(),
            previous,
            history: earlier.iter().cloned().chain(own.iter().map(|item| item.raw().into())).collect(),
        });
        let mut receipt = UsageEntry::of(&request, &outcome);
        receipt.note = is_partial.then(|| "the provider holds history that the proxy has not seen".into());
        Ok(Edited { body, receipt, asked })
    }
}

/// Codex gives its newer models their tools in an item, as a tool search does with those it finds.
fn recall_tool_in(item: &Json) -> Option<String> {
    item.raw().contains(RECALL_TOOL).then(|| recall_tool(item.fields().get("tools").elements()))?
}

fn names_unseen_history(fields: &Fields) -> bool {
    !fields.get("conversation").is_null() || fields.object("thread").string("type") == "continue"
}

/// Clearing old thinking is the one kind of context management that leaves every result in place.
fn lets_provider_drop_text(fields: &Fields) -> bool {
    let management = fields.get("context_management");
    let edits = if management.is_array() { management } else { management.fields().get("edits") };
    let drops = |edit: Json| !edit.fields().string("type").starts_with("clear_thinking");
    fields.string("truncation") == "auto" || edits.elements().into_iter().any(drops)
}

/// The body with its messages patched, if any is. They are the conversation's from `first` on.
fn rewrite(text: &str, messages: &[Json], first: usize, conversation: &Conversation) -> Option<Vec<u8>> {
    let patches = conversation.patches();
    patches.range(first as u32..).next()?;
    let open = text[..messages.first()?.range_in(text).start].rfind('[')?;
    let end = messages.last()?.range_in(text).end;
    let close = end + text[end..].find(']')?;
    let mut body = Vec::with_capacity(text.len());
    body.extend(&text.as_bytes()[..open]);
    let patched = messages.iter().zip(first as u32..).map(|(message, at)| (message.raw(), patches.get(&at)));
    write_messages(patched, &mut body).ok()?;
    body.extend(&text.as_bytes()[close + 1..]);
    Some(body)
}
