//! `doctor`: what is installed, and what has really run.

use std::io::{Write, stdout};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use jev_engine::base::words::tame;
use jev_engine::bus::Bus;
use jev_engine::bus::last_run::{LastRun, hooks_of};
use jev_engine::compat::bus_v1::{PACKAGE, Registry};
use jev_engine::stage::chain::Options;
use jev_engine::stage::installed::is_reserved;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::outcome::StageStats;
use serde::Serialize;

use super::install::Where;
use jev_install::edits::is_in_place;
use jev_install::harness::{Harness, Places};
use jev_install::receipt::{Install, Part, Receipt};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const REPAIR: &str = "`jev-wasm install --apply` repairs that";

/// Show for each harness what is installed, and whether the plugin has run, when and with which stages
///
/// Exits 1 if it finds a problem.
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm doctor\n  jev-wasm doctor --target pi --json")]
pub struct Doctor {
    #[command(flatten)]
    place: Where,
}

#[derive(Serialize)]
struct Report {
    version: &'static str,
    home: PathBuf,
    enabled: bool,
    profile: &'static str,
    /// As this command would run them.
    stages: Vec<StageStats>,
    problems: Vec<String>,
    proxy: Option<LastRun>,
    harnesses: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    harness: Harness,
    root: PathBuf,
    installed: Vec<Part>,
    plugin: Option<LastRun>,
    hooks: Option<LastRun>,
    problems: Vec<String>,
}

/// A stage reads its settings only when a conversation opens, so one is tried.
fn chain_problems(bus: &Bus) -> Result<Vec<String>> {
    let trial = r#"{"format":"openai","session":"doctor","messages":[{"role":"user","content":"Hello"}]}"#;
    let (setup, outcome) = (bus.setup(), bus.transform(trial, None, 0, &mut std::io::sink())?);
    let is_known = |name: &str| is_reserved(name) || setup.chain.iter().any(|link| link.stage.name() == name);
    let strays = setup.config.stages.keys().filter(|name| !is_known(name));
    let strays = strays.map(|name| {
        format!("config.toml has settings for {name:?}, which is no built-in or installed stage")
    });
    let failures = outcome.notes.of(Action::Failed).map(ToString::to_string);
    Ok(setup.problems.iter().map(ToString::to_string).chain(failures).chain(strays).collect())
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let places = self.place.places()?;
        let report = self.examine(&places)?;
        let text = if self.place.json { serde_json::to_string(&report)? } else { report.text(&places) };
        writeln!(stdout(), "{text}")?;
        let count =
            report.problems.len() + report.harnesses.iter().map(|found| found.problems.len()).sum::<usize>();
        ensure!(count == 0, "found {count} problem{}", if count == 1 { "" } else { "s" });
        Ok(())
    }

    fn examine(&self, places: &Places) -> Result<Report> {
        let bus = jev_native::open(places.home.clone(), Options::default(), None)?.unrecorded();
        let (setup, mut problems) = (bus.setup(), chain_problems(&bus)?);
        let receipt =
            Receipt::load(&places.home).map_err(|error| problems.push(error.to_string())).unwrap_or_default();
        let registry =
            Registry::load(&places.bus).map_err(|fault| problems.push(fault.to_string())).unwrap_or_default();

        let mut installs = receipt.installs;
        for &harness in Harness::value_variants() {
            let has_run = LastRun::load(&places.home, harness.name()).is_some();
            let is_found = harness != Harness::Generic && places.is_present(harness)?;
            if (has_run || is_found || self.place.targets.contains(&harness))
                && installs.iter().all(|install| install.harness != harness)
            {
                installs.push(Install::blank(harness, places.root(harness)?, PathBuf::new()));
            }
        }
        installs.retain(|install| self.place.includes(install, places));
        installs.sort_by_key(|install| install.harness);
        let describe = |name: &str, sha256: &str| StageStats { name: name.into(), sha256: sha256.into() };
        Ok(Report {
            version: VERSION,
            home: places.home.path().into(),
            enabled: setup.config.enabled,
            profile: setup.config.profile.name(),
            stages: setup
                .chain
                .iter()
                .map(|link| describe(link.stage.name(), link.stage.component.sha256()))
                .collect(),
            problems,
            proxy: LastRun::load(&places.home, "proxy"),
            harnesses: installs.iter().map(|install| Finding::of(install, places, &registry)).collect(),
        })
    }
}

impl Finding {
    fn of(install: &Install, places: &Places, registry: &Registry) -> Finding {
        let (name, mut problems) = (install.harness.name(), Vec::new());
        for item in &install.items {
            let problem = match is_in_place(item) {
                Ok(true) => continue,
                Ok(false) => format!("{} lacks our {}; {REPAIR}", places.show(&item.path), item.part.title()),
                Err(error) => format!("{error:#}"),
            };
            problems.extend((!problems.contains(&problem)).then_some(problem));
        }
        if !install.items.is_empty() && !install.program.is_file() {
            problems
                .push(format!("its entries start {}, which is gone; {REPAIR}", install.program.display()));
        }
        if let Some(holder) = registry.carrier(name).filter(|holder| install.carries() && holder != PACKAGE) {
            problems.push(format!(
                "{} holds the jev-bus v1 slot; `jev-wasm install --force-carrier --apply` takes it",
                tame(&holder)
            ));
        }
        let parts = [Part::Plugin, Part::Mcp, Part::Hooks, Part::Skill];
        Finding {
            harness: install.harness,
            root: install.root.clone(),
            installed: parts.into_iter().filter(|&part| install.has(part)).collect(),
            plugin: LastRun::load(&places.home, name),
            hooks: LastRun::load(&places.home, &hooks_of(name)),
            problems,
        }
    }
}

fn row(label: &str, text: &str) -> String {
    format!("  {label:<10} {}", text.replace(char::is_control, " "))
}

impl Report {
    fn text(&self, places: &Places) -> String {
        let mut lines = vec![format!("jev-wasm {VERSION} ({})", places.show(&self.home))];
        lines.push(row(
            "profile",
            &format!("{}{}", self.profile, if self.enabled { "" } else { ", switched off" }),
        ));
        lines.push(row("stages", &self.stages(&self.stages)));
        lines.extend(self.proxy.iter().flat_map(|run| self.run("proxy", Some(run))));
        lines.extend(self.problems.iter().map(|problem| row("PROBLEM", problem)));
        for found in &self.harnesses {
            lines.push(format!("\n{} ({})", found.harness.facts().title, places.show(&found.root)));
            let parts: Vec<_> = found.installed.iter().map(|part| part.title()).collect();
            lines.push(match parts.is_empty() {
                true => row("installed", "nothing by `jev-wasm install`"),
                false => row("installed", &parts.join(", ")),
            });
            if found.harness.takes_plugin() {
                lines.extend(self.run("plugin", found.plugin.as_ref()));
            }
            if found.hooks.is_some() || found.installed.contains(&Part::Hooks) {
                lines.extend(self.run("hooks", found.hooks.as_ref()));
            }
            lines.extend(found.problems.iter().map(|problem| row("PROBLEM", problem)));
        }
        lines.join("\n")
    }

    fn run(&self, label: &str, run: Option<&LastRun>) -> Vec<String> {
        let Some(run) = run else { return vec![row(label, "never ran")] };
        let time = jiff::Timestamp::from_millisecond(run.at as i64).unwrap_or_default();
        let mut lines =
            vec![row(label, &format!("last ran {}, as {}", time.strftime("%F %R UTC"), tame(&run.version)))];
        lines.extend((!run.stages.is_empty()).then(|| row("", &self.stages(&run.stages))));
        lines
    }

    fn stages(&self, stages: &[StageStats]) -> String {
        let describe = |stage: &StageStats| {
            let differs =
                self.stages.iter().any(|ours| ours.name == stage.name && ours.sha256 != stage.sha256);
            format!(
                "{} {:.12}{}",
                stage.name,
                stage.sha256,
                if differs { " (not the current one)" } else { "" }
            )
        };
        stages.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}
