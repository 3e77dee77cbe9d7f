//! What the v1 registry may hold, and how a package joins and leaves it.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Fault, require};
use crate::base::canonical::canonical;
use crate::base::json::{Fields, Json};

const SCHEMA: &str = "jev-bus.v1";
const SIZE_LIMIT: usize = 256_000;
pub const HOSTS: [&str; 3] = ["pi", "opencode", "hermes"];
const CLAIMS: [&str; 6] = [
    "tool-result:read",
    "tool-result:*",
    "assistant-prose",
    "system-append",
    "message-remove",
    "message-reorder",
];

/// Values stay as they were written, so that other packages' fields and numbers survive.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Record(BTreeMap<String, Box<RawValue>>);

impl Record {
    fn get(&self, key: &str) -> Json<'_> {
        self.0.get(key).map_or(Json::default(), |value| Json::trusted(value.get()))
    }

    pub fn text(&self, key: &str) -> String {
        self.get(key).string().unwrap_or_default().into()
    }

    fn integer(&self, key: &str) -> Option<i128> {
        self.get(key).raw().parse().ok()
    }

    fn list(&self, key: &str) -> Vec<String> {
        self.get(key).elements().into_iter().map(|value| value.string().unwrap_or_default().into()).collect()
    }

    fn set(&mut self, key: &str, value: &impl Serialize) {
        self.0.insert(key.into(), to_raw_value(value).expect("records always serialise"));
    }

    fn applies_to(&self, host: &str) -> bool {
        let hosts = self.get("hosts");
        let named = hosts.string().map_or_else(|| self.list("hosts"), |one| vec![one.into()]);
        !hosts.is_truthy() || named.iter().any(|name| name == "*" || name == host)
    }
}

#[derive(Debug, Default)]
pub struct Registry {
    top: Record,
    hosts: BTreeMap<String, Record>,
    stages: Vec<Record>,
}

#[derive(Debug, Default)]
pub struct Registration {
    pub package: String,
    pub stages: Vec<Record>,
    /// The slots that it asks for, by host. Each has a `rank`.
    pub carriers: Vec<(String, Record)>,
    pub force: bool,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Report {
    Registered {
        package: String,
        stages: Vec<String>,
        carrier_of: Vec<String>,
        deferred_to: BTreeMap<String, String>,
        took_over: BTreeMap<String, String>,
    },
    Unregistered {
        package: String,
        removed_stages: Vec<String>,
        released: Vec<String>,
    },
}

fn damaged(code: &'static str, problem: impl std::fmt::Display) -> Fault {
    Fault {
        code,
        detail: format!("{problem}; correct or delete v1/registry.json in JEV_BUS_HOME (~/.jev/bus)"),
    }
}

fn read<T: serde::de::DeserializeOwned>(value: Json, code: &'static str) -> Result<T, Fault> {
    serde_json::from_str(value.raw()).map_err(|_| damaged(code, "a field is missing or of the wrong type"))
}

impl Registry {
    pub fn parse(bytes: &[u8]) -> Result<Registry, Fault> {
        if bytes.is_empty() {
            return Ok(Registry::default());
        }
        require(bytes.len() <= SIZE_LIMIT, "too_large", "it is over 256,000 bytes; remove a package")?;
        let text = str::from_utf8(bytes).ok().map(|text| text.trim_start_matches('\u{feff}'));
        let json = text.and_then(|text| Json::parse(text).ok()).filter(|&json| canonical(json).is_ok());
        let top: Record =
            read(json.ok_or_else(|| damaged("invalid_json", "it is not strict JSON"))?, "bad_schema")?;
        if top.text("schema") != SCHEMA {
            return Err(damaged("bad_schema", format_args!("its schema is not {SCHEMA}")));
        }
        let hosts = read(top.get("hosts"), "bad_registry")?;
        read::<Vec<serde::de::IgnoredAny>>(top.get("stages"), "bad_registry")?;
        let mut registry = Registry { hosts, stages: read(top.get("stages"), "bad_stage")?, top };
        registry.check()?;
        Ok(registry)
    }

    pub(super) fn text(mut self) -> Result<String, Fault> {
        self.top.set("schema", &SCHEMA);
        self.top.set("hosts", &self.hosts);
        self.top.set("stages", &self.stages);
        let text = serde_json::to_string(&self.top).expect("records always serialise");
        let text = canonical(Json::trusted(&text)).map_err(|error| damaged("not_encodable", error))?;
        require(text.len() <= SIZE_LIMIT, "too_large", "it would be over 256,000 bytes; remove a package")?;
        Ok(text)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.stages.is_empty()
    }

    /// Also sorts each stage's claims, which is how they are stored.
    fn check(&mut self) -> Result<(), Fault> {
        let mut names = HashSet::new();
        for stage in &mut self.stages {
            let name = stage.text("name");
            let need = |holds: bool, code, what: &str| {
                if holds {
                    Ok(())
                } else {
                    Err(damaged(code, format_args!("the stage {name:.80?} needs {what}")))
                }
            };
            need(
                !name.trim().is_empty() && !stage.text("package").trim().is_empty(),
                "bad_stage",
                "a name and a package",
            )?;
            need(names.insert(name.clone()), "duplicate_stage", "a name of its own")?;
            need(stage.integer("priority").is_some(), "bad_priority", "an integer priority")?;
            let mut claims = stage.list("claims");
            claims.sort();
            need(!claims.is_empty(), "no_claims", "a list of claims")?;
            need(claims.iter().all(|claim| CLAIMS.contains(&&**claim)), "unknown_claim", "known claims")?;
            need(claims.windows(2).all(|pair| pair[0] != pair[1]), "duplicate_claim", "each claim once")?;
            need(
                is_subprocess(&stage.get("transport").fields()),
                "bad_transport",
                "a subprocess-json transport",
            )?;
            stage.set("claims", &claims);
        }
        if !self.hosts.values().all(|host| host.get("carrier").is_string()) {
            return Err(damaged("bad_registry", "a host has no carrier"));
        }
        self.hosts.keys().try_for_each(|host| self.chain(host).map(drop))
    }

    pub fn carrier(&self, host: &str) -> Option<String> {
        self.hosts.get(host).map(|slot| slot.text("carrier"))
    }

    /// The host's stages in running order.
    pub fn chain(&self, host: &str) -> Result<Vec<&Record>, Fault> {
        let mut chain: Vec<&Record> = self.stages.iter().filter(|stage| stage.applies_to(host)).collect();
        let mut owners: BTreeMap<String, &Record> = BTreeMap::new();
        for &stage in &chain {
            for claim in stage.list("claims") {
                // The two tool-result claims overlap, and differ only after the colon.
                let owner = owners.entry(claim.split(':').next().unwrap_or_default().into()).or_insert(stage);
                let (first, second) = (owner.text("name"), stage.text("name"));
                require(
                    owner.text("package") == stage.text("package"),
                    "claim_conflict",
                    format_args!(
                        "{first:.80?} and {second:.80?} both claim {claim} on {host:.20}; unregister one"
                    ),
                )?;
            }
        }
        chain.sort_by_cached_key(|stage| (stage.integer("priority"), stage.text("name")));
        Ok(chain)
    }

    /// Replaces the package's stages, and takes the slots whose holders it outranks. After an error the
    /// registry must be thrown away.
    pub fn register(&mut self, registration: Registration) -> Result<Report, Fault> {
        let Registration { package, stages, carriers, force } = registration;
        let names = stages.iter().map(|stage| stage.text("name")).collect();
        self.remove_stages(|stage| stage.text("package") == package);
        self.stages.extend(stages.into_iter().map(|mut stage| {
            stage.set("package", &package);
            stage
        }));
        let (mut carrier_of, mut deferred_to, mut took_over) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for (host, mut slot) in carriers {
            require(
                HOSTS.contains(&&*host),
                "bad_host",
                format_args!("{host:.20?} is not pi, opencode or hermes"),
            )?;
            require(slot.integer("rank").is_some(), "bad_rank", "a carrier needs an integer rank")?;
            if let Some(holder) = self.hosts.get(&host).filter(|holder| holder.text("carrier") != package) {
                if !force && Some(holder.integer("rank").unwrap_or(0)) >= slot.integer("rank") {
                    deferred_to.insert(host, holder.text("carrier"));
                    continue;
                }
                took_over.insert(host.clone(), holder.text("carrier"));
            }
            slot.set("carrier", &package);
            self.hosts.insert(host.clone(), slot);
            carrier_of.push(host);
        }
        self.check()?;
        // The packages check only hosts that have a carrier, and a conflict then keeps every carrier out.
        HOSTS.iter().try_for_each(|host| self.chain(host).map(drop))?;
        Ok(Report::Registered { package, stages: names, carrier_of, deferred_to, took_over })
    }

    pub fn unregister(&mut self, package: &str) -> Report {
        let removed_stages = self.remove_stages(|stage| stage.text("package") == package);
        let released =
            self.hosts.extract_if(.., |_, slot| slot.text("carrier") == package).map(|(host, _)| host);
        Report::Unregistered { package: package.into(), removed_stages, released: released.collect() }
    }

    pub fn release(&mut self, package: &str, host: &str) {
        self.hosts.retain(|name, slot| name != host || slot.text("carrier") != package);
    }

    pub(super) fn stages(&self) -> &[Record] {
        &self.stages
    }

    pub(super) fn remove_stages(&mut self, goes: impl Fn(&Record) -> bool) -> Vec<String> {
        self.stages.extract_if(.., |stage| goes(stage)).map(|stage| stage.text("name")).collect()
    }
}

fn is_subprocess(transport: &Fields) -> bool {
    let argv = transport.get("argv").elements();
    transport.string("kind") == "subprocess-json"
        && !argv.is_empty()
        && argv.iter().all(|word| word.is_string())
}
