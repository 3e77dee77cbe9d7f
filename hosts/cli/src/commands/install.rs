//! `install` and `uninstall`.

use std::fmt::Write as _;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use jev_engine::config::Profile;
use jev_install::harness::{Harness, Places, tidy};
use jev_install::installer::{Installation, Outcome, Scope};
use jev_install::packages::Packages;
use jev_install::plan::{BACKUPS, Section};

use crate::own_path::own_path;

/// Which harnesses are meant, and where they are.
#[derive(Args)]
pub struct Where {
    /// Only this harness. Repeat it, or separate names with commas
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',', ignore_case = true)]
    pub targets: Vec<Harness>,
    /// The harness keeps its settings in this folder
    #[arg(long = "root", value_name = "NAME=PATH", value_parser = parse_root)]
    roots: Vec<(Harness, PathBuf)>,
    /// Take this for the user's home directory, and ignore the variables that move any folder
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
struct Change {
    #[command(flatten)]
    place: Where,
    /// Make the changes. Without this, nothing is written
    #[arg(long)]
    apply: bool,
    /// Leave the jev-bus v1 registry alone
    #[arg(long)]
    no_bus: bool,
}

/// Add jev-wasm to the harnesses on this machine. Prints the plan, and writes only with --apply
///
/// Claude Code, Codex and Gemini CLI are pointed at a proxy, which their hooks start when they need it.
/// The other harnesses get a plugin, if they take one. A harness that cannot be set up is skipped.
#[derive(Args)]
#[command(after_help = "Examples:
  jev-wasm install
  jev-wasm install --apply
  jev-wasm install --profile balanced --apply
  jev-wasm install --target pi,codex --packages target/dist --apply
  jev-wasm install --target claude-code --root claude-code=~/work/.claude --apply")]
pub struct Install {
    /// Every harness, even one that was not found
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    #[command(flatten)]
    change: Change,
    /// Make this the profile in config.toml. One that cuts text gives the model jev_recall
    #[arg(long, value_name = "P")]
    profile: Option<Profile>,
    /// Also set up memory, which stores prompts and results, and makes requests larger
    #[arg(long)]
    memory: bool,
    /// Take memory out. Without either flag, a harness that has it keeps it
    #[arg(long, conflicts_with = "memory")]
    no_memory: bool,
    /// The proxy's port [default: the one that it has, else a free one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Leave it to the harness's first session to start the proxy
    #[arg(long)]
    no_start: bool,
    /// Bind the MCP server's memory to this folder, and not to the one that the harness starts it in
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The folder that has the npm tarball and the wheel [default: this command's own]
    #[arg(long, value_name = "DIR")]
    packages: Option<PathBuf>,
    /// Take the jev-bus v1 carrier slot even from a package that outranks ours
    #[arg(long, conflicts_with = "no_bus")]
    force_carrier: bool,
}

/// Take out what `install` added, and keep your own later changes. Writes only with --apply
#[derive(Args)]
#[command(after_help = "Examples:
  jev-wasm uninstall
  jev-wasm uninstall --target cursor --apply")]
pub struct Uninstall {
    /// Every harness, which is the default
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    #[command(flatten)]
    change: Change,
}

fn parse_root(text: &str) -> Result<(Harness, PathBuf), String> {
    let (name, path) =
        text.split_once('=').filter(|(_, path)| !path.is_empty()).ok_or("write it as NAME=PATH")?;
    let names =
        || Harness::value_variants().iter().map(|harness| harness.name()).collect::<Vec<_>>().join(", ");
    let harness =
        Harness::from_str(name, true).map_err(|_| format!("the name must be one of {}", names()))?;
    Ok((harness, path.into()))
}

fn folder(flag: &str, path: &Path) -> Result<PathBuf> {
    ensure!(path.is_dir(), "{flag} {}: there is no such folder", path.display());
    tidy(path)
}

impl Where {
    pub fn places(&self) -> Result<Places> {
        let home = self.home.as_deref().map(|home| folder("--home", home)).transpose()?;
        Places::new(home.as_deref(), &self.roots)
    }
}

impl Install {
    pub fn run(self) -> Result<()> {
        let (places, program) = (self.change.place.places()?, tidy(own_path()?.as_ref())?);
        let packages = self.packages.as_deref().map(|path| folder("--packages", path)).transpose()?;
        let outcome = self.change.scope(&places).install(Installation {
            all: self.all,
            packages: Packages(packages.unwrap_or_else(|| program.with_file_name("").components().collect())),
            workspace: self.workspace.as_deref().map(|path| folder("--workspace", path)).transpose()?,
            program,
            memory: (self.memory || self.no_memory).then_some(self.memory),
            profile: self.profile,
            port: self.port,
            // Another user's proxy is theirs to run.
            starts_proxy: !self.no_start && !places.is_foreign,
            force_carrier: self.force_carrier,
        })?;
        self.change.print(
            &places,
            &outcome,
            "Restart the harnesses; `jev-wasm doctor` then tells whether it works.",
        )?;
        fail_if_skipped(
            outcome.harnesses.iter().filter(|section| self.change.place.targets.contains(&section.harness)),
        )
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let places = self.change.place.places()?;
        let outcome = self.change.scope(&places).uninstall()?;
        let kept = format!("Settings, ledgers and memory stay in {}.", places.show(places.home.path()));
        self.change.print(&places, &outcome, &kept)?;
        fail_if_skipped(outcome.harnesses.iter())
    }
}

fn fail_if_skipped<'a>(mut sections: impl Iterator<Item = &'a Section>) -> Result<()> {
    match sections.find_map(|section| Some((section.harness.facts().title, section.skipped.as_ref()?))) {
        Some((title, reason)) => bail!("{title} was skipped: {reason}"),
        None => Ok(()),
    }
}

impl Change {
    fn scope<'a>(&'a self, places: &'a Places) -> Scope<'a> {
        Scope { places, targets: &self.place.targets, applies: self.apply, uses_bus: !self.no_bus }
    }

    fn print(&self, places: &Places, outcome: &Outcome, afterwards: &str) -> Result<()> {
        if self.place.json {
            return Ok(writeln!(stdout(), "{}", serde_json::to_string(outcome)?)?);
        }
        let mut text = table(places, &outcome.harnesses)?;
        outcome.notes.iter().try_for_each(|note| writeln!(text, "{note}\n"))?;
        outcome.warnings.iter().try_for_each(|warning| writeln!(text, "Warning: {warning}\n"))?;
        let is_change =
            outcome.changes_profile || outcome.harnesses.iter().any(|section| !section.steps.is_empty());
        let backups = places.home.path().join(BACKUPS);
        text += &match (is_change, self.apply) {
            (false, _) => "Nothing to change.".into(),
            (true, false) => "Nothing was written. Add --apply to make these changes.".into(),
            (true, true) if backups.exists() => {
                format!("Done, with backups in {}. {afterwards}", places.show(&backups))
            }
            (true, true) => format!("Done. {afterwards}"),
        };
        Ok(writeln!(stdout(), "{text}")?)
    }
}

fn table(places: &Places, sections: &[Section]) -> Result<String> {
    let mut text = String::new();
    for section in sections {
        writeln!(text, "{} ({})", section.harness.facts().title, places.show(&section.root))?;
        for step in &section.steps {
            let command =
                step.command.as_ref().map(|command| format!(", through `{command}`")).unwrap_or_default();
            writeln!(text, "  {:<7} {:<13} {}{command}", step.action, step.what, places.show(&step.path))?;
        }
        match &section.skipped {
            Some(reason) => writeln!(text, "  skipped: {}", reason.replace(char::is_control, " "))?,
            None if section.steps.is_empty() => writeln!(text, "  no change")?,
            None => {}
        }
        section.notes.iter().try_for_each(|note| writeln!(text, "  {note}"))?;
        text.push('\n');
    }
    Ok(text)
}
