//! OpenAI's Chat Completions API, which most gateways speak too.

use axum::http::HeaderMap;
use jev_engine::base::json::Fields;
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Api, Purpose, Responses, count, raise};

pub struct Chat;

impl Api for Chat {
    fn format(&self) -> Format {
        Format::OpenAi
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        path.ends_with("/chat/completions").then_some(Purpose::Turn)
    }

    fn address(&self, path: &str, headers: &HeaderMap) -> String {
        Responses.address(path, headers)
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        let given = event.object("usage");
        let details = given.object("prompt_tokens_details");
        raise(&mut usage.input, count(&given, "prompt_tokens"));
        raise(&mut usage.cache_read, count(&details, "cached_tokens"));
        raise(&mut usage.cache_write, count(&details, "cache_write_tokens"));
        raise(&mut usage.output, count(&given, "completion_tokens"));
    }
}
