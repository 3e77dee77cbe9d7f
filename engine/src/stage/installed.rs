//! The stages that the user installed. Each is a copy in the home, pinned by its SHA-256.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::base::canonical::sha256;
use crate::config::Profile;
use crate::contract::ENGINE;
use crate::contract::Manifest;
use crate::stage::chain::Stage;
use crate::stage::runtime::{Call, Component, Failure, Instance, Runtime};
use crate::store::{Listed, Store};

pub const FILE: &str = "stages/registry.json";
const FOLDER: &str = "stages";
const VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Installed {
    pub sha256: String,
    /// Unix milliseconds. Adding a stage again changes it, so running carriers load the copy again.
    pub added: u64,
    /// What the user was shown.
    pub manifest: Manifest,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Registry {
    v: u32,
    pub stages: Vec<Installed>,
}

/// Whether the engine's notes or a built-in stage go by this name.
pub fn is_reserved(name: &str) -> bool {
    name == ENGINE || jev_rules::BUILT_IN.contains(&name)
}

impl Installed {
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// Named by content, so that an upgrade never leaves the registry pointing at other bytes.
    pub fn file(&self) -> String {
        format!("{FOLDER}/{}.wasm", self.sha256)
    }

    /// The copy, if it still is what was added.
    pub fn read(&self, home: &dyn Store) -> Result<Vec<u8>, Error> {
        let wasm = home.read(&self.file(), 0)?;
        let state = match () {
            () if wasm.is_empty() => "is missing",
            () if sha256(&wasm) != self.sha256 => "has changed since it was added",
            () => return Ok(wasm),
        };
        let name = self.name();
        let problem = format!(
            "its installed file {state}; `jev-wasm stage add` it again, or `jev-wasm stage remove {name}`"
        );
        Err(Error::Stage { spec: name.into(), problem })
    }

    pub(crate) fn load(&self, runtime: &dyn Runtime, home: &dyn Store) -> Result<Stage, Error> {
        let component = runtime.compile(&self.read(home)?);
        let component = component.map_err(|problem| Error::Stage { spec: self.name().into(), problem })?;
        Ok(Stage { component, manifest: self.manifest.clone() })
    }

    /// Fails in every request. A redacting stage that is merely left out would let secrets through.
    pub(crate) fn stand_in(&self) -> Stage {
        Stage { component: Arc::new(Refused(self.sha256.clone())), manifest: self.manifest.clone() }
    }
}

struct Refused(String);

impl Component for Refused {
    fn sha256(&self) -> &str {
        &self.0
    }

    fn instantiate(&self, _: Call) -> Result<Box<dyn Instance>, Failure> {
        Err(Failure::Declined("it could not be loaded".into()))
    }
}

impl Registry {
    pub fn parse(bytes: &[u8]) -> Result<Registry, Error> {
        if bytes.is_empty() {
            return Ok(Registry::default());
        }
        let is_hash = |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_sound = |stored: &Registry| {
            stored.v == VERSION && stored.stages.iter().all(|stage| is_hash(&stage.sha256))
        };
        serde_json::from_slice(bytes).ok().filter(is_sound).ok_or_else(|| {
            Error::Config(format!(
                "{FILE} in the jev-wasm home is damaged or from a newer version, so only redacting stages \
                 run; upgrade jev-wasm, or delete the file and add the stages again"
            ))
        })
    }

    pub fn load(home: &dyn Store) -> Result<Registry, Error> {
        Registry::parse(&home.read(FILE, 0)?)
    }

    /// The redacting stages among the copies. Losing the registry must not let secrets through.
    pub(crate) fn salvage(runtime: &dyn Runtime, home: &dyn Store) -> Vec<Installed> {
        let describe = |file: Listed| {
            let wasm = home.read(&format!("{FOLDER}/{}", file.name), 0).ok()?;
            let hash = file.name.strip_suffix(".wasm").filter(|&hash| hash == sha256(&wasm))?;
            let manifest = Stage::describe(runtime.compile(&wasm), hash).ok()?.manifest;
            manifest.redacts.then(|| Installed { sha256: hash.into(), added: file.modified, manifest })
        };
        home.list(FOLDER).into_iter().flatten().filter_map(describe).collect()
    }

    /// Whether any stage may be installed, which can be told without a wasm runtime.
    pub fn is_used(home: &dyn Store) -> Result<bool, Error> {
        Ok(!Registry::load(home)?.stages.is_empty()
            || home.list(FOLDER)?.iter().any(|file| file.name.ends_with(".wasm")))
    }

    pub fn find(&self, name: &str) -> Option<&Installed> {
        self.stages.iter().find(|stage| stage.name() == name)
    }

    /// Why the stage could not join every profile's chain. An installed one of its name would make way.
    pub fn conflict(&self, runtime: &dyn Runtime, stage: &Stage) -> Result<Option<String>, Error> {
        if is_reserved(stage.name()) {
            return Ok(Some(format!("the name {} is jev-wasm's own; rename the stage", stage.name())));
        }
        let mut others: Vec<Stage> =
            Profile::Lean.stages().iter().map(|name| Stage::load(runtime, name)).collect::<Result<_, _>>()?;
        others
            .extend(self.stages.iter().filter(|other| other.name() != stage.name()).map(Installed::stand_in));
        Ok(others.iter().find_map(|other| stage.conflict(other)))
    }

    /// Installs `stage`, which was compiled from `wasm`, and returns the one that it replaces.
    pub fn add(
        mut self,
        home: &dyn Store,
        stage: &Stage,
        wasm: &[u8],
        now: u64,
    ) -> Result<Option<Installed>, Error> {
        let added = Installed { sha256: sha256(wasm), added: now, manifest: stage.manifest.clone() };
        home.replace(&added.file(), wasm)?;
        let replaced = self.take(stage.name());
        self.stages.push(added);
        self.save(home, replaced)
    }

    /// None if no such stage is installed. What it has already changed stays changed, by the ledger.
    pub fn remove(mut self, home: &dyn Store, name: &str) -> Result<Option<Installed>, Error> {
        self.take(name).map_or(Ok(None), |removed| self.save(home, Some(removed)))
    }

    fn take(&mut self, name: &str) -> Option<Installed> {
        self.stages.extract_if(.., |stage| stage.name() == name).last()
    }

    fn save(mut self, home: &dyn Store, gone: Option<Installed>) -> Result<Option<Installed>, Error> {
        self.v = VERSION;
        home.replace(FILE, &serde_json::to_vec_pretty(&self).expect("a registry always serialises"))?;
        // With the copy that is no longer needed goes whatever a killed writer left.
        for name in home.list(FOLDER)?.into_iter().map(|file| format!("{FOLDER}/{}", file.name)) {
            let is_copy = name.ends_with(".wasm") || name.contains("/.tmp");
            if is_copy && self.stages.iter().all(|kept| kept.file() != name) {
                home.remove(&name)?;
            }
        }
        Ok(gone)
    }
}
