use std::ffi::OsString;
use std::io::{Write, stderr};

use anyhow::Result;
use clap::Args;
use jev_engine::stage::recall_need::needs_recall;
use jev_install::harness::{Harness, Places};
use jev_install::wrap::{OwnProxy, Wrapped, child};
use jev_proxy::control::{Kind, Status};
use jev_proxy::front::Front;

use crate::own_path::own_path;
use crate::proxy_flags::{ProxyFlags, listen};

/// Run Claude Code, Codex, Gemini CLI or another program through a proxy of its own
///
/// Nothing is written to the harness's settings. A base URL that you already have becomes the upstream.
/// Any other program gets ANTHROPIC_BASE_URL and OPENAI_BASE_URL. The exit status is the program's.
#[derive(Args)]
#[command(
    mut_arg("format", |format| format.hide(true)),
    after_help = "Examples:\n  jev-wasm wrap claude\n  jev-wasm wrap --profile balanced codex resume --last\n  jev-wasm wrap -- python agent.py"
)]
pub struct Wrap {
    /// [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// All that follows it is its own
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: ProxyFlags,
}

fn tell(text: &str) {
    let _ = writeln!(stderr(), "jev-wasm: {}", text.replace(char::is_control, " "));
}

impl Wrap {
    pub fn run(self) -> Result<()> {
        let (places, flags, listener) =
            (Places::new(None, &[])?, &self.flags, listen(self.port.unwrap_or(0))?);
        let port = listener.local_addr()?.port();
        let bus = flags.bus(&[], port)?;
        let rehearsal = bus.sibling(flags.chain.options(&[]));
        let editor = flags.editor(bus)?;
        let cuts = !flags.dry_run && (flags.judge || needs_recall(&places.home, flags.chain.profile));
        let mut wrapped = Wrapped::new(&places, &self.command[0], &self.command[1..]);
        let program = own_path().unwrap_or("jev-wasm".into());
        let pointed = wrapped.point(&OwnProxy {
            port,
            upstream: flags.upstream.as_ref(),
            cuts,
            program: program.as_ref(),
        });
        if let Err(reason) = pointed {
            tell(&format!("{} runs without jev-wasm: {reason:#}", self.command[0].display()));
            child::exit_as(wrapped.run()?);
        }
        wrapped.launch.notes.iter().for_each(|note| tell(note));
        // Only Anthropic's API has them.
        if editor.keeps_warm() && matches!(wrapped.harness, None | Some(Harness::ClaudeCode)) {
            tell(jev_proxy::PINGS_NOTICE);
        }

        // The terminal is the program's.
        jev_proxy::log_to(&places.home);
        let status = Status { routes: wrapped.routes.clone(), ..Status::new(Kind::Wrap, port) };
        let serving = Front::new(editor, status, flags.timeout())?.spawn(listener, &places.home)?;
        let ended = wrapped.run()?;
        tell(&wrapped.summary(&serving.end(), rehearsal));
        drop(wrapped);
        child::exit_as(ended)
    }
}
