//! Upgraded connections. The Responses API's requests are edited there too; all else is a tunnel.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use jev_engine::base::json::{Json, SIZE_LIMIT};
use jev_engine::base::lock;
use jev_engine::outline::format::Format;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::Proxy;
use super::api::{Purpose, Route};
use super::asking::Call;
use super::editor::{Edited, Editor};
use super::exchange::Exchange;
use super::refusal::{Refusal, may_hold_results};
use super::relay::{end_to_end, relay};

const LAST_EVENTS: [&str; 4] = ["response.completed", "response.failed", "response.incomplete", "error"];

/// The requests that await their reply, in order, by the `stream_id` that they named.
type Open = Mutex<HashMap<String, VecDeque<Exchange>>>;

/// The two ends shake hands with each other, so a refusal reaches the client as it was given.
pub async fn upgrade(
    proxy: &Proxy,
    request: Parts,
    protocol: HeaderValue,
    client: OnUpgrade,
) -> Result<Response, Refusal> {
    let is_edited = Route::at(&request.uri)
        .is_some_and(|route| route.purpose == Purpose::Turn && route.api.format() == Format::Responses)
        && protocol.as_bytes().eq_ignore_ascii_case(b"websocket");
    if !is_edited && proxy.editor.redacts() {
        return Err(Refusal::unchecked("the proxy cannot read this kind of connection"));
    }
    let mut headers = end_to_end(request.headers.clone());
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, protocol);
    if is_edited {
        // Compressed frames could not be read.
        headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
    }
    let asked = proxy.upgrading.request(request.method.clone(), proxy.destination(&request)).headers(headers);
    let reply = asked.send().await.map_err(Refusal::upstream)?;
    if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Ok(relay(reply, None));
    }
    let mut response = Response::new(Body::empty());
    (*response.status_mut(), *response.headers_mut()) = (reply.status(), reply.headers().clone());
    let mut provider = reply.upgrade().await.map_err(Refusal::upstream)?;
    let editor = proxy.editor.clone();
    let call =
        Arc::new(Call { route: Route::SOCKET, path: request.uri.path().into(), headers: request.headers });
    tokio::spawn(async move {
        let Ok(mut client) = client.await.map(TokioIo::new) else { return };
        // When either end goes, the other is closed, and that is all there is to tell it.
        if is_edited {
            let _ = converse(editor, call, client, provider).await;
        } else {
            let _ = tokio::io::copy_bidirectional(&mut client, &mut provider).await;
        }
    });
    Ok(response)
}

async fn frames<S: AsyncRead + AsyncWrite + Unpin>(stream: S, role: Role) -> WebSocketStream<S> {
    let config =
        WebSocketConfig::default().max_message_size(Some(SIZE_LIMIT)).max_frame_size(Some(SIZE_LIMIT));
    WebSocketStream::from_raw_socket(stream, role, Some(config)).await
}

async fn converse(
    editor: Arc<Editor>,
    call: Arc<Call>,
    client: impl AsyncRead + AsyncWrite + Unpin,
    provider: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), Error> {
    let (to_client, mut from_client) = frames(client, Role::Server).await.split();
    let to_client = tokio::sync::Mutex::new(to_client);
    let (mut to_provider, mut from_provider) = frames(provider, Role::Client).await.split();
    let open = Open::default();
    // Each side's pings are answered here.
    let is_relayed = |message: &Message| !message.is_ping() && !message.is_pong();
    let requests = async {
        while let Some(message) = from_client.next().await.transpose()? {
            if is_relayed(&message) {
                match edit(&editor, &call, &open, message).await {
                    Ok(message) => to_provider.send(message).await?,
                    Err(refusal) => {
                        let mut event = refusal.json();
                        event["status"] = 400.into();
                        to_client.lock().await.send(Message::text(event.to_string())).await?;
                    }
                }
            }
        }
        Ok(())
    };
    let replies = async {
        while let Some(message) = from_provider.next().await.transpose()? {
            if is_relayed(&message) {
                hear(&open, &message);
                to_client.lock().await.send(message).await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = replies => ended,
    }
}

/// An event's type and its stream.
fn label(text: &str) -> (String, String) {
    let event = Json::trusted(text.trim_start()).fields();
    (event.string("type").into(), event.string("stream_id").into())
}

async fn edit(
    editor: &Arc<Editor>,
    call: &Arc<Call>,
    open: &Open,
    message: Message,
) -> Result<Message, Refusal> {
    let (kind, stream) = label(message.to_text().unwrap_or_default());
    if kind != "response.create" || !message.is_text() {
        let is_unchecked = editor.redacts() && may_hold_results(&message.clone().into_data());
        return if is_unchecked {
            Err(Refusal::unchecked("the frame is no response.create"))
        } else {
            Ok(message)
        };
    }
    let (worker, call, text) = (editor.clone(), call.clone(), message.clone().into_data());
    // Not on this task, which also carries the replies.
    let edited = tokio::task::spawn_blocking(move || worker.edit(&call, &text)).await;
    let mut edited = edited.unwrap_or_else(|_| Edited::unseen("the engine failed"));
    if let Some(why) = edited.unread.filter(|_| editor.redacts()) {
        return Err(Refusal::unchecked(why));
    }
    let message = edited.body.take().and_then(|body| body.try_into().ok()).map_or(message, Message::Text);
    lock(open).entry(stream).or_default().push_back(Exchange::new(editor.clone(), edited, None));
    Ok(message)
}

fn hear(open: &Open, message: &Message) {
    let Message::Text(text) = message else { return };
    let (kind, stream) = label(text);
    let mut open = lock(open);
    let Some(waiting) = open.get_mut(&stream) else { return };
    waiting.front_mut().into_iter().for_each(|exchange| exchange.hear(text));
    if LAST_EVENTS.contains(&&*kind) {
        waiting.pop_front();
    }
    if waiting.is_empty() {
        open.remove(&stream);
    }
}
