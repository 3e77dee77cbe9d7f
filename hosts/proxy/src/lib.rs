//! The loopback proxy: one more carrier, for agents that have a base URL and no request hook.

mod api;
mod asking;
mod body;
mod coding;
pub mod control;
mod editor;
mod exchange;
pub mod front;
mod judge;
mod log;
mod origin;
mod pool;
mod refusal;
mod relay;
pub mod running;
mod socket;
mod stored;
mod turn;
pub mod upstream;
mod warmer;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use jev_engine::base::json::SIZE_LIMIT;
pub use jev_engine::bus::usage_log::DRY_RUN_CARRIER;
use reqwest::{Client, Url};
use tokio::time::Instant;

use api::{Purpose, Route};
use asking::Call;
use coding::Coding;
use control::Departures;
use editor::Edited;
pub use editor::Editor;
use exchange::Exchange;
pub use judge::Impatient;
use log::log;
pub use log::log_to;
use refusal::Refusal;
use relay::{end_to_end, relay};
use warmer::{Warmer, Warmers};

pub const PINGS_NOTICE: &str = "With an Anthropic API key, jev-wasm sends your last request again during a pause, up to six times, \
    where that is expected to cost less than losing the prompt cache. `keep_warm = false` in config.toml ends that.";
/// The note on the receipt of such a request.
pub const SIGNED_BODY: &str = "a header signs the body";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// An edit would make any of these false.
const BODY_DIGESTS: [&str; 5] =
    ["content-digest", "content-md5", "digest", "repr-digest", "x-amz-content-sha256"];

/// Passes requests on to one upstream.
struct Proxy {
    editor: Arc<Editor>,
    departures: Arc<Departures>,
    upstream: Option<Url>,
    client: Client,
    /// HTTP/2 has no upgrades.
    upgrading: Client,
    warmers: Warmers,
}

impl Proxy {
    /// `timeout` is how long an upstream may stay silent.
    fn new(
        editor: Arc<Editor>,
        departures: Arc<Departures>,
        upstream: Option<Url>,
        timeout: Duration,
    ) -> Result<Proxy> {
        let is_local =
            upstream.as_ref().and_then(Url::host_str).is_some_and(jev_engine::evaluator::is_loopback);
        let is_plain = upstream.as_ref().is_some_and(|url| url.scheme() == "http");
        let builder =
            || jev_http::client(is_local, is_plain).connect_timeout(CONNECT_TIMEOUT).read_timeout(timeout);
        let (client, upgrading) = (builder().build()?, builder().http1_only().build()?);
        Ok(Proxy { editor, departures, upstream, client, upgrading, warmers: Warmers::default() })
    }

    fn destination(&self, request: &Parts) -> String {
        upstream::destination(self.upstream.as_ref(), &request.uri, &request.headers)
    }

    async fn send(&self, request: Parts, body: Option<reqwest::Body>) -> Result<reqwest::Response, Refusal> {
        let url = self.destination(&request);
        let mut asked = self.client.request(request.method, url).headers(end_to_end(request.headers));
        if let Some(body) = body {
            asked = asked.body(body);
        }
        asked.send().await.map_err(Refusal::upstream).inspect_err(|refusal| log(&refusal.message))
    }

    fn edit(&self, route: Route, request: &mut Parts, body: &mut Bytes) -> Edited {
        let call = Call { route, path: request.uri.path().into(), headers: request.headers.clone() };
        let headers = &mut request.headers;
        if is_signed(headers) {
            return Edited::unseen(SIGNED_BODY);
        }
        let Some(coding) = Coding::of(headers) else {
            return Edited::unseen("the body's content coding is unknown");
        };
        let Some(plain) = coding.decode(body) else {
            return Edited::unseen("the body could not be decompressed");
        };
        let mut edited = self.editor.edit(&call, &plain);
        if let Some(plain) = edited.body.take() {
            let packed = coding.encode(&plain);
            if packed.is_none() {
                headers.remove(header::CONTENT_ENCODING);
            }
            *body = packed.unwrap_or(plain).into();
        }
        edited
    }

    async fn edit_and_send(
        self: Arc<Self>,
        route: Route,
        mut request: Parts,
        body: Body,
    ) -> Result<Response, Refusal> {
        let mut body = read_whole(body).await?;
        // On this thread, whose cache holds the body. The runtime's other work moves to another.
        let mut edited = tokio::task::block_in_place(|| self.edit(route, &mut request, &mut body));
        if edited.unread.is_some() {
            edited.receipt.comes_from(&origin::of(&request.headers));
        }
        if let Some(why) = edited.unread.filter(|_| self.editor.redacts()) {
            return Err(Refusal::unchecked(why));
        }
        request.headers.insert(header::CONTENT_LENGTH, body.len().into());

        let warmer = edited.pings.map(|plan| Warmer {
            proxy: self.clone(),
            url: self.destination(&request),
            headers: request.headers.clone(),
            body: body.clone(),
            plan,
            sent: (Instant::now(), edited.receipt.at),
            receipt: edited.receipt.clone(),
        });
        let mut exchange =
            (route.purpose != Purpose::Count).then(|| Exchange::new(self.editor.clone(), edited, warmer));
        let reply = self.send(request, Some(body.into())).await;
        if let (Err(_), Some(exchange)) = (&reply, &mut exchange) {
            exchange.fail("the upstream did not answer");
        }
        Ok(relay(reply?, exchange))
    }
}

async fn answer(proxy: Arc<Proxy>, request: Request) -> Result<Response, Refusal> {
    let (mut request, body) = request.into_parts();
    // Some clients offer to switch to HTTP/2 with every request.
    let protocol = request.headers.get(header::UPGRADE).filter(|&protocol| protocol != "h2c").cloned();
    if let Some((protocol, client)) = protocol.zip(request.extensions.remove()) {
        return socket::upgrade(&proxy, request, protocol, client).await;
    }
    if let Some(route) = Route::of(&request.method, &request.uri) {
        return proxy.edit_and_send(route, request, body).await;
    }
    if !body.is_end_stream() && proxy.editor.redacts() {
        let body = read_whole(body).await?;
        let plain = Coding::of(&request.headers).and_then(|coding| coding.decode(&body));
        if plain.is_none_or(|plain| refusal::may_hold_results(&plain)) {
            return Err(Refusal::unchecked("the proxy does not know this route"));
        }
        return Ok(relay(proxy.send(request, Some(body.into())).await?, None));
    }
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()));
    Ok(relay(proxy.send(request, body).await?, None))
}

async fn read_whole(body: Body) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > SIZE_LIMIT as u64 {
        return Err(Refusal::too_large());
    }
    match Limited::new(body, SIZE_LIMIT).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Refusal::too_large()),
        Err(_) => Err(Refusal::bad_request("the request's body broke off; send it again")),
    }
}

fn is_signed(headers: &HeaderMap) -> bool {
    let signs = |credential: &header::HeaderValue| credential.as_bytes().starts_with(b"AWS4-");
    BODY_DIGESTS.iter().any(|&name| headers.contains_key(name))
        || headers.get(header::AUTHORIZATION).is_some_and(signs)
}
