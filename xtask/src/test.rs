//! Every check. Only the release profile is used, so wasmtime is built once.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, examples, lint, misbehaving, npm, python, stages, wheel};

pub fn all(sh: &Shell) -> Result<()> {
    lint::layout(sh)?;
    // The two share no target directory and no tool, and each fills the other's waits.
    std::thread::scope(|scope| {
        let other = sh.clone();
        let wasm = scope.spawn(move || wasm_side(&other));
        native_side(sh).and(wasm.join().expect("the wasm side does not panic"))
    })?;
    examples::build(sh)?;
    examples::tutorial(sh)?;
    examples::lint(sh)?;
    python::pytest(sh)
}

fn native_side(sh: &Shell) -> Result<()> {
    python::lint(sh)?;
    lint::hosts(sh)?;
    cmd!(sh, "cargo test --release --locked").run()?;
    dist::command_and_stages(sh)?;
    wheel::build(sh).map(drop)
}

fn wasm_side(sh: &Shell) -> Result<()> {
    stages::check(sh)?;
    lint::guests(sh)?;
    let libraries = ["--package=jev-stage", "--package=jev-secrets", "--package=redact"];
    cmd!(sh, "cargo test --quiet --locked --manifest-path guest/Cargo.toml {libraries...}")
        .env("CARGO_TARGET_DIR", crate::target().join("guest"))
        .run()?;
    npm::lint(sh)?;
    npm::pack(sh)?;
    misbehaving::build(sh)
}
