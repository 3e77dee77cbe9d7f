//! Every check, as jobs for one queue. Only the release profile is used, so wasmtime is built once.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::queue::{self, Job};
use crate::tools::WasmRust;
use crate::{dist, examples, lint, misbehaving, npm, python, stages, wheel};

type Work = fn(&Shell) -> Result<()>;

/// Each with the jobs that it needs. Those that others wait for come first.
const BUILDS: [(&str, &[&str], Work); 7] = [
    ("hosts", &[], hosts),
    ("tools", &[], install_tools),
    ("wheel", &["hosts", "tools"], |sh| {
        wheel::build(&lint::with_clippy(sh, lint::CLIPPY), &lint::host_flags(sh)?).map(drop)
    }),
    ("npm", &["tools"], |sh| npm::pack(&lint::with_clippy(sh, WasmRust::find(sh)?.clippy())).map(drop)),
    ("misbehaving", &[], misbehaving::build),
    ("examples", &["hosts", "tools"], examples::build),
    // It would wait for cargo's lock while the wheel is built.
    ("rust", &["wheel"], rust_tests),
];

/// These are short or need little, so they fill the gaps.
const CHECKS: [(&str, &[&str], Work); 8] = [
    ("stages", &["tools"], stages::check),
    ("guests", &["tools"], guests),
    ("fuzz", &[], lint::fuzz),
    ("tutorial", &["examples"], examples::tutorial),
    ("lint-examples", &["examples"], examples::lint),
    ("lint-python", &["tools"], python::lint),
    ("lint-javascript", &["npm"], npm::lint),
    ("lint-rust", &[], |sh| lint::layout(sh).and(lint::xtask(sh))),
];

/// Parts of the names of the test files that take longest, so that none of them starts last.
const SLOWEST: [&str; 7] = [
    "test_openclaw",
    "test_install.",
    "test_npm_plugin",
    "test_hermes.",
    "test_parity",
    "test_examples",
    "live/",
];

/// The jobs that are `chosen` by name, with what earlier runs have built, or else all of them.
pub fn all(sh: &Shell, chosen: &[&str]) -> Result<()> {
    let job = |(name, needs, _): (&str, _, Work)| Job { name: name.into(), needs };
    let mut files = Vec::new();
    for folder in ["tests/hosts", "tests/live"] {
        let names =
            sh.read_dir(folder)?.into_iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        files.extend(
            names
                .filter(|name| name.starts_with("test_") && name.ends_with(".py"))
                .map(|name| format!("{folder}/{name}")),
        );
    }
    files.sort_by_key(|file| SLOWEST.iter().position(|part| file.contains(part)).unwrap_or(SLOWEST.len()));
    let pytests = files.into_iter().map(|name| {
        let needs: &[&str] = match name.starts_with("tests/live") {
            true => &["wheel", "npm"],
            false => &["wheel", "npm", "misbehaving", "examples"],
        };
        Job { name, needs }
    });
    let mut jobs = Vec::from_iter(BUILDS.into_iter().map(job).chain(pytests).chain(CHECKS.map(job)));
    let names = Vec::from_iter(jobs.iter().map(|job| &*job.name));
    ensure!(chosen.iter().all(|name| names.contains(name)), "the jobs are {}", names.join(", "));
    jobs.retain(|job| chosen.is_empty() || chosen.contains(&&*job.name));
    queue::run(sh, jobs)
}

/// The queue starts this for each job.
pub fn job(sh: &Shell, name: &str) -> Result<()> {
    if name.ends_with(".py") {
        return python::pytest(sh, name);
    }
    BUILDS.into_iter().chain(CHECKS).find(|job| job.0 == name).context("there is no such job")?.2(sh)
}

/// Before the jobs that share them.
fn install_tools(sh: &Shell) -> Result<()> {
    WasmRust::find(sh)?;
    npm::tool(sh, "tsc")?;
    python::test_runner(sh).map(drop)
}

fn hosts(sh: &Shell) -> Result<()> {
    lint::hosts(sh)?;
    dist::gather(sh)
}

fn rust_tests(sh: &Shell) -> Result<()> {
    let (sh, flags) = (lint::with_clippy(sh, lint::CLIPPY), lint::host_flags(sh)?);
    let corpus = sh.var_os("JEV_CORPUS").map(|_| "--include-ignored");
    Ok(cmd!(sh, "cargo test --release --locked --no-fail-fast {flags...} -- {corpus...}").run()?)
}

fn guests(sh: &Shell) -> Result<()> {
    let libraries = ["--package=jev-stage", "--package=jev-secrets", "--package=redact"];
    let tests = cmd!(
        sh,
        "cargo test --quiet --locked --no-fail-fast --manifest-path guest/Cargo.toml {libraries...}"
    );
    lint::guests(sh)
        .and(tests.env("CARGO_TARGET_DIR", crate::target().join("guest")).run().map_err(Into::into))
}
