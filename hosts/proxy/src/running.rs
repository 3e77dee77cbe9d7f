//! The proxies that run on a home. Each holds the lock of an empty file, which even `kill -9` releases.

use std::fs::{File, TryLockError};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use axum::body::Bytes;
use jev_engine::store::Store;
use jev_native::Home;
use reqwest::Url;

use crate::control::{Kind, LEFT_PATH, STATUS_PATH, Status};

const FOLDER: &str = "proxies";
const PATIENCE: Duration = Duration::from_secs(5);
/// A younger file may be one that its proxy is about to lock.
const STALE_MS: u64 = 60_000;

/// Lists this process for as long as it is kept.
pub struct Listing {
    path: PathBuf,
    _lock: File,
}

pub struct Running {
    pub kind: Kind,
    pub port: u16,
    pub pid: u32,
}

fn is_locked(home: &Home, name: &str) -> bool {
    let file = File::open(home.path().join(FOLDER).join(name));
    file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

impl Listing {
    pub fn new(home: &Home, status: &Status) -> Result<Listing> {
        for file in home.list(FOLDER)? {
            if file.modified + STALE_MS < status.started && !is_locked(home, &file.name) {
                home.remove(&format!("{FOLDER}/{}", file.name))?;
            }
        }
        let name = format!("{FOLDER}/{}-{}-{}", status.kind.name(), status.port, status.pid);
        Ok(Listing { _lock: home.hold(&name)?, path: home.path().join(name) })
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Running {
    fn named(name: &str) -> Option<Running> {
        let [kind, port, pid] = Vec::from_iter(name.split('-'))[..] else { return None };
        let kind = Kind::ALL.into_iter().find(|known| known.name() == kind)?;
        Some(Running { kind, port: port.parse().ok()?, pid: pid.parse().ok()? })
    }

    /// Without those that run on another machine with this home.
    pub fn list(home: &Home) -> Vec<Running> {
        let files =
            home.list(FOLDER).unwrap_or_default().into_iter().filter(|file| is_locked(home, &file.name));
        let mut all =
            Vec::from_iter(files.filter_map(|file| Running::named(&file.name)).filter(Running::listens));
        all.sort_by_key(|proxy| proxy.port);
        all
    }

    pub fn at(home: &Home, url: &Url) -> Option<Running> {
        url.host_str().filter(|host| jev_engine::evaluator::is_loopback(host))?;
        Running::list(home).into_iter().find(|proxy| url.port() == Some(proxy.port))
    }

    fn listens(&self) -> bool {
        let connected = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, self.port).into(), PATIENCE);
        !connected.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
    }

    fn ask(&self, path: &str, body: Option<&str>) -> Result<Bytes> {
        let url = format!("http://127.0.0.1:{}{path}", self.port);
        let ask = async {
            let client = jev_http::client(true, true).timeout(PATIENCE).build()?;
            let request =
                body.map_or_else(|| client.get(&url), |body| client.post(&url).body(body.to_owned()));
            request.send().await?.bytes().await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(ask).with_context(|| format!("the proxy on port {} does not answer", self.port))
    }

    pub fn status(&self) -> Result<Status> {
        Ok(serde_json::from_slice(&self.ask(STATUS_PATH, None)?)?)
    }

    /// The user has closed that session of Claude Code, so its cache is no longer worth a ping.
    pub fn tell_left(&self, session: &str) -> Result<()> {
        self.ask(LEFT_PATH, Some(session)).map(drop)
    }

    /// Returns once its port is free.
    pub fn stop(&self) -> Result<()> {
        for is_forced in [false, true] {
            end(self.pid, is_forced);
            let start = Instant::now();
            while start.elapsed() < PATIENCE {
                if !self.listens() {
                    return Ok(());
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        bail!("the proxy on port {} did not stop; end the process {}", self.port, self.pid)
    }
}

#[cfg(unix)]
fn end(process: u32, is_forced: bool) {
    if let Ok(process @ 1..) = process.try_into() {
        // SAFETY: it takes no pointer, and the lock shows that the process is our proxy.
        unsafe { libc::kill(process, if is_forced { libc::SIGKILL } else { libc::SIGTERM }) };
    }
}

#[cfg(not(unix))]
fn end(process: u32, _: bool) {
    let _ = std::process::Command::new("taskkill").args(["/F", "/PID", &process.to_string()]).output();
}
