//! The Python tools: the wheel builder, the linters and the test runner.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::{npm, tools};

const PACKAGES: [&str; 4] = ["maturin==1.17.0", "mypy==2.5.0", "pytest==9.2.0", "ruff==0.17.8"];

/// A program of the tools' virtual environment, which is made once.
pub fn tool<'a>(sh: &'a Shell, name: &str) -> Result<Cmd<'a>> {
    let venv = tools::cache()?.join("python");
    let bin = venv.join("bin");
    tools::once(sh, &venv, &PACKAGES.join(" "), || {
        cmd!(sh, "python3 -m venv {venv}").run()?;
        Ok(cmd!(sh, "{bin}/pip install --quiet --disable-pip-version-check {PACKAGES...}").run()?)
    })?;
    Ok(sh.cmd(bin.join(name)).env("PATH", tools::path_with([bin])?))
}

pub fn lint(sh: &Shell) -> Result<()> {
    tool(sh, "ruff")?.args(["format", "--check", "--quiet"]).run()?;
    tool(sh, "ruff")?.args(["check", "--quiet"]).run()?;
    Ok(tool(sh, "mypy")?.run()?)
}

/// Tests the packages in `target/dist`.
pub fn pytest(sh: &Shell, path: &str) -> Result<()> {
    Ok(test_runner(sh)?.arg(path).run()?)
}

/// pytest, with every runtime that it tests in.
pub fn test_runner(sh: &Shell) -> Result<Cmd<'_>> {
    npm::runtimes(sh)?;
    npm::install_bun(sh)?;
    Ok(tool(sh, "pytest")?.env("JEV_NODE_20", node_20(sh)?).env("JEV_TOOLS", tools::cache()?))
}

/// The oldest Node that the npm package supports.
fn node_20(sh: &Shell) -> Result<PathBuf> {
    if cmd!(sh, "node --version").quiet().read().is_ok_and(|version| version.starts_with("v20.")) {
        return Ok(cmd!(sh, "node --print process.execPath").read()?.into());
    }
    Ok(tools::conda(sh, "node-20", &["nodejs=20"])?.join("bin/node"))
}
