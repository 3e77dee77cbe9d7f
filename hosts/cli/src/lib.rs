//! The `jev-wasm` command. It is a library so that the Python wheel can carry it too.

mod chain;
mod commands;
pub mod evaluator;
mod own_path;
mod proxy_flags;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::{Parser, Subcommand};

/// Shrinks what a coding agent sends to its model, with sandboxed WebAssembly stages.
#[derive(Parser)]
#[command(name = "jev-wasm", bin_name = "jev-wasm", version)]
#[command(after_help = "Examples:
  jev-wasm replay ~/.claude/projects
  jev-wasm wrap claude
  jev-wasm install --apply
  jev-wasm run session.jsonl")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Wrap(commands::wrap::Wrap),
    Run(commands::run::Run),
    Replay(commands::replay::Replay),
    Proxy(commands::proxy::Proxy),
    Stats(commands::stats::Stats),
    Statusline(commands::statusline::Statusline),
    Recall(commands::recall::Recall),
    Memory(commands::memory::MemoryCommand),
    Mcp(commands::mcp::Mcp),
    Hook(commands::hook::Hook),
    Inspect(commands::inspect::Inspect),
    Assess(commands::assess::Assess),
    Compact(commands::compact::Compact),
    #[command(subcommand)]
    Prune(commands::prune::Prune),
    #[command(subcommand)]
    Stage(commands::stage::StageCommand),
    BusStage(commands::bus_stage::BusStage),
    Install(commands::install::Install),
    Uninstall(commands::install::Uninstall),
    Doctor(commands::doctor::Doctor),
    Completions(commands::completions::Completions),
}

/// Returns the exit status: 1 for bad input, 2 for bad usage.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let is_hook = arguments.get(1).is_some_and(|command| command == "hook");
    let result = Cli::try_parse_from(arguments).map_err(Into::into).and_then(|cli| match cli.command {
        Command::Wrap(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Proxy(command) => command.run(),
        Command::Stats(command) => command.run(),
        Command::Statusline(command) => command.run(),
        Command::Recall(command) => command.run(),
        Command::Memory(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Hook(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Assess(command) => command.run(),
        Command::Compact(command) => command.run(),
        Command::Prune(command) => command.run(),
        Command::Stage(command) => command.run(),
        Command::BusStage(command) => command.run(),
        Command::Install(command) => command.run(),
        Command::Uninstall(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Completions(command) => command.run(),
    });
    let Err(error) = result else { return 0 };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        if is_hook && usage.use_stderr() {
            commands::hook::let_go(&usage.to_string());
            return 0;
        }
        let _ = usage.print();
        return usage.exit_code() as u8;
    }
    // Whoever read our output has had enough of it.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return 0;
    }
    eprintln!("jev-wasm: {}", format!("{error:#}").replace(char::is_control, " "));
    1
}

/// The grammar of the command line.
pub fn command() -> clap::Command {
    <Cli as clap::CommandFactory>::command()
}

fn usage_error(message: &str) -> anyhow::Error {
    command().error(clap::error::ErrorKind::ArgumentConflict, message).into()
}
