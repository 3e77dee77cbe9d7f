//! The providers' APIs. Each has one file, which says what its requests and replies mean.

mod anthropic;
pub mod bedrock;
mod chat;
mod gemini;
mod responses;
mod vertex;

use axum::http::{HeaderMap, Method, Uri};
use jev_engine::base::json::{Fields, Json};
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

pub use anthropic::{Anthropic, SUBSCRIPTION_TOKEN};
pub use gemini::GOOGLE_TOKEN;
pub use responses::{CHATGPT_ACCOUNT, Responses};
use vertex::Vertex;

const ALL: &[&dyn Api] = &[&Anthropic, &chat::Chat, &Responses, &bedrock::Bedrock, &Vertex, &gemini::Gemini];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Turn,
    /// It is edited as a turn would be, and not recorded.
    Count,
    /// It gets the edits that were sent, and no new ones.
    Compact,
}

/// What a body says of the history that the model will read.
#[derive(Default)]
pub struct History {
    /// The provider holds earlier messages, which the proxy cannot follow.
    pub is_held_elsewhere: bool,
    /// The provider may drop results, or is to summarise them.
    pub may_be_dropped: bool,
}

pub trait Api: Sync {
    fn format(&self) -> Format;

    /// None for a path that is not one of this API's. Gateways put a prefix before it.
    fn purpose(&self, path: &str) -> Option<Purpose>;

    /// Whether a request is for its provider, whatever else its path looks like.
    fn owns(&self, _path: &str, _headers: &HeaderMap) -> bool {
        false
    }

    /// Where a request goes if the user has named no upstream.
    fn address(&self, path: &str, headers: &HeaderMap) -> String;

    /// The key under which a body may hold the request proper.
    fn envelope(&self, _path: &str) -> Option<&'static str> {
        None
    }

    /// The body's key for its messages.
    fn list(&self) -> &'static str {
        "messages"
    }

    fn model(&self, _path: &str, body: &Fields) -> String {
        body.string("model").into()
    }

    fn history(&self, _headers: &HeaderMap, _body: &Fields) -> History {
        History::default()
    }

    /// Takes a whole reply, or one event of a stream. Counts only grow, and a later event may leave some out.
    fn read_usage(&self, event: &Fields, usage: &mut Usage);

    /// The body of a request that renews this one's cache and asks for no output. None where that cannot,
    /// or must not, be sent.
    fn ping(&self, _headers: &HeaderMap, _body: &Fields) -> Option<Changes> {
        None
    }
}

/// Members of a body with their new JSON. None takes one away.
pub type Changes = &'static [(&'static str, Option<&'static str>)];

#[derive(Clone, Copy)]
pub struct Route {
    pub api: &'static dyn Api,
    pub purpose: Purpose,
}

impl Route {
    pub const SOCKET: Route = Route { api: &Responses, purpose: Purpose::Turn };

    pub fn of(method: &Method, uri: &Uri) -> Option<Route> {
        Route::at(uri).filter(|_| method == Method::POST)
    }

    pub fn at(uri: &Uri) -> Option<Route> {
        ALL.iter().find_map(|&api| Some(Route { api, purpose: api.purpose(uri.path())? }))
    }
}

/// A cloud also serves the APIs of others, and its keys are not to reach them.
pub fn owner(path: &str, headers: &HeaderMap) -> Option<&'static dyn Api> {
    ALL.iter().copied().find(|api| api.owns(path, headers))
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}

/// Google's paths end in `MODEL:METHOD`.
fn model_and_method(path: &str) -> (String, String) {
    let last = decoded(path.rsplit('/').next().unwrap_or_default());
    let (model, method) = last.rsplit_once(':').unwrap_or_default();
    (model.into(), method.into())
}

/// It becomes a part of a host's name, so it must not be able to name another.
fn region_after<'a>(marker: &str, path: &'a str) -> Option<&'a str> {
    let is_region = |name: &&str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    path.split_once(marker)?.1.split(['/', '?']).next().filter(is_region)
}

/// Gateways answer one API in the words of another, so each has its say.
pub fn read_usage(event: &Fields, usage: &mut Usage) {
    ALL.iter().for_each(|api| api.read_usage(event, usage));
}

fn count(fields: &Fields, key: &str) -> u64 {
    fields.get(key).number().unwrap_or(0.0) as u64
}

fn raise(count: &mut u64, to: u64) {
    *count = to.max(*count);
}

/// The reply that an event holds under `key`, or else the event itself.
pub fn reply_in<'a>(event: &Fields<'a>, key: &str) -> Fields<'a> {
    Some(event.get(key)).filter(|reply| reply.is_object()).map_or_else(|| event.clone(), Json::fields)
}
