//! Every check, the quick ones first. Only the release profile is used, so wasmtime is built once.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{WASM_TARGET, WasmRust};
use crate::{dist, examples, misbehaving, npm, python, stages};

pub fn all(sh: &Shell) -> Result<()> {
    lint(sh)?;
    stages::check(sh)?;
    let libraries = ["--package=jev-stage", "--package=jev-secrets", "--package=redact"];
    cmd!(sh, "cargo test --quiet --locked --manifest-path guest/Cargo.toml {libraries...}")
        .env("CARGO_TARGET_DIR", crate::target().join("guest"))
        .run()?;
    cmd!(sh, "cargo test --release --locked").run()?;
    dist::build(sh)?;
    misbehaving::build(sh)?;
    examples::build(sh)?;
    examples::tutorial(sh)?;
    examples::lint(sh)?;
    python::pytest(sh)
}

pub fn lint(sh: &Shell) -> Result<()> {
    for manifest in ["Cargo.toml", "guest/Cargo.toml", "xtask/Cargo.toml"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {manifest}").run()?;
    }
    python::lint(sh)?;
    let deny = ["--", "--deny", "warnings"];
    cmd!(sh, "cargo clippy --release --locked --workspace --all-targets {deny...}").run()?;
    cmd!(sh, "cargo clippy --locked --manifest-path xtask/Cargo.toml --target-dir target/xtask {deny...}")
        .run()?;
    let guests = [
        "clippy",
        "--release",
        "--locked",
        "--all-targets",
        "--manifest-path",
        "guest/Cargo.toml",
        "--target",
        WASM_TARGET,
    ];
    WasmRust::find(sh)?.cargo(sh)?.args(guests).args(deny).run()?;
    npm::lint(sh)
}
