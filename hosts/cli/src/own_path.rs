//! Where this command is, for other programs that will start it.

use anyhow::{Context, Result};

/// In the wheel this process is Python, so the command is the script that started it.
pub fn own_path() -> Result<String> {
    let executable = std::env::current_exe()?;
    let is_ours = executable.file_stem().is_some_and(|name| name == "jev-wasm");
    let script = || std::env::args_os().map(std::path::PathBuf::from).find(|path| path.ends_with("jev-wasm"));
    let path = if is_ours { Some(executable) } else { script() };
    let path =
        path.context("cannot tell where this command is; run it as `jev-wasm`, not through `python -m`")?;
    Ok(std::path::absolute(path)?.to_string_lossy().into())
}
