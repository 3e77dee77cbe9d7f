//! What a proxy tells of itself, and how it is told to stop.

use std::collections::VecDeque;
use std::sync::Mutex;

use axum::http::HeaderMap;
use jev_engine::base::lock;
use jev_engine::bus::usage_log::Counts;
use serde::{Deserialize, Serialize};

use crate::front::Upstreams;

pub const STATUS_PATH: &str = "/jev/status";
pub const LEFT_PATH: &str = "/jev/left";
pub(crate) const SESSION_LIMIT: usize = 200;
const SESSION_HEADER: &str = "x-claude-code-session-id";
const DEPARTURE_LIMIT: usize = 1000;

/// The sessions that their users have closed, and when.
#[derive(Default)]
pub(crate) struct Departures(Mutex<VecDeque<(Vec<u8>, u64)>>);

impl Departures {
    pub fn add(&self, session: &[u8]) {
        let mut sessions = lock(&self.0);
        sessions.push_front((session.into(), jev_native::now()));
        sessions.truncate(DEPARTURE_LIMIT);
    }

    /// Whether the session of a request was closed after that was sent.
    pub fn has_left(&self, headers: &HeaderMap, sent_at: u64) -> bool {
        let is_it = |session: &[u8]| headers.get(SESSION_HEADER).is_some_and(|own| own == session);
        lock(&self.0).iter().any(|(session, at)| *at >= sent_at && is_it(session))
    }
}

/// Who started a proxy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A hook that `install` added.
    Installed,
    Wrap,
    /// `jev-wasm proxy`.
    Manual,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub kind: Kind,
    pub pid: u32,
    pub port: u16,
    pub version: String,
    pub profile: String,
    /// Unix milliseconds.
    pub started: u64,
    /// Tells an installed proxy from the one that would be started now.
    pub stamp: String,
    /// Of a manual proxy, which has no routes.
    pub upstream: Option<String>,
    pub routes: Upstreams,
    /// Of this process's requests.
    pub total: Counts,
}

impl Kind {
    pub const ALL: [Kind; 3] = [Kind::Installed, Kind::Wrap, Kind::Manual];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Installed => "installed",
            Kind::Wrap => "wrap",
            Kind::Manual => "manual",
        }
    }
}

impl Status {
    /// Of this process, as it starts.
    pub fn new(kind: Kind, port: u16) -> Status {
        Status {
            kind,
            pid: std::process::id(),
            port,
            version: env!("CARGO_PKG_VERSION").into(),
            profile: String::new(),
            started: jev_native::now(),
            stamp: String::new(),
            upstream: None,
            routes: Upstreams::new(),
            total: Counts::default(),
        }
    }
}

/// Under `wrap` the signal is the program's, and the proxy ends with that.
pub(crate) fn asked_to_stop(kind: Kind) -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let signal = {
        use tokio::signal::unix::{SignalKind, signal};
        (kind != Kind::Wrap).then(|| signal(SignalKind::terminate())).transpose()?
    };
    #[cfg(windows)]
    let signal = (kind != Kind::Wrap).then(tokio::signal::windows::ctrl_break).transpose()?;
    // The console gives Ctrl-C to both, and it is the program's to act on.
    #[cfg(windows)]
    let _ = tokio::signal::windows::ctrl_c()?;
    Ok(async {
        match signal {
            Some(mut signal) => drop(signal.recv().await),
            None => std::future::pending().await,
        }
    })
}
