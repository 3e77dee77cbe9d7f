//! What a client asks for: its body taken apart, and joined to the history that the provider holds.

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use jev_engine::base::canonical::sha256;
use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;
use jev_engine::outline::{Delta, Outline};
use jev_engine::provider::cache::Stated;
use jev_engine::turn::origin::Origin;
use jev_engine::turn::request::{MayEdit, Request, Snapshot, recall_tool};

use crate::api::{CHATGPT_ACCOUNT, GOOGLE_TOKEN, History, Purpose, Route, SUBSCRIPTION_TOKEN};
use crate::body::{self, Patches};
use crate::origin;
use crate::pool::Pool;
use crate::stored::{Asked, Chain, Stored, fingerprint};

/// Where a body was sent, and by whom.
pub struct Call {
    pub route: Route,
    pub path: String,
    pub headers: HeaderMap,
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

pub struct Asking<'a> {
    call: &'a Call,
    text: &'a str,
    pub caller: String,
    pub fields: Fields<'a>,
    model: String,
    /// The messages in the body.
    own: Vec<Json<'a>>,
    /// In their place, the message that a bare string stands for.
    words: Option<String>,
    earlier: Chain,
    history: History,
}

impl<'a> Asking<'a> {
    /// The snapshot knows how the messages differ from those of the likeliest conversation.
    pub fn read(
        call: &'a Call,
        text: &'a str,
        pool: &Pool,
        stored: &Stored,
    ) -> Result<(Self, Snapshot<'a>), &'static str> {
        let (api, caller) = (call.route.api, caller(&call.headers));
        let (format, list, is_responses) = (api.format(), api.list(), api.format() == Format::Responses);
        let envelope = api.envelope(&call.path).and_then(|key| {
            let outer = Json::parse(text).ok()?.fields();
            Some((outer.find(key)?.raw(), outer))
        });
        let inner = envelope.as_ref().map_or(text, |&(inner, _)| inner);
        let snapshot = Snapshot::parse_list(inner, list, |_, rest| pool.likeliest(&caller, format, rest));
        let mut snapshot = snapshot.map_err(|_| "the body is not a JSON object")?;
        let fields = std::mem::take(&mut snapshot.fields);
        let words = Some(fields.get(list)).filter(|input| is_responses && input.is_string());
        let own = match snapshot.messages.clone() {
            Some(_) if fields.has(list) => return Err("the body has two lists of messages"),
            Some(messages) => messages,
            None if words.is_some() || is_responses && fields.get(list).is_null() => Vec::new(),
            None => return Err("the body has no list of messages"),
        };
        let previous = fields.get("previous_response_id").string();
        let earlier = previous.map_or(Some(Chain::default()), |id| stored.chain(&caller, &id));
        let mut history = api.history(&call.headers, &fields);
        history.is_held_elsewhere |= earlier.is_none();
        let model = api.model(&call.path, envelope.as_ref().map_or(&fields, |(_, outer)| outer));
        let words = words.map(|words| format!("{{\"role\":\"user\",\"content\":{}}}", words.raw()));
        let earlier = earlier.unwrap_or_default();
        Ok((Asking { call, text, caller, fields, model, own, words, earlier, history }, snapshot))
    }

    /// The provider holds history that the proxy has not seen.
    pub fn is_partial(&self) -> bool {
        self.history.is_held_elsewhere
    }

    /// Only a turn is recorded.
    pub fn is_turn(&self) -> bool {
        self.call.route.purpose == Purpose::Turn && !self.is_partial()
    }

    /// All that the model will read.
    pub fn messages(&self) -> Vec<Json<'_>> {
        let earlier = self.earlier.items.iter().map(|item| Json::trusted(item));
        earlier.chain(self.own.iter().copied()).chain(self.words.as_deref().map(Json::trusted)).collect()
    }

    /// It uses the snapshot up, since an outline that it still shared would have to be copied.
    pub fn delta<'m>(
        &self,
        mut snapshot: Snapshot<'m>,
        messages: &[Json<'m>],
        outline: &Arc<Outline>,
    ) -> Delta<'m> {
        if self.own.len() == messages.len() { snapshot.delta(outline) } else { outline.delta(messages) }
    }

    pub fn request(&self, messages: &[Json]) -> Request {
        let Call { route, headers, .. } = self.call;
        let is_closed = self.is_partial() || self.history.may_be_dropped || route.purpose == Purpose::Compact;
        Request {
            format: route.api.format(),
            session: self.caller.clone(),
            model: self.model.clone(),
            recall_tool: recall_tool(self.fields.get("tools").elements()),
            now: jev_native::now(),
            may_edit: match () {
                () if is_closed => MayEdit::Nothing,
                () if self.earlier.cannot_be_resent => MayEdit::Arrivals,
                () => MayEdit::Anything,
            },
            cache: Stated::in_body(&self.fields),
            origin: Origin { project: origin::project(&self.fields, messages), ..origin::of(headers) },
            ..Request::default()
        }
    }

    /// None leaves it as it came. The provider's copy of the earlier items cannot be edited, so a change to
    /// them takes a whole request.
    pub fn body(&self, patches: &Patches) -> Option<Vec<u8>> {
        let count = self.earlier.items.len();
        if !self.earlier.cannot_be_resent && fingerprint(patches, count) != self.earlier.edits {
            return Some(body::whole(&self.fields, self.call.route.api.list(), &self.messages(), patches));
        }
        body::patched(self.text, &self.own, count, patches)
    }

    /// None unless a later request may name its response. A socket's can be continued even if it is not stored.
    pub fn to_be_continued(&self, patches: &Patches) -> Option<Asked> {
        let is_stored = !self.fields.get("store").is_false();
        let is_kept =
            self.call.route.api.format() == Format::Responses && (is_stored || self.fields.has("type"));
        (self.is_turn() && is_kept).then(|| {
            let own = self.own.iter().map(|item| item.raw()).chain(self.words.as_deref());
            let items: Vec<_> = self.earlier.items.iter().cloned().chain(own.map(Into::into)).collect();
            let chain = Chain { edits: fingerprint(patches, items.len()), items, ..self.earlier };
            let previous = self.fields.get("previous_response_id").string().map(String::from);
            Asked { caller: self.caller.clone(), previous, chain, is_stored }
        })
    }
}
