//! `install` and `uninstall`, from the choice of harnesses to the start or stop of the proxy.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::ValueEnum;
use jev_engine::compat::bus_v1;
use jev_engine::config::{self, Config, Profile};
use jev_engine::stage::recall_need::needs_recall;
use jev_engine::store::Store;
use serde::Serialize;

use crate::compat::carrier_claims::CarrierClaims;
use crate::harness::{Harness, Places};
use crate::packages::Packages;
use crate::plan::{Plan, Section};
use crate::record::{Install, Part};
use crate::service::{self, Service};
use crate::wanted::{Choices, Wanted};

const LOCK: &str = "install/lock";
const OPEN_CONVERSATIONS: &str = "Close the harnesses that are open, since they may still use what is taken out. \
    Start anew any conversation whose model binds its thinking to the prefix, as the newest Claude models do: \
    without jev-wasm its old results go out in full again, and the provider refuses that.";
const RECALL_GOES: &str = "A conversation in which text was cut can no longer recall it. Start those anew.";

/// What both commands are told.
pub struct Scope<'a> {
    pub places: &'a Places,
    /// None are named by default.
    pub targets: &'a [Harness],
    pub applies: bool,
    /// Whether the jev-bus v1 registry is kept in step.
    pub uses_bus: bool,
}

pub struct Installation {
    /// Every harness, even one that was not found.
    pub all: bool,
    pub program: PathBuf,
    pub packages: Packages,
    pub workspace: Option<PathBuf>,
    /// None leaves each harness as it is.
    pub memory: Option<bool>,
    pub profile: Option<Profile>,
    pub port: Option<u16>,
    pub starts_proxy: bool,
    pub force_carrier: bool,
}

#[derive(Serialize)]
pub struct Outcome {
    pub applied: bool,
    pub harnesses: Vec<Section>,
    /// About all of them.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub changes_profile: bool,
}

fn memory_notice(config: &Config, places: &Places) -> String {
    let kept = match config.memory.keep_days {
        0 => "until you forget them".into(),
        days => format!("for {days} days"),
    };
    format!(
        "Memory's hooks store your prompts, tool results and the model's replies in {}, {kept}, with known kinds \
         of credential masked. Memory makes requests larger: its tools and skill are in every request, and a prompt \
         can get up to {} characters of evidence. That can cost more than pruning saves. `jev-wasm install \
         --no-memory --apply` takes it out.",
        places.show(&places.home.path().join("memory")),
        config.memory.evidence_chars
    )
}

impl Scope<'_> {
    fn includes(&self, install: &Install) -> bool {
        self.places.is_meant(self.targets, install.harness, &install.root)
    }

    fn lock(&self) -> Result<Option<File>> {
        Ok(self.applies.then(|| self.places.home.hold(LOCK)).transpose()?)
    }

    /// `generic` has only memory to offer.
    fn roots(&self, all: bool, has_generic: bool) -> Result<Vec<(Harness, PathBuf)>> {
        let mut chosen: Vec<(Harness, PathBuf)> = Vec::new();
        for &harness in Harness::value_variants() {
            let is_chosen = match self.targets.is_empty() {
                true => {
                    all || if harness == Harness::Generic {
                        has_generic
                    } else {
                        self.places.is_present(harness)?
                    }
                }
                false => self.targets.contains(&harness),
            };
            let root = self.places.root(harness)?;
            if let Some((other, _)) = chosen.iter().find(|(_, other)| is_chosen && *other == root) {
                bail!("{} and {} cannot both have the root {}", other.name(), harness.name(), root.display());
            }
            chosen.extend(is_chosen.then_some((harness, root)));
        }
        Ok(chosen)
    }

    pub fn install(&self, asked: Installation) -> Result<Outcome> {
        let (places, home, _lock) = (self.places, &self.places.home, self.lock()?);
        let mut plan = Plan::new(places)?;
        let has_generic = asked.memory == Some(true) || plan.will_have(|old| old.harness == Harness::Generic);
        let mut roots = self.roots(asked.all, has_generic)?;
        let config = Config::parse(&home.read(config::FILE, 0)?)?;
        let old_port = plan.service.as_ref().map(|service| service.port);
        let choices = Choices {
            program: asked.program,
            packages: asked.packages,
            workspace: asked.workspace,
            memory: asked.memory,
            cuts: needs_recall(home, asked.profile),
            port: service::choose_port(home, asked.port, old_port)?,
            routes: plan.routes(),
        };
        if old_port != Some(choices.port) {
            // They would be left with the old address.
            let proxied = plan.installed().iter().filter(|old| old.has(Part::BaseUrl));
            let all = BTreeSet::from_iter(proxied.map(|old| (old.harness, old.root.clone())).chain(roots));
            roots = all.into_iter().collect();
        }
        plan.service = Some(Service::new(choices.port, choices.program.clone(), choices.routes.clone()));
        for (harness, root) in roots {
            plan.reach(Install::blank(harness, root.clone(), choices.program.clone()), |old| {
                Wanted::of(harness, &root, places, &choices, old)
            });
        }
        let has_memory = plan.will_have(|install| install.has_memory() && self.includes(install));
        let pings =
            plan.will_have(|install| install.harness == Harness::ClaudeCode && install.has(Part::BaseUrl));
        let mut outcome = self.finish(plan, asked.force_carrier)?;
        outcome.notes.extend((pings && config.keep_warm).then(|| jev_proxy::PINGS_NOTICE.into()));
        outcome.notes.extend(has_memory.then(|| memory_notice(&config, places)));
        if let Some(profile) = asked.profile.filter(|&profile| profile != config.profile) {
            outcome.changes_profile = true;
            outcome.notes.push(format!("The profile becomes {}, for every harness.", profile.name()));
            if self.applies {
                Config::store(home, &[("profile", profile.name().into())])?;
            }
        }
        if let Some(service) =
            Service::load(home).ok().flatten().filter(|_| self.applies && asked.starts_proxy)
        {
            match service.start(home) {
                Ok(status) => outcome.notes.push(format!("The proxy runs on port {}.", status.port)),
                Err(error) => outcome.warnings.push(format!("The proxy did not start: {error:#}.")),
            }
        }
        Ok(outcome)
    }

    pub fn uninstall(&self) -> Result<Outcome> {
        let _lock = self.lock()?;
        let mut plan = Plan::new(self.places)?;
        for old in plan.installed().to_vec().into_iter().filter(|old| self.includes(old)) {
            plan.reach(Install::blank(old.harness, old.root, old.program), |_| Ok(Wanted::default()));
        }
        let mut outcome = self.finish(plan, false)?;
        outcome.warnings = Vec::from_iter((!outcome.harnesses.is_empty()).then(|| OPEN_CONVERSATIONS.into()));
        Ok(outcome)
    }

    fn finish(&self, mut plan: Plan, force_carrier: bool) -> Result<Outcome> {
        let mut claims = CarrierClaims::new(&self.places.bus, force_carrier);
        for at in 0..plan.sections.len() {
            let harness = plan.sections[at].harness;
            if bus_v1::HOSTS.contains(&harness.name()) && self.uses_bus && plan.sections[at].skipped.is_none()
            {
                let will_carry = plan.will_have(|install| install.harness == harness && install.carries());
                claims.plan(&mut plan.sections[at], will_carry)?;
            }
        }
        if self.applies {
            plan.apply(|| claims.apply())?;
            if Service::load(&self.places.home).ok().flatten().is_none() {
                service::stop(&self.places.home)?;
            }
        }
        let warning = match () {
            () if plan.removes(Part::Plugin) || plan.removes(Part::BaseUrl) => Some(OPEN_CONVERSATIONS),
            () => plan.removes(Part::Permission).then_some(RECALL_GOES),
        };
        let warnings = warning.into_iter().map(String::from).collect();
        Ok(Outcome {
            applied: self.applies,
            harnesses: plan.sections,
            notes: Vec::new(),
            warnings,
            changes_profile: false,
        })
    }
}
