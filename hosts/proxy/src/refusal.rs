//! The answers that the proxy gives itself, and the requests that it does not take.

use axum::Json;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

pub struct Refusal {
    status: StatusCode,
    kind: &'static str,
    pub message: String,
}

impl Refusal {
    fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Refusal {
        Refusal { status, kind, message: message.into() }
    }

    pub fn bad_request(message: &str) -> Refusal {
        Refusal::new(StatusCode::BAD_REQUEST, "invalid_request_error", message)
    }

    pub fn unchecked(why: &str) -> Refusal {
        Refusal::bad_request(&format!(
            "the request was not sent, because a redacting stage is installed and could not check it: {why}; \
             send plain JSON to a route that the proxy edits, or remove the stage with `jev-wasm stage remove`"
        ))
    }

    /// In a shape that both Anthropic's and OpenAI's clients read.
    pub fn json(&self) -> Value {
        let error = json!({"type": self.kind, "message": format!("jev-wasm proxy: {}", self.message)});
        json!({"type": "error", "error": error})
    }

    pub fn too_large() -> Refusal {
        let message = "the request is over the limit of 128 MiB; compact the conversation";
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
    }

    /// The address is left out, because its query may hold a key.
    pub fn upstream(error: reqwest::Error) -> Refusal {
        let host = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        if error.is_timeout() {
            let message = format!("{host} did not answer in time; try again, or raise --timeout");
            return Refusal::new(StatusCode::GATEWAY_TIMEOUT, "timeout_error", message);
        }
        let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
        let message = format!("no answer from {host} ({cause}); check the network and --upstream");
        Refusal::new(StatusCode::BAD_GATEWAY, "api_error", message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.json())).into_response()
    }
}

pub fn admit(request: &Parts) -> Result<(), Refusal> {
    if let Some(why) = jev_http::foreign_caller(&request.uri, &request.headers) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "permission_error", why));
    }
    if !request.uri.path().starts_with('/') {
        return Err(Refusal::bad_request(
            "this is a base URL, not an HTTP proxy; do not name it in HTTPS_PROXY",
        ));
    }
    Ok(())
}

/// By the words with which the providers' APIs introduce a tool's result.
pub fn may_hold_results(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body);
    let words = [
        "tool_result",
        "toolResult",
        "_call_output",
        "tool_call_id",
        "functionResponse",
        "function_response",
    ];
    words.iter().any(|word| text.contains(word))
}
