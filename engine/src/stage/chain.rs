//! Which stages run, in what order and with what settings.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::base::words::tame;
use crate::config::{Config, Profile, Settings};
use crate::contract::Manifest;
use crate::provider::models;
use crate::stage::runtime::{Call, Component, Runtime};

/// Generous, because it runs once, and a stage in an interpreted language starts slowly.
const DESCRIBE_DEADLINE_MS: u64 = 2000;

/// What a program or a command line chose. It outranks `config.toml`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    pub profile: Option<Profile>,
    /// Names or paths. None means the profile's chain and every installed stage. Redacting ones always run.
    pub stages: Option<Vec<String>>,
    pub settings: Settings,
    pub models: Vec<models::Entry>,
    /// For what-if runs: a stage to leave out, and running although the user switched off.
    #[serde(skip)]
    pub without: Option<String>,
    #[serde(skip)]
    pub ignore_switch: bool,
    /// The model has the recall tool, though the request does not list it.
    #[serde(skip)]
    pub assume_recall: bool,
    /// A stage to run besides the others.
    #[serde(skip)]
    pub also: Option<&'static str>,
}

pub struct Stage {
    pub component: Arc<dyn Component>,
    pub manifest: Manifest,
}

impl Stage {
    pub fn load(runtime: &dyn Runtime, spec: &str) -> Result<Stage, Error> {
        Stage::describe(runtime.load(spec), spec)
    }

    /// Asks what a runtime made of `spec` for its manifest.
    pub fn describe(loaded: Result<Arc<dyn Component>, String>, spec: &str) -> Result<Stage, Error> {
        let refuse = |problem| Error::Stage { spec: spec.into(), problem };
        let component = loaded.map_err(refuse)?;
        let call = Call { deadline_ms: DESCRIBE_DEADLINE_MS, ..Call::default() };
        let manifest =
            component.instantiate(call.clone()).and_then(|mut instance| instance.describe(call)).map_err(
                |failure| refuse(format!("it could not describe itself: {failure}; fix and rebuild it")),
            )?;
        let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if !(1..=64).contains(&manifest.name.len()) || !manifest.name.bytes().all(is_plain) {
            return Err(refuse("its manifest has a bad name; use 1 to 64 of a-z, 0-9 and -".into()));
        }
        Ok(Stage { component, manifest })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// Why the two cannot be in one chain.
    pub fn conflict(&self, other: &Stage) -> Option<String> {
        let (ours, theirs) = (&self.manifest, &other.manifest);
        if ours.name == theirs.name {
            return Some(format!("the chain already has a stage named {}; leave one out", ours.name));
        }
        let overlaps =
            ours.claims.iter().any(|&claim| theirs.claims.iter().any(|other| other.overlaps(claim)));
        (overlaps && !(ours.shares && theirs.shares)).then(|| {
            format!("its claims overlap those of {}; leave one out, or declare `shares` in both", theirs.name)
        })
    }
}

pub struct Link {
    pub stage: Arc<Stage>,
    /// A JSON object.
    pub settings: String,
}

#[derive(Default)]
pub struct Setup {
    pub config: Config,
    pub profile: Profile,
    /// In running order.
    pub chain: Vec<Link>,
    /// What was asked for and could not be had. The rest still runs.
    pub problems: Vec<Error>,
    /// What may be a mistake, and stops nothing. A stage can also be given by its path, in another run.
    pub warnings: Vec<String>,
}

impl Setup {
    /// The installed `redactors` join every chain, so that naming stages cannot let a secret through.
    pub fn new(
        mut config: Config,
        options: &Options,
        redactors: &[&str],
        mut load: impl FnMut(&str) -> Result<Arc<Stage>, Error>,
    ) -> Setup {
        config.models.splice(..0, options.models.clone());
        config.enabled |= options.ignore_switch;
        let profile = options.profile.unwrap_or(config.profile);
        let mut setup = Setup { config, profile, ..Setup::default() };
        let specs = options
            .stages
            .clone()
            .unwrap_or_else(|| profile.stages().iter().map(|&name| name.into()).collect());
        let layers = [&profile.settings(), &setup.config.stages, &options.settings];
        let named = specs.iter().map(String::as_str).chain(options.also).map(|spec| (spec, true));
        let unnamed = redactors.iter().copied().filter(|&name| specs.iter().all(|spec| spec != name));
        for (spec, was_named) in named.chain(unnamed.map(|name| (name, false))) {
            // A path may have given another build of it.
            let stands_in = |link: &Link| link.stage.name() == spec && link.stage.manifest.redacts;
            if !was_named && setup.chain.iter().any(stands_in) {
                continue;
            }
            let link = load(spec).and_then(|stage| {
                if let Some(problem) = setup.chain.iter().find_map(|link| stage.conflict(&link.stage)) {
                    return Err(Error::Stage { spec: spec.into(), problem });
                }
                let settings =
                    layers.iter().filter_map(|layer| layer.get(stage.name())).flat_map(Clone::clone);
                Ok(Link { settings: Value::Object(settings.collect()).to_string(), stage })
            });
            match link {
                Ok(link) => setup.chain.push(link),
                Err(problem) => setup.problems.push(problem),
            }
        }
        setup.chain.retain(|link| Some(link.stage.name()) != options.without.as_deref());
        setup.chain.sort_by_key(|link| {
            let manifest = &link.stage.manifest;
            (!manifest.redacts, manifest.priority, manifest.name.clone())
        });
        setup
    }

    pub fn warn_of_unknown_tables<'a>(&mut self, installed: impl Iterator<Item = &'a str>) {
        let mut known: BTreeSet<&str> = self.chain.iter().map(|link| link.stage.name()).collect();
        installed.for_each(|name| _ = known.insert(name));
        known.extend(jev_rules::BUILT_IN);
        let names = Vec::from_iter(known.iter().copied()).join(", ");
        let warn = |name| {
            format!(
                "jev-wasm: [stages.{name:.64}] in config.toml names no stage, and has no effect; use one of {names}"
            )
        };
        self.warnings = self
            .config
            .stages
            .keys()
            .filter(|name| !known.contains(name.as_str()))
            .map(|name| tame(&warn(name)))
            .collect();
    }
}
