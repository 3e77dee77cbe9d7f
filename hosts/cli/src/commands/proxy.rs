use std::io::{Read, Write, stdin, stdout};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use jev_engine::stage::chain::Options;
use jev_install::service::{Service, answer_hook};
use jev_native::Home;
use jev_proxy::Editor;
use jev_proxy::control::{Kind, Status};
use jev_proxy::front::Front;
use jev_proxy::running::Running;
use serde_json::json;

use crate::proxy_flags::{ProxyFlags, TIMEOUT_SECONDS, listen};

/// The harnesses show a hook's stderr, and hold the prompt back.
const HOOK_REFUSAL: i32 = 2;

/// Shrink the requests of anything that takes a base URL
///
/// It listens on 127.0.0.1 and passes requests on to the provider with the client's own credentials.
/// Each request gets a line on stderr, and a receipt for `jev-wasm stats`. For Claude Code, Codex and
/// Gemini CLI, `jev-wasm wrap` and `jev-wasm install` run it for you.
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    mut_arg("format", |format| format.hide(true)),
    after_help = "Examples:\n  jev-wasm proxy\n  jev-wasm proxy --profile balanced\n  jev-wasm proxy --port 8791 --upstream https://openrouter.ai/api\n  jev-wasm proxy --judge --set judge.least_tokens=20000 --dry-run\n  jev-wasm proxy status"
)]
pub struct Proxy {
    #[command(subcommand)]
    action: Option<Action>,
    /// Stages by name or .wasm path [default: the profile's chain]
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8790)]
    port: u16,
    #[command(flatten)]
    flags: ProxyFlags,
}

#[derive(Args)]
struct Which {
    /// The jev-wasm home [default: JEV_WASM_HOME, else ~/.jev/wasm]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Action {
    /// List the proxies that run, with what each has saved. Exits 1 if none does
    #[command(after_help = "Examples:\n  jev-wasm proxy status\n  jev-wasm proxy status --json")]
    Status {
        #[command(flatten)]
        which: Which,
        /// Print JSON instead of text
        #[arg(long)]
        json: bool,
    },
    /// Stop the installed proxy, and any that `jev-wasm proxy` started. Replies under way are finished
    #[command(after_help = "Examples:\n  jev-wasm proxy stop\n  jev-wasm proxy stop --port 8791")]
    Stop {
        #[command(flatten)]
        which: Which,
        /// Only the one on this port
        #[arg(long, value_name = "N")]
        port: Option<u16>,
    },
    /// Start the installed proxy in the background, unless it runs and is up to date
    #[command(after_help = "Examples:\n  jev-wasm proxy start")]
    Start(Which),
    /// The hook that `install` adds: start the proxy, or tell it that a session has ended
    ///
    /// It reads the harness's event from stdin, and exits 2 if the proxy cannot start.
    #[command(after_help = "Examples:\n  jev-wasm proxy hook < event.json")]
    Hook(Which),
    /// Be the installed proxy, in the foreground
    #[command(after_help = "Examples:\n  jev-wasm proxy serve")]
    Serve(Which),
}

impl Which {
    fn home(&self) -> Result<Home> {
        Ok(self.home.as_ref().map_or_else(Home::locate, |path| Ok(Home::new(path)))?)
    }
}

impl Proxy {
    pub fn run(self) -> Result<()> {
        match self.action {
            Some(Action::Status { which, json }) => status(&which.home()?, json),
            Some(Action::Stop { which, port }) => stop(&which.home()?, port),
            Some(Action::Start(which)) => start(&which.home()?),
            Some(Action::Hook(which)) => hook(&which.home()?),
            Some(Action::Serve(which)) => serve_installed(&which.home()?),
            None => self.serve(),
        }
    }

    fn serve(&self) -> Result<()> {
        let (editor, listener) =
            (self.flags.editor(self.flags.bus(&self.stages, self.port)?)?, listen(self.port)?);
        let port = listener.local_addr()?.port();
        let status = Status {
            upstream: self.flags.upstream.clone().map(String::from),
            ..Status::new(Kind::Manual, port)
        };
        let keeps_warm = editor.keeps_warm();
        let serving = Front::new(editor, status, self.flags.timeout())?.spawn(listener, &Home::locate()?)?;
        self.greet(&format!("http://127.0.0.1:{port}"))?;
        if keeps_warm {
            eprintln!("{}", jev_proxy::PINGS_NOTICE);
        }
        serving.wait()
    }

    fn greet(&self, url: &str) -> std::io::Result<()> {
        let mode = if self.flags.dry_run { ", as a dry run that changes nothing" } else { "" };
        let greeting = format!(
            "jev-wasm proxy is listening on {url}{mode}

Claude Code:  ANTHROPIC_BASE_URL={url} claude
Codex:        codex -c openai_base_url={url}/v1
Others:       OPENAI_BASE_URL={url}/v1

The profiles balanced and lean only trim for a model that can recall. To give it that tool:
  claude mcp add --scope user jev-wasm -- jev-wasm mcp
  codex mcp add jev-wasm -- jev-wasm mcp
    and in its table in ~/.codex/config.toml: omit_tools_from = [\"deferred\", \"code_mode\"]
"
        );
        stdout().write_all(greeting.as_bytes())
    }
}

fn serve_installed(home: &Home) -> Result<()> {
    let service = Service::require(home)?;
    jev_proxy::log_to(home);
    // Unchecked, because a bad config.toml must not leave the harnesses without their proxy.
    let editor = Editor::new(jev_native::open(home.clone(), Options::default(), None)?, None, false);
    let status = Status {
        stamp: service.stamp(),
        routes: service.upstreams(),
        ..Status::new(Kind::Installed, service.port)
    };
    let front = Front::new(editor, status, Duration::from_secs(TIMEOUT_SECONDS.into()))?;
    front.spawn(listen(service.port)?, home)?.wait()
}

fn start(home: &Home) -> Result<()> {
    Ok(writeln!(stdout(), "{}", describe(&Service::require(home)?.start(home)?))?)
}

/// A harness would wait minutes for a proxy that is not there, or hand its key to whoever has the port.
fn hook(home: &Home) -> Result<()> {
    let mut event = Vec::new();
    let _ = stdin().read_to_end(&mut event);
    if let Err(error) = answer_hook(home, &event) {
        eprintln!(
            "jev-wasm: the proxy cannot start: {error:#}. `jev-wasm uninstall --apply` goes on without it."
        );
        std::process::exit(HOOK_REFUSAL);
    }
    Ok(())
}

pub fn describe(status: &Status) -> String {
    let Status { port, pid, version, profile, .. } = status;
    format!(
        "{} proxy on 127.0.0.1:{port}, process {pid}, version {version}, profile {profile}",
        status.kind.name()
    )
}

fn status(home: &Home, is_json: bool) -> Result<()> {
    // One whose `wrap` is suspended does not answer.
    let ask = |proxy: &Running| proxy.status().inspect_err(|error| eprintln!("jev-wasm: {error}")).ok();
    let all = Vec::from_iter(Running::list(home).iter().filter_map(ask));
    if is_json {
        writeln!(stdout(), "{}", json!({"proxies": all}))?;
    }
    for status in all.iter().filter(|_| !is_json) {
        writeln!(stdout(), "{}\n  {}", describe(status), jev_install::wrap::summary::saving(home, status))?;
        for (name, upstream) in &status.routes {
            writeln!(stdout(), "  {name} goes to {}", upstream.as_deref().unwrap_or("its provider"))?;
        }
    }
    let advice = match Service::load(home) {
        Ok(None) => "`jev-wasm wrap claude` runs one for a session, and `jev-wasm install --apply` for good",
        _ => "the next session of a harness starts it, as does `jev-wasm proxy start`",
    };
    ensure!(!all.is_empty(), "no proxy runs; {advice}");
    Ok(())
}

fn stop(home: &Home, port: Option<u16>) -> Result<()> {
    let mut all = Running::list(home);
    all.retain(|proxy| proxy.kind != Kind::Wrap && port.is_none_or(|port| port == proxy.port));
    for proxy in &all {
        proxy.stop()?;
        let sequel = match proxy.kind {
            Kind::Installed => {
                " A harness's next prompt starts it again; `jev-wasm uninstall --apply` ends that."
            }
            _ => "",
        };
        writeln!(stdout(), "Stopped the proxy on port {}.{sequel}", proxy.port)?;
    }
    if all.is_empty() {
        writeln!(stdout(), "There is no proxy to stop. One that `wrap` started ends with its program.")?;
    }
    Ok(())
}
