//! OpenAI's Responses API, over HTTP or a WebSocket. `stored.rs` follows the responses that it keeps.

use axum::http::HeaderMap;
use jev_engine::base::json::Fields;
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Api, History, Purpose, count, raise, reply_in};

/// Codex sends it when it is signed in with ChatGPT.
pub const CHATGPT_ACCOUNT: &str = "chatgpt-account-id";

pub struct Responses;

impl Api for Responses {
    fn format(&self) -> Format {
        Format::Responses
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        match path.rsplit_once("/responses")?.1 {
            "" => Some(Purpose::Turn),
            "/input_tokens" => Some(Purpose::Count),
            "/compact" => Some(Purpose::Compact),
            _ => None,
        }
    }

    fn address(&self, _path: &str, headers: &HeaderMap) -> String {
        match headers.contains_key(CHATGPT_ACCOUNT) {
            true => "https://chatgpt.com/backend-api/codex".into(),
            false => "https://api.openai.com/v1".into(),
        }
    }

    fn list(&self) -> &'static str {
        "input"
    }

    fn history(&self, _headers: &HeaderMap, body: &Fields) -> History {
        History {
            is_held_elsewhere: !body.get("conversation").is_null(),
            may_be_dropped: body.string("truncation") == "auto" || body.get("context_management").is_truthy(),
        }
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        let given = reply_in(event, "response").object("usage");
        let details = given.object("input_tokens_details");
        raise(&mut usage.input, count(&given, "input_tokens"));
        raise(&mut usage.cache_read, count(&details, "cached_tokens"));
        raise(&mut usage.cache_write, count(&details, "cache_write_tokens"));
        raise(&mut usage.output, count(&given, "output_tokens"));
    }
}
