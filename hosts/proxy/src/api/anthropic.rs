//! Anthropic's Messages API.

use axum::http::{HeaderMap, header};
use jev_engine::base::json::{Fields, Json};
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Api, Changes, History, Purpose, count, raise, reply_in};

/// How the tokens of a Claude subscription begin.
pub const SUBSCRIPTION_TOKEN: &str = "sk-ant-oat";

pub struct Anthropic;

impl Api for Anthropic {
    fn format(&self) -> Format {
        Format::Anthropic
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        let (path, purpose) =
            path.strip_suffix("/count_tokens").map_or((path, Purpose::Turn), |path| (path, Purpose::Count));
        // Other APIs have lists of messages too, such as a thread's.
        (path == "/messages" || path.ends_with("/v1/messages")).then_some(purpose)
    }

    fn address(&self, _path: &str, _headers: &HeaderMap) -> String {
        "https://api.anthropic.com".into()
    }

    fn history(&self, headers: &HeaderMap, body: &Fields) -> History {
        // Clearing old thinking is the one kind of context management that leaves every result in place.
        let drops = |edit: Json| !edit.fields().string("type").starts_with("clear_thinking");
        History {
            is_held_elsewhere: body.object("thread").string("type") == "continue",
            may_be_dropped: headers.contains_key("x-claude-code-compaction")
                || !body.get("compaction").is_null() && !body.get("compaction").is_false()
                || body.object("context_management").get("edits").elements().into_iter().any(drops),
        }
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        let given = reply_in(event, "message").object("usage");
        let (read, written) =
            (count(&given, "cache_read_input_tokens"), count(&given, "cache_creation_input_tokens"));
        // It counts cached input apart from the rest.
        raise(&mut usage.input, count(&given, "input_tokens").saturating_add(read).saturating_add(written));
        raise(&mut usage.cache_read, read);
        raise(&mut usage.cache_write, written);
        raise(&mut usage.cache_write_1h, count(&given.object("cache_creation"), "ephemeral_1h_input_tokens"));
        raise(&mut usage.output, count(&given, "output_tokens"));
    }

    /// Anthropic's terms forbid others to use a subscription's token, and a bearer token may stand for one.
    fn ping(&self, headers: &HeaderMap, body: &Fields) -> Option<Changes> {
        let is_subscription = |name: &str| {
            headers
                .get_all(name)
                .iter()
                .any(|value| value.to_str().map_or(true, |value| value.contains(SUBSCRIPTION_TOKEN)))
        };
        let has_key = headers.get("x-api-key").is_some_and(|key| !key.is_empty())
            && !is_subscription("x-api-key")
            && !is_subscription(header::AUTHORIZATION.as_str());
        let would_be_refused = body.object("thinking").string("type") == "enabled"
            || body.object("output_config").has("format")
            || matches!(&*body.object("tool_choice").string("type"), "any" | "tool")
            || !body.get("compaction").is_null();
        (has_key && !would_be_refused).then_some(&[("max_tokens", Some("0")), ("stream", None)])
    }
}
