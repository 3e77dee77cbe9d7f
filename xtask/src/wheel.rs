//! Builds the Python wheel.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::Shell;

use crate::python;

/// Leaves it in `target/dist`, as the only wheel there.
pub fn build(sh: &Shell, cargo_flags: &[String]) -> Result<PathBuf> {
    let dist = sh.create_dir(crate::target().join("dist"))?;
    let wheels = || -> Result<Vec<PathBuf>> {
        let is_wheel = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "whl");
        Ok(sh.read_dir(&dist)?.into_iter().filter(is_wheel).collect())
    };
    wheels()?.iter().try_for_each(|old| sh.remove_path(old))?;
    python::tool(sh, "maturin")?
        .args(["build", "--release", "--manifest-path", "hosts/python/Cargo.toml", "--out"])
        .arg(&dist)
        .args(cargo_flags)
        .run()?;
    wheels()?.pop().context("maturin left no wheel in target/dist")
}
