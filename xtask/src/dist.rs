//! Everything that is released, in `target/dist`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{npm, wheel};

/// Returns the wheel.
pub fn build(sh: &Shell) -> Result<PathBuf> {
    command(sh)?;
    npm::pack(sh)?;
    wheel::build(sh, &[])
}

pub fn command(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo build --release --locked").run()?;
    gather(sh)
}

/// Copies the command that was built last, and the stages.
pub fn gather(sh: &Shell) -> Result<()> {
    let (dist, command) = (crate::target().join("dist"), format!("jev-wasm{}", std::env::consts::EXE_SUFFIX));
    let stage_dir = sh.create_dir(dist.join("stages"))?;
    // A running program cannot be written over, but it can be replaced.
    sh.remove_path(dist.join(&command))?;
    sh.copy_file(crate::target().join("release").join(&command), &dist)?;
    for name in jev_rules::BUILT_IN {
        sh.copy_file(format!("guest/dist/{name}.wasm"), &stage_dir)?;
    }
    Ok(())
}
