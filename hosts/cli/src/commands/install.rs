//! `install` and `uninstall`.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;

use crate::own_path::own_path;
use jev_install::harness::{Harness, Places, tidy};
use jev_install::packages::Packages;
use jev_install::plan::{BACKUPS, Plan};
use jev_install::receipt;
use jev_install::slots::Slots;
use jev_install::wishes::{Choices, Wishes};

const LOCK: &str = "install/lock";
const RESTART: &str = "Start anew any open conversation whose model binds its thinking to the prefix, as the newest \
    Claude models do. Without the plugin its old results go out in full again, and the provider refuses that.";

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
/// Each harness gets what it can use: the plugin, the MCP server, hooks and a skill.
#[derive(Args)]
#[command(after_help = "Examples:
  jev-wasm install
  jev-wasm install --apply
  jev-wasm install --target pi,codex --packages target/dist --apply
  jev-wasm install --target claude-code --root claude-code=~/work/.claude --apply")]
pub struct Install {
    /// Every harness, even one that was not found
    #[arg(long, conflicts_with = "targets")]
    all: bool,
    #[command(flatten)]
    change: Change,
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

    pub fn includes(&self, install: &receipt::Install, places: &Places) -> bool {
        (self.targets.is_empty() || self.targets.contains(&install.harness))
            && places.chosen_root(install.harness).is_none_or(|root| *root == install.root)
    }
}

impl Install {
    pub fn run(self) -> Result<()> {
        let (places, program) = (self.change.place.places()?, tidy(own_path()?.as_ref())?);
        let packages = self.packages.as_deref().map(|path| folder("--packages", path)).transpose()?;
        let choices = Choices {
            packages: Packages(packages.unwrap_or_else(|| program.with_file_name("").components().collect())),
            workspace: self.workspace.as_deref().map(|path| folder("--workspace", path)).transpose()?,
            program,
        };
        let _lock = self.change.lock(&places)?;
        let mut plan = Plan::new(&places)?;
        for harness in self.harnesses(&places)? {
            let root = places.root(harness)?;
            if let Some(other) = plan.sections.iter().find(|section| section.root == root) {
                bail!(
                    "{} and {} cannot both have the root {}",
                    other.harness.name(),
                    harness.name(),
                    root.display()
                );
            }
            let old = plan.installed().iter().find(|old| old.harness == harness && old.root == root);
            let Wishes { list, notes, .. } = Wishes::of(harness, &root, &places, &choices, old)?;
            plan.reach(receipt::Install::blank(harness, root.clone(), choices.program.clone()), list, notes)?;
        }
        self.change.finish(
            &places,
            plan,
            self.force_carrier,
            "Restart the harnesses; `jev-wasm doctor` then shows what has run.",
        )
    }

    fn harnesses(&self, places: &Places) -> Result<Vec<Harness>> {
        let (targets, mut chosen) = (&self.change.place.targets, Vec::new());
        for &harness in Harness::value_variants() {
            let is_chosen = match targets.is_empty() {
                true => self.all || harness == Harness::Generic || places.is_present(harness)?,
                false => targets.contains(&harness),
            };
            chosen.extend(is_chosen.then_some(harness));
        }
        Ok(chosen)
    }
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let places = self.change.place.places()?;
        let _lock = self.change.lock(&places)?;
        let mut plan = Plan::new(&places)?;
        for old in plan.installed().to_vec() {
            if self.change.place.includes(&old, &places) {
                plan.reach(
                    receipt::Install::blank(old.harness, old.root, old.program),
                    Vec::new(),
                    Vec::new(),
                )?;
            }
        }
        let kept = format!("Settings, ledgers and memory stay in {}.", places.show(places.home.path()));
        self.change.finish(&places, plan, false, &kept)
    }
}

impl Change {
    fn lock(&self, places: &Places) -> Result<Option<File>> {
        Ok(self.apply.then(|| places.home.hold(LOCK)).transpose()?)
    }

    fn finish(&self, places: &Places, mut plan: Plan, force: bool, afterwards: &str) -> Result<()> {
        let mut slots = Slots::new(&places.bus, force);
        for at in 0..plan.sections.len() {
            let harness = plan.sections[at].harness;
            if harness.takes_plugin() && !self.no_bus {
                let will_carry = plan.will_carry(harness);
                slots.plan(&mut plan.sections[at], will_carry)?;
            }
        }
        let warnings = Vec::from_iter(plan.takes_plugin_out().then_some(RESTART));
        let is_change = plan.sections.iter().any(|section| !section.steps.is_empty());
        if self.apply {
            plan.apply(&slots)?;
        }
        if self.place.json {
            let report = json!({"applied": self.apply, "harnesses": plan.sections, "warnings": warnings});
            return Ok(writeln!(stdout(), "{report}")?);
        }
        let mut text = table(places, &plan)?;
        warnings.iter().try_for_each(|warning| writeln!(text, "Warning: {warning}\n"))?;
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

fn table(places: &Places, plan: &Plan) -> Result<String> {
    let mut text = String::new();
    for section in &plan.sections {
        writeln!(text, "{} ({})", section.harness.facts().title, places.show(&section.root))?;
        for step in &section.steps {
            let command =
                step.command.as_ref().map(|command| format!(", through `{command}`")).unwrap_or_default();
            writeln!(text, "  {:<7} {:<13} {}{command}", step.action, step.what, places.show(&step.path))?;
        }
        if section.steps.is_empty() {
            writeln!(text, "  no change")?;
        }
        section.notes.iter().try_for_each(|note| writeln!(text, "  {note}"))?;
        text.push('\n');
    }
    Ok(text)
}
