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
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::Proxy;
use super::editor::{Editor, caller};
use super::exchange::Exchange;
use super::refusal::Refusal;
use super::relay::{end_to_end, relay};
use super::route::Route;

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
    let is_edited = Route::at(&request.uri) == Some(Route::SOCKET)
        && protocol.as_bytes().eq_ignore_ascii_case(b"websocket");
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
    let (editor, caller) = (proxy.editor.clone(), caller(&request.headers));
    tokio::spawn(async move {
        let Ok(mut client) = client.await.map(TokioIo::new) else { return };
        // When either end goes, the other is closed, and that is all there is to tell it.
        if is_edited {
            let _ = converse(editor, caller, client, provider).await;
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
    caller: String,
    client: impl AsyncRead + AsyncWrite + Unpin,
    provider: impl AsyncRead + AsyncWrite + Unpin,
) -> Result<(), Error> {
    let (mut to_client, mut from_client) = frames(client, Role::Server).await.split();
    let (mut to_provider, mut from_provider) = frames(provider, Role::Client).await.split();
    let open = Open::default();
    // Each side's pings are answered here.
    let is_relayed = |message: &Message| !message.is_ping() && !message.is_pong();
    let requests = async {
        while let Some(message) = from_client.next().await.transpose()? {
            if is_relayed(&message) {
                to_provider.send(edit(&editor, &caller, &open, message).await).await?;
            }
        }
        Ok(())
    };
    let replies = async {
        while let Some(message) = from_provider.next().await.transpose()? {
            if is_relayed(&message) {
                hear(&open, &message);
                to_client.send(message).await?;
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

async fn edit(editor: &Arc<Editor>, caller: &str, open: &Open, message: Message) -> Message {
    let Message::Text(text) = &message else { return message };
    let (kind, stream) = label(text);
    if kind != "response.create" {
        return message;
    }
    let (worker, caller, text) = (editor.clone(), caller.to_owned(), text.clone());
    // Not on this task, which also carries the replies.
    let edited =
        tokio::task::spawn_blocking(move || worker.edit(Route::SOCKET, &caller, text.as_bytes())).await;
    let Ok(mut edited) = edited else { return message };
    let message = edited.body.take().and_then(|body| body.try_into().ok()).map_or(message, Message::Text);
    lock(open).entry(stream).or_default().push_back(Exchange::new(editor.clone(), edited));
    message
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
