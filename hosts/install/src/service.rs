//! The installed proxy. The harnesses' hooks start it, so it needs no service manager.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jev_engine::base::canonical::sha256;
use jev_engine::store::Store;
use jev_native::Home;
use jev_proxy::control::{Kind, Status};
use jev_proxy::front::Upstreams;
use jev_proxy::running::Running;
use serde::{Deserialize, Serialize};

use crate::REPAIR;

pub const FILE: &str = "install/proxy.json";
pub const LEAVING_EVENT: &str = "SessionEnd";
const LOCK: &str = "install/proxy.lock";
const VERSION: u32 = 1;
/// Below the ports that systems hand out on their own.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
const START_LIMIT: Duration = Duration::from_secs(20);

/// By name.
pub type Routes = BTreeMap<String, Route>;

/// Where the requests of one base URL go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Route {
    /// None is the provider.
    pub upstream: Option<String>,
    /// The upstream came from a place that our setting outranks, such as the environment.
    pub is_inherited: bool,
    /// Unix milliseconds.
    pub since: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Service {
    v: u32,
    pub port: u16,
    /// The `jev-wasm` command that serves.
    pub program: PathBuf,
    pub routes: Routes,
}

fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// The installed proxies that run on this machine: one, unless something went wrong.
pub fn running(home: &Home) -> Vec<Running> {
    Running::list(home).into_iter().filter(|proxy| proxy.kind == Kind::Installed).collect()
}

/// The old one stays for as long as no other program takes it. Each home starts its search elsewhere.
pub fn choose_port(home: &Home, asked: Option<u16>, old: Option<u16>) -> Result<u16> {
    let is_usable = |&port: &u16| is_free(port) || running(home).iter().any(|proxy| proxy.port == port);
    if let Some(port) = asked {
        ensure!(is_usable(&port), "--port {port} is taken; choose another");
        return Ok(port);
    }
    let offset = usize::from_str_radix(&sha256(home.path().as_os_str().as_encoded_bytes())[..6], 16)?;
    let others = PORTS.cycle().skip(offset % PORTS.len()).take(PORTS.len());
    old.into_iter().chain(others).find(is_usable).context("no port on 127.0.0.1 is free")
}

impl Service {
    pub fn new(port: u16, program: PathBuf, routes: Routes) -> Service {
        Service { v: VERSION, port, program, routes }
    }

    /// None if no harness is set up for it.
    pub fn load(home: &Home) -> Result<Option<Service>> {
        let bytes = home.read(FILE, 0)?;
        let parsed = || serde_json::from_slice(&bytes).ok().filter(|stored: &Service| stored.v == VERSION);
        let damaged = || format!("{FILE} in the jev-wasm home is damaged or from a newer version; {REPAIR}");
        (!bytes.is_empty()).then(|| parsed().with_context(damaged)).transpose()
    }

    pub fn require(home: &Home) -> Result<Service> {
        Service::load(home)?.context("no proxy is installed; `jev-wasm install --apply` installs one")
    }

    pub fn content(&self) -> Result<Option<Vec<u8>>> {
        Ok((!self.routes.is_empty()).then(|| serde_json::to_vec_pretty(self)).transpose()?)
    }

    pub fn upstreams(&self) -> Upstreams {
        self.routes.iter().map(|(name, route)| (name.clone(), route.upstream.clone())).collect()
    }

    /// It changes with the routes, and with an upgrade of the command.
    pub fn stamp(&self) -> String {
        let file = self.program.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        sha256(format!("{:?}", (self.port, &self.program, self.upstreams(), file)))
    }

    pub fn require_free_port(&self) -> Result<()> {
        ensure!(
            is_free(self.port),
            "another program has the proxy's port, {}; `jev-wasm install --apply` moves it",
            self.port
        );
        Ok(())
    }

    fn current(&self, home: &Home) -> Option<Status> {
        running(home)
            .iter()
            .filter_map(|proxy| proxy.status().ok())
            .find(|status| status.stamp == self.stamp())
    }

    /// Returns once it answers. One that is out of date or stuck makes way.
    pub fn start(&self, home: &Home) -> Result<Status> {
        if let Some(status) = self.current(home) {
            return Ok(status);
        }
        let _lock = home.hold(LOCK)?;
        if let Some(status) = self.current(home) {
            return Ok(status);
        }
        stop(home)?;
        self.require_free_port()?;
        let mut command = Command::new(&self.program);
        command.args(["proxy", "serve", "--home"]).arg(home.path()).current_dir(home.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        detach(&mut command);
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}; {REPAIR}", self.program.display()))?;
        let start = Instant::now();
        while start.elapsed() < START_LIMIT && child.try_wait()?.is_none() {
            if let Some(status) = self.current(home) {
                return Ok(status);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("it did not come up; `jev-wasm proxy serve` shows why")
    }
}

/// Acts on the event that a harness gave our hook. Fails if the harness needs a proxy that is not there.
pub fn answer_hook(home: &Home, event: &[u8]) -> Result<()> {
    let event: serde_json::Value = serde_json::from_slice(event).unwrap_or_default();
    if event["hook_event_name"] == LEAVING_EVENT {
        // Untold, the proxy ends the pings by itself, only later.
        running(home)
            .iter()
            .for_each(|proxy| drop(proxy.tell_left(event["session_id"].as_str().unwrap_or_default())));
        return Ok(());
    }
    let started = Service::require(home).and_then(|service| service.start(home)).map(drop);
    if std::env::var_os(crate::wrap::MARK).is_some() { Ok(()) } else { started }
}

pub fn stop(home: &Home) -> Result<()> {
    running(home).iter().try_for_each(Running::stop)
}

/// So that it outlives the hook, the harness and their terminal.
fn detach(command: &mut Command) {
    // SAFETY: `setsid` may be called between fork and exec.
    #[cfg(unix)]
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::setsid();
            Ok(())
        })
    };
    #[cfg(windows)]
    {
        const DETACHED_IN_A_NEW_GROUP: u32 = 0x208;
        std::os::windows::process::CommandExt::creation_flags(command, DETACHED_IN_A_NEW_GROUP);
    }
}
