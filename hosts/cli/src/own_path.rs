//! Where this command is, for other programs that will start it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

fn is_named(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().starts_with(start))
}

/// In the wheel this process is Python, so the command is the script that started it.
pub fn own_path() -> Result<String> {
    let mut path = std::env::current_exe()?;
    if is_named(&path, "python") {
        let mut words = std::env::args_os().map(PathBuf::from).take_while(|word| word != Path::new("-m"));
        path = words
            .find(|word| is_named(word, "jev-wasm"))
            .context("cannot tell where this command is; run it as `jev-wasm`, not through `python -m`")?;
    }
    Ok(std::path::absolute(path)?.to_string_lossy().into())
}
