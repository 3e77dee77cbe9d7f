//! Takes one request body through the chain. Only its list of messages can change.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, header};
use jev_engine::base::canonical::sha256;
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::bus::usage_log::{Counts, UsageEntry, UsageLog};
use jev_engine::bus::{Bus, Held};
use jev_engine::config::Profile;
use jev_engine::outline::format::Format;
use jev_engine::provider::cache::Stated;
use jev_engine::provider::keep_warm::KeepWarm;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::judging::Judge;
use jev_engine::turn::origin::Origin;
use jev_engine::turn::request::{MayEdit, Request, Snapshot, recall_tool};
use tokio::sync::watch;

use crate::api::{CHATGPT_ACCOUNT, Changes, GOOGLE_TOKEN, Purpose, Route, SUBSCRIPTION_TOKEN};
use crate::pool::{Pool, Shared, Turns};
use crate::stored::{Asked, Chain, Stored, fingerprint};
use crate::{DRY_RUN_CARRIER, body, log, origin};

pub struct Editor {
    bus: Bus<Turns>,
    /// The same chain over the same ledger, to which it adds nothing.
    rehearsal: Bus<Turns>,
    is_dry_run: bool,
    pool: Pool,
    pub stored: Stored,
    book: UsageLog,
    /// Of this process.
    total: Mutex<Counts>,
    warned: Mutex<HashSet<String>>,
}

pub struct Edited {
    /// None leaves the request as it came.
    pub body: Option<Vec<u8>>,
    pub receipt: UsageEntry,
    pub asked: Option<Asked>,
    pub turn: Option<Turn>,
    pub pings: Option<(KeepWarm, Changes)>,
    /// Why no stage has seen it, if none has.
    pub unread: Option<&'static str>,
}

/// One request's place in its conversation.
#[derive(Clone)]
pub struct Turn {
    held: Shared,
    later: watch::Receiver<()>,
}

impl Turn {
    /// None once a later request has come.
    pub fn if_latest<T>(&self, act: impl FnOnce(&mut Conversation) -> T) -> Option<T> {
        let is_latest = || self.later.has_changed().is_ok_and(|has_changed| !has_changed);
        let mut held = is_latest().then(|| lock(&self.held))?;
        is_latest().then(|| act(&mut held.conversation))
    }

    pub async fn superseded(&self) {
        let _ = self.later.clone().changed().await;
    }
}

/// Where a body was sent, and by whom.
pub struct Call {
    pub route: Route,
    pub path: String,
    pub headers: HeaderMap,
}

impl Edited {
    pub fn unseen(why: &'static str) -> Edited {
        let receipt = UsageEntry::unseen(jev_native::now(), why);
        Edited { body: None, receipt, asked: None, turn: None, pings: None, unread: Some(why) }
    }
}

/// The caller's identity, as a hash that outlives the renewal of a token.
fn caller(headers: &HeaderMap) -> String {
    let names = [CHATGPT_ACCOUNT, "x-api-key", "api-key", "x-goog-api-key", header::AUTHORIZATION.as_str()];
    let credential = names.iter().find_map(|&name| headers.get(name)?.to_str().ok()).unwrap_or_default();
    let renewed = [SUBSCRIPTION_TOKEN, GOOGLE_TOKEN].map(|start| format!("Bearer {start}"));
    let lasting =
        renewed.iter().find(|start| credential.starts_with(*start)).map_or(credential, String::as_str);
    format!("proxy-{}", &sha256(format!("jev-wasm caller {lasting}"))[..32])
}

impl Editor {
    /// Only requests that are to be sent go to the `judge`.
    pub fn new(bus: Bus, judge: Option<Arc<dyn Judge>>, is_dry_run: bool) -> Editor {
        let bus: Bus<Turns> = bus.sibling_as(bus.options().clone());
        Editor {
            rehearsal: bus.sibling(bus.options().clone()).rehearsing(),
            bus: if is_dry_run { bus.rehearsing() } else { bus.saving_copies() }.judged_by(judge),
            is_dry_run,
            pool: Pool::default(),
            stored: Stored::default(),
            book: UsageLog::new(if is_dry_run { DRY_RUN_CARRIER } else { "proxy" }),
            total: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub(crate) fn profile(&self) -> Profile {
        self.bus.setup().profile
    }

    pub(crate) fn total(&self) -> Counts {
        lock(&self.total).clone()
    }

    pub fn file(&self, mut receipt: UsageEntry) {
        *lock(&self.total) += &receipt.counts;
        receipt.labels.process = std::process::id();
        if let Err(error) = self.book.write(self.bus.home(), receipt) {
            self.warn(format!("jev-wasm keeps no receipts: {error}"));
        }
    }

    fn warn(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            log(&warning);
        }
    }

    pub fn keeps_warm(&self) -> bool {
        let config = &self.bus.setup().config;
        config.keep_warm && config.enabled && !self.is_dry_run
    }

    pub fn redacts(&self) -> bool {
        self.bus.setup().chain.iter().any(|link| link.stage.manifest.redacts)
    }

    /// It may wait for stages, the disk and an evaluator, so it needs a thread of its own.
    pub fn edit(&self, call: &Call, body: &[u8]) -> Edited {
        let edited = match encoding_rs::UTF_8.decode_with_bom_removal(body) {
            (text, false) => catch_unwind(AssertUnwindSafe(|| self.edit_text(call, &text)))
                .unwrap_or(Err("the engine failed")),
            (_, true) => Err("the body is not UTF-8"),
        };
        edited.unwrap_or_else(Edited::unseen)
    }

    fn edit_text(&self, call: &Call, text: &str) -> Result<Edited, &'static str> {
        let (Route { api, purpose }, caller) = (call.route, &*caller(&call.headers));
        let (format, list, is_responses) = (api.format(), api.list(), api.format() == Format::Responses);
        let envelope = api.envelope(&call.path).and_then(|key| {
            let outer = Json::parse(text).ok()?.fields();
            Some((outer.find(key)?.raw(), outer))
        });
        let inner = envelope.as_ref().map_or(text, |&(inner, _)| inner);
        let snapshot = Snapshot::parse_list(inner, list, |_, rest| self.pool.likeliest(caller, format, rest));
        let mut snapshot = snapshot.map_err(|_| "the body is not a JSON object")?;
        let (fields, messages) = (std::mem::take(&mut snapshot.fields), snapshot.messages.clone());
        let words = Some(fields.get(list)).filter(|input| is_responses && input.is_string());
        let words = words.map(|words| format!("{{\"role\":\"user\",\"content\":{}}}", words.raw()));
        let own = match (messages, &words) {
            (None, Some(message)) => vec![Json::trusted(message)],
            (Some(_), _) if fields.has(list) => return Err("the body has two lists of messages"),
            (Some(messages), _) => messages,
            (None, None) if is_responses && fields.get(list).is_null() => Vec::new(),
            (None, None) => return Err("the body has no list of messages"),
        };

        let previous = fields.get("previous_response_id").string().map(String::from);
        let earlier = previous.as_ref().map_or(Some(Chain::default()), |id| self.stored.chain(caller, id));
        let history = api.history(&call.headers, &fields);
        let is_partial = earlier.is_none() || history.is_held_elsewhere;
        let is_turn = purpose == Purpose::Turn && !is_partial;
        let earlier = earlier.unwrap_or_default();
        let messages: Vec<Json> =
            earlier.items.iter().map(|item| Json::trusted(item)).chain(own.clone()).collect();
        let ping = api.ping(&call.headers, &fields).filter(|_| is_turn && !self.is_dry_run);
        let request = Request {
            format,
            session: caller.into(),
            model: api.model(&call.path, envelope.as_ref().map_or(&fields, |(_, outer)| outer)),
            recall_tool: recall_tool(fields.get("tools").elements()),
            now: jev_native::now(),
            may_edit: match () {
                () if is_partial || history.may_be_dropped || purpose == Purpose::Compact => MayEdit::Nothing,
                () if earlier.cannot_be_resent => MayEdit::Arrivals,
                () => MayEdit::Anything,
            },
            cache: Stated::in_body(&fields),
            may_ping: ping.is_some(),
            origin: Origin { project: origin::project(&fields, &messages), ..origin::of(&call.headers) },
            ..Request::default()
        };

        let (bus, shared) = match is_turn {
            true => (&self.bus, self.pool.claim(caller, format, &messages)),
            false => (&self.rehearsal, Arc::new(Mutex::new(Held::new(format)))),
        };
        let mut held = lock(&shared);
        held.mirror.send_replace(());
        let outline = held.conversation.outline();
        let is_whole = earlier.items.is_empty() && words.is_none();
        let delta = if is_whole { snapshot.delta(outline) } else { outline.delta(&messages) };
        // An outline that it still shared would have to be copied.
        drop(snapshot);
        let outcome =
            bus.advance(&mut held, &request, &delta).map_err(|_| "the messages could not be read")?;
        outcome.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        if outcome.system_append.is_some() {
            self.warn(
                "jev-wasm: a stage adds to the system prompt, which the proxy leaves as it came".into(),
            );
        }
        held.conversation.cache_used(request.now);

        let redactions = self.is_dry_run.then(|| held.conversation.redaction_patches());
        let (patches, count) =
            (redactions.as_ref().unwrap_or(held.conversation.patches()), earlier.items.len());
        // The provider's copy of the earlier items cannot be edited, so a change to them takes a whole request.
        let body = match !earlier.cannot_be_resent && fingerprint(patches, count) != earlier.edits {
            true => Some(body::whole(&fields, list, &messages, patches)),
            false if words.is_some() => None,
            false => body::patched(text, &own, count, patches),
        };

        // A socket's responses can be continued even if they are not stored.
        let is_stored = !fields.get("store").is_false();
        let asked = (is_turn && is_responses && (is_stored || fields.has("type"))).then(|| {
            let items =
                earlier.items.iter().cloned().chain(own.iter().map(|item| item.raw().into())).collect();
            let chain = Chain { items, edits: fingerprint(patches, messages.len()), ..earlier };
            Asked { caller: caller.into(), previous, chain, is_stored }
        });
        let mut receipt = UsageEntry::of(&held.conversation, &outcome);
        receipt.labels.fast = origin::asks_for_speed(&fields);
        receipt.offers(origin::tools(&fields, &messages));
        receipt.note = is_partial.then(|| "the provider holds history that the proxy has not seen".into());
        let turn = is_turn.then(|| Turn { held: shared.clone(), later: held.mirror.subscribe() });
        // A client that asks for no output is keeping the cache warm by itself.
        let pings = outcome.keep_warm.zip(ping).filter(|_| fields.get("max_tokens").number() > Some(1.0));
        Ok(Edited { body, receipt, asked, turn, pings, unread: None })
    }
}
