//! rustfmt and clippy for each workspace. The other languages' linters are with their packages.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{WASM_TARGET, WasmRust};
use crate::{examples, npm, python};

const DENY: [&str; 3] = ["--", "--deny", "warnings"];

pub fn all(sh: &Shell) -> Result<()> {
    [layout, python::lint, hosts, guests, npm::lint, examples::lint].iter().try_for_each(|lint| lint(sh))
}

pub fn layout(sh: &Shell) -> Result<()> {
    for manifest in ["Cargo.toml", "guest/Cargo.toml", "xtask/Cargo.toml"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {manifest}").run()?;
    }
    Ok(())
}

pub fn hosts(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy --release --locked --workspace --all-targets {DENY...}").run()?;
    Ok(cmd!(sh, "cargo clippy --locked --manifest-path xtask/Cargo.toml --target-dir target/xtask {DENY...}")
        .run()?)
}

pub fn guests(sh: &Shell) -> Result<()> {
    let clippy = ["clippy", "--locked", "--manifest-path", "guest/Cargo.toml"];
    WasmRust::find(sh)?
        .cargo(sh)?
        .args(clippy)
        .args(["--release", "--target", WASM_TARGET])
        .args(DENY)
        .run()?;
    // The test kit exists only natively.
    let natively = cmd!(sh, "cargo {clippy...} --all-targets {DENY...}");
    Ok(natively.env("CARGO_TARGET_DIR", crate::target().join("guest")).run()?)
}
