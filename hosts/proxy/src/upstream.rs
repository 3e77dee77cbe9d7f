//! Which of the fixed addresses a request goes to.

use axum::http::{HeaderMap, Uri};
use reqwest::Url;

use crate::api::{Anthropic, Api, Responses, Route, bedrock, owner};

/// Clients differ in whether their base URL holds the version.
fn unversioned(path: &str) -> &str {
    path.strip_prefix("/v1").filter(|rest| rest.starts_with('/')).unwrap_or(path)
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
    let is_anthropics = |name: &str| name.starts_with("anthropic-") || name == "x-api-key";
    let api: &dyn Api = match owner(uri.path(), headers).or(Route::at(uri).map(|route| route.api)) {
        Some(api) => api,
        None if uri.path().starts_with("/api/")
            || headers.keys().any(|name| is_anthropics(name.as_str())) =>
        {
            &Anthropic
        }
        None => &Responses,
    };
    let base = upstream
        .map_or_else(|| api.address(uri.path(), headers), |url| url.as_str().trim_end_matches('/').into());
    let path = bedrock::without_region(uri.path_and_query().map_or("/", |path| path.as_str()));
    let has_version = base.ends_with("/v1") || base.ends_with("/backend-api/codex");
    format!("{base}{}", if has_version { unversioned(path) } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::CHATGPT_ACCOUNT;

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

    #[test]
    fn a_cloud_is_known_by_its_paths_and_its_region_names_no_other_host() {
        let vertex = |region: &str| {
            format!("/v1/projects/p/locations/{region}/publishers/anthropic/models/m:rawPredict")
        };
        let found = |path: &str| destination(None, &path.parse().unwrap(), &HeaderMap::new());
        for (path, host) in [
            ("/v1beta/models/m:streamGenerateContent?alt=sse", "generativelanguage"),
            ("/v1/models/m:countTokens", "generativelanguage"),
            ("/v1beta/openai/chat/completions", "generativelanguage"),
            ("/v1internal:loadCodeAssist", "cloudcode-pa"),
            ("/v1beta1/publishers/google/models/m:generateContent", "aiplatform"),
            (
                "/v1beta1/projects/p/locations/eu/publishers/google/models/m:generateContent",
                "aiplatform.eu.rep",
            ),
            (&vertex("us-east5"), "us-east5-aiplatform"),
            (&vertex("global"), "aiplatform"),
            (&vertex("a.example%2F"), "aiplatform"),
        ] {
            assert_eq!(found(path), format!("https://{host}.googleapis.com{path}"));
        }
        assert_eq!(found(&vertex("global")[3..]), found(&vertex("global")));
        for path in ["/model/m/invoke", "/openai/v1/chat/completions"] {
            let expected = format!("https://bedrock-runtime.eu-west-1.amazonaws.com{path}");
            assert_eq!(found(&format!("/bedrock/eu-west-1{path}")), expected);
        }
    }
}
