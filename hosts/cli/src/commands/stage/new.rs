use std::fs;
use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use jev_engine::stage::installed::is_reserved;

use super::language::{Language, WIT};

const IGNORED: &str = "target/\nnode_modules/\n.venv/\n__pycache__/\n";

/// Write a project for a new stage, with a test that passes
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm stage new hello\n  jev-wasm stage new hello --lang python")]
pub struct New {
    /// The folder to make. Its last part names the stage
    name: PathBuf,
    #[arg(long, default_value = "rust")]
    lang: Language,
}

impl New {
    pub fn run(self) -> Result<()> {
        let (folder, name) =
            (self.name.display(), self.name.file_name().unwrap_or_default().to_string_lossy());
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        ensure!(
            name.len() <= 64
                && name.starts_with(|first: char| first.is_ascii_lowercase())
                && name.bytes().all(is_plain),
            "{name:.80?} cannot name a stage; use up to 64 of a-z, 0-9 and -, starting with a letter"
        );
        ensure!(!is_reserved(&name), "the name {name} is jev-wasm's own; choose another");
        let is_free =
            !self.name.exists() || fs::read_dir(&self.name).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{folder} exists and is not an empty folder; choose another name, or remove it");

        let named = |text: &str| text.replace("\"hello\"", &format!("\"{name}\""));
        let carried = [WIT, &self.lang.sdk().concat(), &[(".gitignore", IGNORED)]].concat();
        let own = self.lang.template().iter().map(|&(file, text)| (file, named(text)));
        for (file, text) in carried.into_iter().map(|(file, text)| (file, text.into())).chain(own) {
            let path = self.name.join(file);
            let written =
                fs::create_dir_all(path.parent().unwrap_or(&self.name)).and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let test = self.lang.test_command();
        Ok(writeln!(
            stdout(),
            "Wrote {folder}. In that folder:\n  {test}\n  jev-wasm stage build\n  jev-wasm stage check target/{name}.wasm\n  jev-wasm stage add target/{name}.wasm"
        )?)
    }
}
