//! Carries the engine's evaluator requests over HTTP.
//!
//! Everything here blocks. From async code, use it inside `spawn_blocking`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use jev_engine::contract::{Answer, Inquiry};
use jev_engine::evaluator::{Environment, Fault, Permit, Post, Reply};
use reqwest::blocking;

/// Threads may share one.
pub struct Client {
    permit: Permit,
    courier: Courier,
}

impl Client {
    pub fn new(permit: Permit) -> Client {
        Client { permit, courier: Courier::default() }
    }

    /// One answer for each question, in order. `deadline` can only shorten the configured timeout.
    pub fn ask(&self, inquiry: &Inquiry, deadline: Option<Duration>) -> Result<Vec<Answer>, Fault> {
        let mut post = self.permit.post(inquiry)?;
        post.timeout_ms = post.timeout_ms.min(deadline.map_or(u64::MAX, |limit| limit.as_millis() as u64));
        self.permit.read(inquiry, &self.courier.carry(&post))
    }
}

/// Sends the posts of one permit, over a connection that it keeps.
#[derive(Default)]
pub struct Courier(OnceLock<Option<blocking::Client>>);

impl Courier {
    pub fn carry(&self, post: &Post) -> Reply {
        let deadline = Instant::now() + Duration::from_millis(post.timeout_ms);
        let Some(client) = self.0.get_or_init(|| http_client(post).ok()) else { return Reply::Failed };
        let failure = |_| if Instant::now() < deadline { Reply::Failed } else { Reply::TimedOut };
        exchange(client, post, deadline).unwrap_or_else(failure)
    }
}

fn http_client(post: &Post) -> reqwest::Result<blocking::Client> {
    blocking::ClientBuilder::from(crate::client(post.is_loopback, post.url.starts_with("http:"))).build()
}

fn exchange(client: &blocking::Client, post: &Post, deadline: Instant) -> io::Result<Reply> {
    let request = post
        .headers
        .iter()
        .fold(client.post(&post.url), |request, (name, value)| request.header(*name, value));
    let request = request.body(post.body.clone()).timeout(deadline.saturating_duration_since(Instant::now()));
    let response = request.send().map_err(io::Error::other)?;
    let (status, mut body) = (response.status().as_u16(), Vec::new());
    response.take(post.reply_limit as u64 + 1).read_to_end(&mut body)?;
    Ok(Reply::Received { status, body })
}

/// This process's environment at one moment, so that a host can read it while nothing else writes it.
pub struct Process {
    variables: HashMap<String, String>,
    user_directory: PathBuf,
}

impl Process {
    pub fn capture() -> Process {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Process {
            variables: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
            user_directory: std::env::home_dir().unwrap_or_default(),
        }
    }
}

impl Environment for Process {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned()
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, String> {
        let path = path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.user_directory.join(rest));
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(limit as u64).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(|error| error.kind().to_string())
    }
}
