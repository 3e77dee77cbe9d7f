//! Whether jev-wasm works in each harness, and if not, why. docs/nothing-saved.md lists the answers.

mod requests;
mod route;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use jev_engine::bus::Bus;
use jev_engine::bus::last_run::{LastRun, hooks_of};
use jev_engine::bus::usage_log::{self, UsageEntry};
use jev_engine::compat::bus_v1::Registry;
use jev_engine::config::Profile;
use jev_engine::stage::chain::Options;
use jev_engine::stage::installed::is_reserved;
use jev_engine::stage::recall_need::needs_recall;
use jev_engine::turn::outcome::{Action, StageStats};
use jev_proxy::control::Status;
use jev_sessions::spending::{LastRequest, last_requests};
use serde::Serialize;

use crate::REPAIR;
use crate::compat::carrier_claims;
use crate::edits::is_in_place;
use crate::harness::{Harness, Places};
use crate::record::{Install, Part, Record};
pub use requests::LastUse;

#[derive(Serialize)]
pub struct Report {
    pub version: &'static str,
    pub home: PathBuf,
    pub enabled: bool,
    pub profile: &'static str,
    /// As this command would run them.
    pub stages: Vec<StageStats>,
    pub problems: Vec<String>,
    pub proxy: Option<LastRun>,
    pub harnesses: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub harness: Harness,
    pub root: PathBuf,
    pub installed: BTreeSet<Part>,
    /// The one that its requests reach.
    pub proxy: Option<Status>,
    pub recall: Option<&'static str>,
    pub last_request: Option<LastUse>,
    /// Why that saved nothing, where nothing is broken.
    pub nothing_saved: Option<String>,
    pub plugin: Option<LastRun>,
    pub hooks: Option<LastRun>,
    pub problems: Vec<String>,
}

/// What is the same for every harness.
struct Examination<'a> {
    places: &'a Places,
    profile: Profile,
    cuts: bool,
    registry: Registry,
    usage: Vec<UsageEntry>,
    last_requests: BTreeMap<String, LastRequest>,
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
    let switch = "jev-wasm is switched off; set `enabled = true` in config.toml in the jev-wasm home";
    let switch = (!setup.config.enabled).then(|| switch.into());
    Ok(setup.problems.iter().map(ToString::to_string).chain(failures).chain(strays).chain(switch).collect())
}

impl Report {
    /// No `targets` means every harness that is found or installed.
    pub fn examine(places: &Places, targets: &[Harness]) -> Result<Report> {
        let home = &places.home;
        let bus = jev_native::open(home.clone(), Options::default(), None)?.unrecorded();
        let (setup, mut problems) = (bus.setup(), chain_problems(&bus)?);
        let mut installs =
            Record::load(home).map_err(|error| problems.push(error.to_string())).unwrap_or_default().installs;
        let examination = Examination {
            places,
            profile: setup.profile,
            last_requests: last_requests(home).unwrap_or_default(),
            cuts: needs_recall(home, None),
            registry: Registry::load(&places.bus)
                .map_err(|fault| problems.push(fault.to_string()))
                .unwrap_or_default(),
            usage: usage_log::read(home)
                .map_err(|error| problems.push(error.to_string()))
                .unwrap_or_default()
                .0,
        };
        for &harness in Harness::value_variants() {
            let has_run = LastRun::load(home, harness.name()).is_some();
            let is_found = harness != Harness::Generic && places.is_present(harness)?;
            if (has_run || is_found || targets.contains(&harness))
                && installs.iter().all(|install| install.harness != harness)
            {
                installs.push(Install::blank(harness, places.root(harness)?, PathBuf::new()));
            }
        }
        installs.retain(|install| places.is_meant(targets, install.harness, &install.root));
        installs.sort_by_key(|install| install.harness);
        let describe = |name: &str, sha256: &str| StageStats { name: name.into(), sha256: sha256.into() };
        Ok(Report {
            version: env!("CARGO_PKG_VERSION"),
            home: home.path().into(),
            enabled: setup.config.enabled,
            profile: setup.config.profile.name(),
            stages: setup
                .chain
                .iter()
                .map(|link| describe(link.stage.name(), link.stage.component.sha256()))
                .collect(),
            problems,
            proxy: LastRun::load(home, "proxy"),
            harnesses: installs.iter().map(|install| examination.finding(install)).collect(),
        })
    }

    pub fn problem_count(&self) -> usize {
        self.problems.len() + self.harnesses.iter().map(|found| found.problems.len()).sum::<usize>()
    }
}

impl Finding {
    fn add_problem(&mut self, problem: impl Into<String>) {
        let problem = problem.into();
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}

impl Examination<'_> {
    fn finding(&self, install: &Install) -> Finding {
        let (name, home) = (install.harness.name(), &self.places.home);
        let mut found = Finding {
            harness: install.harness,
            root: install.root.clone(),
            installed: install.items.iter().map(|item| item.part).collect(),
            proxy: None,
            recall: None,
            last_request: None,
            nothing_saved: None,
            plugin: LastRun::load(home, name),
            hooks: LastRun::load(home, &hooks_of(name)),
            problems: Vec::new(),
        };
        self.check_items(install, &mut found);
        self.check_requests(install, &mut found);
        if let Some(proxied) = install.harness.proxied()
            && let Err(error) = self.check_route(proxied, install, &mut found)
        {
            found.add_problem(format!("{error:#}"));
        }
        if install.carries() {
            found.problems.extend(carrier_claims::rival(&self.registry, name));
        } else if install.harness.takes_plugin() && found.plugin.is_none() {
            found
                .add_problem(format!("it has no plugin; `jev-wasm install --target {name} --apply` adds it"));
        }
        found
    }

    fn check_items(&self, install: &Install, found: &mut Finding) {
        for item in &install.items {
            let (path, part) = (self.places.show(&item.path), item.part.title());
            match is_in_place(item) {
                Ok(true) => {}
                Ok(false) => found.add_problem(format!("{path} lacks our {part}; {REPAIR}")),
                Err(error) => found.add_problem(format!("{error:#}")),
            }
        }
        if !install.items.is_empty() && !install.program.is_file() {
            found.add_problem(format!(
                "its entries start {}, which is gone; {REPAIR}",
                install.program.display()
            ));
        }
    }
}
