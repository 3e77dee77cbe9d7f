//! rustfmt and clippy for each workspace. The other languages' linters are with their packages.

use std::ffi::OsStr;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{WASM_TARGET, WasmRust};
use crate::{dist, examples, npm, python, wheel};

const DENY: [&str; 3] = ["--", "--deny", "warnings"];
pub const CLIPPY: &str = "clippy-driver";

pub fn all(sh: &Shell) -> Result<()> {
    let packages = |sh: &Shell| {
        dist::gather(sh)?;
        wheel::build(&with_clippy(sh, CLIPPY), &host_flags(sh)?)?;
        npm::pack(&with_clippy(sh, WasmRust::find(sh)?.clippy())).map(drop)
    };
    let lints = [layout, xtask, python::lint, hosts, packages, guests, fuzz, npm::lint, examples::lint];
    lints.iter().try_for_each(|lint| lint(sh))
}

pub fn layout(sh: &Shell) -> Result<()> {
    for folder in [".", "guest", "tests/fuzz", "xtask"] {
        cmd!(sh, "cargo fmt --all --check --manifest-path {folder}/Cargo.toml").run()?;
    }
    Ok(())
}

/// A shell in which cargo compiles a workspace's own crates with clippy, warnings denied.
/// So one build serves the lints and the tests, where `cargo clippy` would check every dependency again.
pub fn with_clippy(sh: &Shell, driver: impl AsRef<OsStr>) -> Shell {
    let sh = sh.clone();
    sh.set_var("RUSTC_WORKSPACE_WRAPPER", driver);
    sh.set_var("CLIPPY_ARGS", "-Dwarnings");
    sh
}

/// They take long to optimise, and no test spends its time in them.
#[rustfmt::skip]
const IDLE_LIBRARIES: [&str; 11] = [
    "clap_builder", "h2", "hyper", "hyper-util", "pyo3", "reqwest", "rmcp", "rustls", "rustls-webpki", "tokio", "yaml-edit",
];

/// Leave those and our crates unoptimised, but for the engine, which is where the tests spend their time.
pub fn host_flags(sh: &Shell) -> Result<Vec<String>> {
    let unoptimised = |name: &str| format!("--config=profile.release.package.{name}.opt-level=0");
    let mut flags = IDLE_LIBRARIES.map(unoptimised).to_vec();
    for folder in sh.read_dir("hosts")?.into_iter().chain(["tests/support".into()]) {
        let manifest = sh.read_file(folder.join("Cargo.toml"))?;
        let name = manifest.lines().find_map(|line| line.strip_prefix("name = "));
        flags.extend(name.map(unoptimised));
    }
    Ok(flags)
}

/// Builds the command, the tests and the benchmarks. The Python module is built with its wheel.
pub fn hosts(sh: &Shell) -> Result<()> {
    let (sh, flags) = (with_clippy(sh, CLIPPY), host_flags(sh)?);
    Ok(cmd!(sh, "cargo build --release --locked --lib --bins --tests --bench=* {flags...}").run()?)
}

pub fn xtask(sh: &Shell) -> Result<()> {
    let sh = with_clippy(sh, CLIPPY);
    Ok(cmd!(sh, "cargo build --locked --manifest-path xtask/Cargo.toml --target-dir target/xtask").run()?)
}

pub fn fuzz(sh: &Shell) -> Result<()> {
    let clippy = cmd!(
        sh,
        "cargo clippy --locked --manifest-path tests/fuzz/Cargo.toml --no-default-features {DENY...}"
    );
    Ok(clippy.env("CARGO_TARGET_DIR", crate::target().join("guest")).run()?)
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
