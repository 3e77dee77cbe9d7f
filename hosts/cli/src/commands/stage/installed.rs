//! `stage add`, `stage list` and `stage remove`.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use jev_engine::stage::installed::{Installed, Registry};
use jev_native::{Home, Wasmtime};
use serde_json::{Value, json};

use super::{compile, permissions};

const LOCK: &str = "stages/lock";

/// Install a stage, or upgrade the one of its name. Every carrier runs it from its next request on
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm stage add hello.wasm --dry-run\n  jev-wasm stage add hello.wasm"
)]
pub struct Add {
    #[arg(value_name = "X.wasm")]
    component: PathBuf,
    /// Show what it may read and change, and install nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

/// Show the installed stages, and what each may read and change
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm stage list\n  jev-wasm stage list --json")]
pub struct List {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
}

/// Uninstall a stage. What it changed in requests already sent stays changed
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm stage remove hello")]
pub struct Remove {
    name: String,
}

fn as_json(stage: &Installed) -> Value {
    let mut fields = json!(stage.manifest);
    fields["sha256"] = json!(stage.sha256);
    fields
}

impl Add {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let runtime = Wasmtime::new(home.clone(), None)?;
        let (stage, wasm) = compile(&runtime, &self.component)?;
        let (_lock, now) = (home.hold(LOCK)?, jev_native::now());
        let registry = Registry::load(&home)?;
        if let Some(problem) = registry.conflict(&runtime, &stage)? {
            bail!("{}: {problem}", self.component.display());
        }
        let sha256 = stage.component.sha256().into();
        let added = Installed { sha256, added: now, manifest: stage.manifest.clone() };
        let verdict = match self.dry_run {
            true => "Not installed: this was a dry run.".into(),
            false => format!(
                "{}. Every carrier runs it from its next request; `jev-wasm stage remove {}` stops that.",
                registry
                    .add(&home, &stage, &wasm, now)?
                    .map_or("Installed", |_| "Replaced the installed one"),
                stage.name()
            ),
        };
        let text = format!("{}\n{verdict}", permissions::describe(&added.manifest, &added.sha256));
        Ok(writeln!(stdout(), "{}", if self.json { as_json(&added).to_string() } else { text })?)
    }
}

impl List {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let (mut rows, mut texts) = (Vec::new(), Vec::new());
        for stage in Registry::load(&home)?.stages {
            let problem = stage.read(&home).err().map(|problem| problem.to_string());
            texts.push(permissions::describe(&stage.manifest, &stage.sha256));
            texts.extend(problem.iter().map(|problem| format!("  REFUSED     {problem}")));
            let mut row = as_json(&stage);
            row["problem"] = json!(problem);
            rows.push(row);
        }
        let text = match () {
            () if self.json => json!({ "stages": rows }).to_string(),
            () if rows.is_empty() => {
                "No stage is installed. `jev-wasm stage add X.wasm` installs one.".into()
            }
            () => texts.join("\n"),
        };
        Ok(writeln!(stdout(), "{text}")?)
    }
}

impl Remove {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let _lock = home.hold(LOCK)?;
        let Some(removed) = Registry::load(&home)?.remove(&home, &self.name)? else {
            bail!(
                "no stage named {:.64?} is installed; `jev-wasm stage list` names those that are",
                self.name
            );
        };
        home.forget_compiled(&removed.sha256);
        Ok(writeln!(stdout(), "Removed {}.", removed.name())?)
    }
}
