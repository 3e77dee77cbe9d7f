//! rustfmt and clippy for each workspace. The other languages' linters are with their packages.

use std::path::Path;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::tools::{WASM_TARGET, WasmRust};
use crate::{examples, npm, python};

const DENY: [&str; 3] = ["--", "--deny", "warnings"];
const HOSTS: [&str; 10] = ["jev-engine", "jev-http", "jev-install", "jev-memory", "jev-native", "jev-proxy", "jev-python", "jev-sessions", "jev-testing", "jev-wasm"];

pub fn all(sh: &Shell) -> Result<()> {
    [layout, python::lint, hosts, guests, npm::lint, examples::lint].iter().try_for_each(|lint| lint(sh))
}

pub fn layout(sh: &Shell) -> Result<()> {
    for manifest in ["Cargo.toml", "guest/Cargo.toml", "xtask/Cargo.toml"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {manifest}").run()?;
    }
    Ok(())
}

/// Runs clippy, with warnings denied, as the compiler of a `cargo build`. `cargo clippy` would check every
/// dependency apart from building it, which takes minutes. The linted `packages` are built unoptimised.
pub fn clippy_in(build: Cmd, driver: &Path, packages: &[&str]) -> Result<()> {
    let unoptimised =
        packages.iter().map(|name| format!("--config=profile.release.package.{name}.opt-level=0"));
    let build = build.args(unoptimised).env("RUSTC_WORKSPACE_WRAPPER", driver);
    Ok(build.env("CLIPPY_ARGS", "-Dwarnings").run()?)
}

pub fn hosts(sh: &Shell) -> Result<()> {
    let driver = Path::new("clippy-driver");
    let hosts = cmd!(sh, "cargo build --release --locked --workspace --lib --bins --tests --bench=*");
    clippy_in(hosts.env("PYO3_BUILD_EXTENSION_MODULE", "1"), driver, &HOSTS)?;
    clippy_in(
        cmd!(sh, "cargo build --locked --manifest-path xtask/Cargo.toml --target-dir target/xtask"),
        driver,
        &[],
    )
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
