//! What a request is, and which of the fixed addresses it goes to.

use axum::http::{HeaderMap, Method, Uri};
use jev_engine::outline::format::Format;
use reqwest::Url;

const ANTHROPIC: &str = "https://api.anthropic.com";
const OPENAI: &str = "https://api.openai.com/v1";
/// Where Codex goes when it is signed in with ChatGPT.
const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";
pub const CHATGPT_ACCOUNT: &str = "chatgpt-account-id";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Turn,
    /// It is edited as a turn would be, and not recorded.
    Count,
    /// It is only edited where a stage redacts, since a summary would carry the secret on.
    Compact,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Route {
    pub format: Format,
    pub purpose: Purpose,
}

/// Clients differ in whether their base URL holds the version.
fn unversioned(path: &str) -> &str {
    path.strip_prefix("/v1").filter(|rest| rest.starts_with('/')).unwrap_or(path)
}

impl Route {
    pub const SOCKET: Route = Route { format: Format::Responses, purpose: Purpose::Turn };

    pub fn of(method: &Method, uri: &Uri) -> Option<Route> {
        Route::at(uri).filter(|_| method == Method::POST)
    }

    pub fn at(uri: &Uri) -> Option<Route> {
        let (format, purpose) = match unversioned(uri.path()) {
            "/messages" => (Format::Anthropic, Purpose::Turn),
            "/messages/count_tokens" => (Format::Anthropic, Purpose::Count),
            "/chat/completions" => (Format::OpenAi, Purpose::Turn),
            "/responses" => (Format::Responses, Purpose::Turn),
            "/responses/input_tokens" => (Format::Responses, Purpose::Count),
            "/responses/compact" => (Format::Responses, Purpose::Compact),
            _ => return None,
        };
        Some(Route { format, purpose })
    }
}

pub fn parse_upstream(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("give an address that starts with https:// or http://")?;
    if !url.username().is_empty()
        || url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
    {
        return Err("give only a host and a path; the client's own credentials are passed on");
    }
    Ok(url)
}

/// The request supplies a path and a query, and never a host. Its path starts with a slash.
pub fn destination(upstream: Option<&Url>, uri: &Uri, headers: &HeaderMap) -> String {
    let is_anthropic = match Route::at(uri) {
        Some(route) => route.format == Format::Anthropic,
        None => {
            let is_its_own = |name: &str| name.starts_with("anthropic-") || name == "x-api-key";
            uri.path().starts_with("/api/") || headers.keys().any(|name| is_its_own(name.as_str()))
        }
    };
    let base = match upstream {
        Some(url) => url.as_str().trim_end_matches('/'),
        None if is_anthropic => ANTHROPIC,
        None if headers.contains_key(CHATGPT_ACCOUNT) => CHATGPT,
        None => OPENAI,
    };
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let has_version = base.ends_with("/v1") || base == CHATGPT;
    format!("{base}{}", if has_version { unversioned(path) } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_client_reaches_its_own_provider() {
        for (upstream, path, header, expected) in [
            ("", "/v1/messages?beta=true", "accept", "https://api.anthropic.com/v1/messages?beta=true"),
            ("", "/v1/models", "anthropic-version", "https://api.anthropic.com/v1/models"),
            ("", "/v1/models", "authorization", "https://api.openai.com/v1/models"),
            ("", "/chat/completions", "accept", "https://api.openai.com/v1/chat/completions"),
            ("", "/v1/responses", CHATGPT_ACCOUNT, "https://chatgpt.com/backend-api/codex/responses"),
            ("https://a.example/api/v1/", "/v1/messages", "accept", "https://a.example/api/v1/messages"),
            ("https://a.example/claude", "/v1/messages", "accept", "https://a.example/claude/v1/messages"),
            ("https://a.example", "//b.example/x", "accept", "https://a.example//b.example/x"),
            ("https://a.example/v1", "/v1beta/x", "accept", "https://a.example/v1/v1beta/x"),
        ] {
            let headers = HeaderMap::from_iter([(header.parse().unwrap(), "1".parse().unwrap())]);
            let found = destination(parse_upstream(upstream).ok().as_ref(), &path.parse().unwrap(), &headers);
            assert_eq!(found, expected);
        }
    }
}
