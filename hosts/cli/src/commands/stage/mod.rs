//! `jev-wasm stage`: write, check and install stages.

mod build;
mod check;
mod installed;
mod language;
mod new;
mod permissions;
mod sample;
mod trial;
mod watch;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Subcommand;
use indicatif::ProgressBar;
use jev_engine::contract::COMPONENT_LIMIT;
use jev_engine::stage::chain::Stage;
use jev_engine::stage::runtime::Runtime;

/// Write, check and install stages
#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  jev-wasm stage new hello --lang python\n  jev-wasm stage build hello\n  jev-wasm stage check hello/target/hello.wasm\n  jev-wasm stage add hello/target/hello.wasm"
)]
pub enum StageCommand {
    New(new::New),
    Build(build::Build),
    Check(check::Check),
    Add(installed::Add),
    List(installed::List),
    Remove(installed::Remove),
}

impl StageCommand {
    pub fn run(self) -> Result<()> {
        match self {
            StageCommand::New(command) => command.run(),
            StageCommand::Build(command) => command.run(),
            StageCommand::Check(command) => command.run(),
            StageCommand::Add(command) => command.run(),
            StageCommand::List(command) => command.run(),
            StageCommand::Remove(command) => command.run(),
        }
    }
}

/// The stage at `path`, and the very bytes that it was compiled from.
fn compile(runtime: &dyn Runtime, path: &Path) -> Result<(Stage, Vec<u8>)> {
    let (spec, mut wasm) = (path.display().to_string(), Vec::new());
    File::open(path).and_then(|file| file.take(COMPONENT_LIMIT as u64 + 1).read_to_end(&mut wasm)).map_err(
        |error| {
            anyhow!(
                "{spec}: cannot read it ({}); give the .wasm file that `jev-wasm stage build` prints",
                error.kind()
            )
        },
    )?;
    let spinner = ProgressBar::new_spinner().with_message("compiling, once for this machine");
    spinner.enable_steady_tick(Duration::from_millis(100));
    let component = runtime.compile(&wasm);
    spinner.finish_and_clear();
    Ok((Stage::describe(component, &spec)?, wasm))
}
