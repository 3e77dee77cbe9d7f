//! Every check. Only the release profile is used, so wasmtime is built once.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{dist, examples, lint, misbehaving, npm, python, stages, wheel};

pub fn all(sh: &Shell) -> Result<()> {
    lint::layout(sh)?;
    side_by_side(sh, native_side, wasm_side)?;
    side_by_side(sh, packages, |sh| python::pytest(sh, "tests/live"))
}

type Checks = fn(&Shell) -> Result<()>;

/// Each fills the other's waits. They must not build into the same directory.
fn side_by_side(sh: &Shell, first: Checks, second: Checks) -> Result<()> {
    std::thread::scope(|scope| {
        let other = sh.clone();
        let second = scope.spawn(move || second(&other));
        first(sh).and(second.join().expect("checks do not panic"))
    })
}

fn packages(sh: &Shell) -> Result<()> {
    examples::build(sh)?;
    examples::tutorial(sh)?;
    examples::lint(sh)?;
    python::pytest(sh, "tests/hosts")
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
