//! What listens. `wrap` and `install` give each base URL a route, `/jev/NAME`, with an upstream of its own.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::Json;
use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use jev_native::Home;
use reqwest::Url;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::control::{Departures, Kind, LEFT_PATH, SESSION_LIMIT, STATUS_PATH, Status, asked_to_stop};
use crate::refusal::{Refusal, admit};
use crate::running::Listing;
use crate::{Editor, Proxy, answer};

const PREFIX: &str = "/jev/";
/// For the requests of a program that has ended to be written down.
const LAST_REPLIES: Duration = Duration::from_millis(300);

/// By the name of their route. None is the provider.
pub type Upstreams = BTreeMap<String, Option<String>>;

pub fn route_url(port: u16, name: &str) -> String {
    format!("http://127.0.0.1:{port}{PREFIX}{name}")
}

/// The route that a base URL of ours names.
pub fn route_in(url: &Url) -> Option<&str> {
    let rest = url.path().strip_prefix(PREFIX).filter(|_| url.host_str() == Some("127.0.0.1"))?;
    rest.split('/').next()
}

pub struct Front {
    status: Status,
    editor: Arc<Editor>,
    departures: Arc<Departures>,
    /// By upstream.
    proxies: BTreeMap<Option<String>, Arc<Proxy>>,
}

pub struct Serving {
    front: Arc<Front>,
    runtime: Runtime,
    task: JoinHandle<std::io::Result<()>>,
    ending: Arc<Notify>,
}

impl Serving {
    /// Until it is stopped.
    pub fn wait(self) -> Result<()> {
        self.runtime.block_on(async {
            tokio::select! {
                ended = self.task => Ok(ended??),
                // Under the wheel, Python's own handler would never get to run.
                stopped = tokio::signal::ctrl_c() => Ok(stopped?),
            }
        })
    }

    /// Nothing is sent after this. Returns how it stood at the end.
    pub fn end(self) -> Status {
        self.ending.notify_one();
        let _ = self.runtime.block_on(async { tokio::time::timeout(LAST_REPLIES, self.task).await });
        self.runtime.shutdown_timeout(LAST_REPLIES);
        self.front.status()
    }
}

impl Front {
    /// `timeout` is how long an upstream may stay silent.
    pub fn new(editor: Editor, status: Status, timeout: Duration) -> Result<Front> {
        let (editor, departures, mut proxies) = (Arc::new(editor), Arc::default(), BTreeMap::new());
        for upstream in
            status.routes.values().chain((status.kind == Kind::Manual).then_some(&status.upstream))
        {
            if !proxies.contains_key(upstream) {
                let url = upstream.as_deref().map(Url::parse).transpose()?;
                proxies.insert(
                    upstream.clone(),
                    Arc::new(Proxy::new(editor.clone(), Arc::clone(&departures), url, timeout)?),
                );
            }
        }
        Ok(Front { status, editor, departures, proxies })
    }

    fn status(&self) -> Status {
        Status {
            profile: self.editor.profile().name().into(),
            total: self.editor.total(),
            ..self.status.clone()
        }
    }

    /// Serves on other threads. Asked to stop, it frees its port at once, and finishes the replies under way.
    pub fn spawn(self, listener: TcpListener, home: &Home) -> Result<Serving> {
        // Each of glibc's heaps keeps the most that it ever held, and by default there are eight for each core.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it takes no pointer.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
        let (front, runtime) = (Arc::new(self), Runtime::new()?);
        listener.set_nonblocking(true)?;
        let context = runtime.enter();
        // Without this, the kernel holds small chunks back.
        let listener =
            tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (asked, ending) = (asked_to_stop(front.status.kind)?, Arc::new(Notify::new()));
        // An unlisted proxy still serves, but nobody could find the installed one.
        let listing = match Listing::new(home, &front.status) {
            Err(error) if front.status.kind == Kind::Installed => return Err(error),
            listing => listing.ok(),
        };
        let ended = ending.clone();
        let stop = async move {
            tokio::select! { () = asked => {}, () = ended.notified() => {} }
            drop(listing);
        };
        let service = receive.with_state(front.clone()).into_make_service();
        let task = runtime.spawn(axum::serve(listener, service).with_graceful_shutdown(stop).into_future());
        drop(context);
        Ok(Serving { front, runtime, task, ending })
    }

    /// Takes the route off the path. Without one, a key could go to another than its own upstream.
    fn upstream_of(&self, request: &mut Request) -> Option<&Option<String>> {
        if self.status.kind == Kind::Manual {
            return Some(&self.status.upstream);
        }
        let target = request.uri().path_and_query()?.as_str().strip_prefix(PREFIX)?;
        let (name, rest) = target.split_at(target.find(['/', '?']).unwrap_or(target.len()));
        let upstream = self.status.routes.get(name)?;
        *request.uri_mut() = format!("/{}", rest.strip_prefix('/').unwrap_or(rest)).parse().ok()?;
        Some(upstream)
    }
}

async fn receive(State(front): State<Arc<Front>>, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    admit(&parts)?;
    if parts.uri.path() == STATUS_PATH {
        return Ok(Json(tokio::task::block_in_place(|| front.status())).into_response());
    }
    if parts.uri.path() == LEFT_PATH {
        let session = axum::body::to_bytes(body, SESSION_LIMIT).await;
        front.departures.add(&session.map_err(|_| Refusal::bad_request("that is no session's id"))?);
        return Ok(().into_response());
    }
    let mut request = Request::from_parts(parts, body);
    let upstream = front.upstream_of(&mut request).ok_or_else(|| {
        Refusal::bad_request(
            "this base URL is none that it was set up for; start the harness again, or run `jev-wasm doctor`",
        )
    })?;
    answer(front.proxies[upstream].clone(), request).await
}
