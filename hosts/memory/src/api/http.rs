//! The operations as a JSON API on loopback, behind a token.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use axum::http::{Method, StatusCode};
use axum::{Json, Router};
use jev_engine::base::canonical::sha256;
use jev_engine::store::Store;
use jev_native::Home;
use serde_json::{Value, json};

use super::{NAMES, Operation};
use crate::{Place, REQUEST_LIMIT};

pub const TOKEN_FILE: &str = "http-token";
const LEAST_TOKEN: usize = 16;

struct Api {
    place: Place,
    /// Comparing hashes tells a caller's stopwatch nothing about the token.
    token_sha256: String,
}

type Refusal = (StatusCode, String);

/// `announce` is called once the port is open.
pub fn serve(place: Place, port: u16, announce: impl FnOnce(SocketAddr) -> Result<()>) -> Result<()> {
    let api = Arc::new(Api { token_sha256: sha256(token(&place.home)?), place });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
        announce(listener.local_addr()?)?;
        Ok(axum::serve(listener, Router::new().fallback(respond).with_state(api)).await?)
    })
}

fn token(home: &Home) -> Result<String> {
    if home.read(TOKEN_FILE, 0)?.is_empty() {
        let mut random = [0; 32];
        getrandom::fill(&mut random)?;
        home.replace(TOKEN_FILE, sha256(random).as_bytes())?;
    }
    let token = encoding_rs::UTF_8.decode(&home.read(TOKEN_FILE, 0)?).0.trim().to_owned();
    ensure!(
        token.len() >= LEAST_TOKEN,
        "{TOKEN_FILE} in the jev-wasm home is too short; delete it to get a new one"
    );
    Ok(token)
}

async fn respond(State(api): State<Arc<Api>>, request: Request) -> (StatusCode, Json<Value>) {
    match api.answer(request).await {
        Ok(result) => (StatusCode::OK, Json(result)),
        Err((status, error)) => (status, Json(json!({"error": error}))),
    }
}

impl Api {
    async fn answer(self: Arc<Self>, request: Request) -> Result<Value, Refusal> {
        let name = self.admit(&request)?;
        let bad = |problem: String| (StatusCode::BAD_REQUEST, problem);
        let body = axum::body::to_bytes(request.into_body(), REQUEST_LIMIT).await;
        let body = body.map_err(|_| bad("the body was cut off".into()))?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        let arguments = serde_json::from_slice(if body.is_empty() { b"{}" } else { body })
            .map_err(|error| bad(format!("the body is not JSON: {error}")))?;
        let operation = Operation::parse(name, arguments).map_err(|error| bad(error.to_string()))?;
        let done = tokio::task::spawn_blocking(move || operation.run(&self.place)).await;
        done.map_err(anyhow::Error::from).flatten().map_err(|error| {
            let status = match error.downcast_ref() {
                Some(crate::Error::Input(_)) => StatusCode::BAD_REQUEST,
                Some(crate::Error::Missing(_)) => StatusCode::NOT_FOUND,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            (status, format!("{error:#}"))
        })
    }

    /// Returns the operation's name. All of this is checked before the body is read.
    fn admit(&self, request: &Request) -> Result<&'static str, Refusal> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let require =
            |holds: bool, status, problem: &str| holds.then_some(()).ok_or((status, problem.to_owned()));

        require(
            jev_http::foreign_caller(request.uri(), request.headers()).is_none(),
            StatusCode::FORBIDDEN,
            "only local programs may call this, and no browser",
        )?;
        let token = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let is_ours = token.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer") && sha256(token.trim()) == self.token_sha256
        });
        require(
            is_ours,
            StatusCode::UNAUTHORIZED,
            "give the bearer token from http-token in the jev-wasm home",
        )?;

        let name = NAMES.into_iter().find(|&name| request.uri().path().strip_prefix("/v1/") == Some(name));
        let name =
            name.ok_or((StatusCode::NOT_FOUND, format!("after /v1/ give one of {}", NAMES.join(", "))))?;
        require(request.method() == Method::POST, StatusCode::METHOD_NOT_ALLOWED, "use POST")?;
        let media_type = header(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default();
        let is_json = media_type.trim().eq_ignore_ascii_case("application/json");
        require(is_json, StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json")?;
        require(
            header(TRANSFER_ENCODING).is_none(),
            StatusCode::LENGTH_REQUIRED,
            "send Content-Length, not chunks",
        )?;
        let fits = header(CONTENT_LENGTH)
            .is_none_or(|length| length.parse().is_ok_and(|length: usize| length <= REQUEST_LIMIT));
        require(fits, StatusCode::PAYLOAD_TOO_LARGE, "the body is larger than 8 MiB")?;
        Ok(name)
    }
}
