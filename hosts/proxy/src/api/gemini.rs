//! Gemini's API: at Google's address for API keys, on Vertex, and inside Code Assist's envelope.

use axum::http::HeaderMap;
use jev_engine::base::json::Fields;
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Api, History, Purpose, Vertex, count, model_and_method, raise, reply_in};

/// How Google's access tokens begin. One lasts an hour.
pub const GOOGLE_TOKEN: &str = "ya29.";
/// Where Gemini CLI goes when it is signed in with Google.
const CODE_ASSIST: &str = "/v1internal";

pub struct Gemini;

impl Api for Gemini {
    fn format(&self) -> Format {
        Format::Gemini
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        match &*model_and_method(path).1 {
            "generateContent" | "streamGenerateContent" => Some(Purpose::Turn),
            "countTokens" => Some(Purpose::Count),
            _ => None,
        }
    }

    fn owns(&self, path: &str, headers: &HeaderMap) -> bool {
        [CODE_ASSIST, "/v1beta", "/v1alpha", "/upload/v1beta"].iter().any(|start| path.starts_with(start))
            || headers.contains_key("x-goog-api-key")
    }

    fn address(&self, path: &str, headers: &HeaderMap) -> String {
        match () {
            () if Vertex.owns(path, headers) => Vertex.address(path, headers),
            () if path.starts_with(CODE_ASSIST) => "https://cloudcode-pa.googleapis.com".into(),
            () => "https://generativelanguage.googleapis.com".into(),
        }
    }

    fn envelope(&self, path: &str) -> Option<&'static str> {
        match self.purpose(path)? {
            _ if path.contains(CODE_ASSIST) => Some("request"),
            Purpose::Count => Some("generateContentRequest"),
            _ => None,
        }
    }

    fn list(&self) -> &'static str {
        "contents"
    }

    fn model(&self, path: &str, body: &Fields) -> String {
        if path.contains(CODE_ASSIST) { body.string("model").into() } else { model_and_method(path).0 }
    }

    fn history(&self, _headers: &HeaderMap, body: &Fields) -> History {
        let is_cached = ["cachedContent", "cached_content"].iter().any(|key| body.get(key).is_truthy());
        History { is_held_elsewhere: is_cached, ..History::default() }
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        let given = reply_in(event, "response").object("usageMetadata");
        let sum = |keys: [&str; 2]| count(&given, keys[0]).saturating_add(count(&given, keys[1]));
        raise(&mut usage.input, sum(["promptTokenCount", "toolUsePromptTokenCount"]));
        raise(&mut usage.cache_read, count(&given, "cachedContentTokenCount"));
        raise(&mut usage.output, sum(["candidatesTokenCount", "thoughtsTokenCount"]));
    }
}
