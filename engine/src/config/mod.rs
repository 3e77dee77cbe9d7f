//! The user's `config.toml`, and the profiles that it chooses from.

pub mod memory;
pub mod prices;
pub mod quota;

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::{Map, Value};
use toml_edit::DocumentMut;

use crate::config::memory::MemorySettings;
use crate::provider::models;
use crate::store::Store;
use crate::{Error, evaluator};

pub const FILE: &str = "config.toml";
const VERSION: u32 = 1;

/// Settings by stage name.
pub type Settings = BTreeMap<String, Map<String, Value>>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Profile {
    #[default]
    Lossless,
    Balanced,
    Lean,
}

impl Profile {
    pub const ALL: [Profile; 3] = [Profile::Lossless, Profile::Balanced, Profile::Lean];

    pub fn name(self) -> &'static str {
        match self {
            Profile::Lossless => "lossless",
            Profile::Balanced => "balanced",
            Profile::Lean => "lean",
        }
    }

    pub fn stages(self) -> &'static [&'static str] {
        match self {
            Profile::Lossless => &["tidy", "dedup", "view"],
            Profile::Balanced | Profile::Lean => &["tidy", "dedup", "trim", "view"],
        }
    }

    pub fn settings(self) -> Settings {
        let lean = ("trim".into(), Map::from_iter([("level".into(), "lean".into())]));
        let thin = ("tidy".into(), Map::from_iter([("thin_numbers".into(), true.into())]));
        (self != Profile::Lossless)
            .then_some(thin)
            .into_iter()
            .chain((self == Profile::Lean).then_some(lean))
            .collect()
    }

    pub fn may_lose_text(self) -> bool {
        self != Profile::Lossless
    }

    /// The profile that saves more.
    pub fn next(self) -> Option<Profile> {
        Profile::ALL.get(self as usize + 1).copied()
    }
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Profile, Error> {
        let found = Profile::ALL.into_iter().find(|profile| profile.name().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            Error::Config(format!("unknown profile {name:.40?}; use lossless, balanced or lean"))
        })
    }
}

impl TryFrom<String> for Profile {
    type Error = Error;

    fn try_from(name: String) -> Result<Profile, Error> {
        name.parse()
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub(crate) version: u32,
    /// Off, no new edit is made. What was sent shortened is still sent so.
    pub enabled: bool,
    pub profile: Profile,
    pub deadline_ms: u64,
    /// A rewrite must repay itself within this share of the requests so far, and within this many.
    pub payback_share: f64,
    pub payback_requests: u32,
    /// Where a model binds its thinking, a batch may go at a new prompt and leave the later thinking out.
    pub drop_thinking: bool,
    pub keep_warm: bool,
    pub memory: MemorySettings,
    /// MiB, for ledgers, saved outputs and approvals together.
    pub storage_mb: u64,
    pub stages: Settings,
    pub models: Vec<models::Entry>,
    pub prices: Vec<prices::OwnPrices>,
    /// The share of new conversations that goes unpruned, for comparison.
    pub holdout: f64,
    pub evaluator: evaluator::Choice,
    /// Pi asks whether to prune, compact or pause before it compacts on its own.
    pub chooser: bool,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            version: VERSION,
            enabled: true,
            profile: Profile::default(),
            deadline_ms: 1000,
            payback_share: 0.4,
            payback_requests: 60,
            drop_thinking: true,
            keep_warm: true,
            memory: MemorySettings::default(),
            storage_mb: 1024,
            stages: Settings::new(),
            models: Vec::new(),
            prices: Vec::new(),
            holdout: 0.0,
            evaluator: evaluator::Choice::default(),
            chooser: false,
        }
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::Config(format!("{FILE} in the jev-wasm home: {problem}"))
}

fn text_of(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|_| invalid("it is not UTF-8; save it as UTF-8"))
}

impl Config {
    pub fn parse(bytes: &[u8]) -> Result<Config, Error> {
        let text = text_of(bytes)?;
        // First, because a newer file may well have keys that this version does not know.
        let version =
            text.parse::<DocumentMut>().ok().and_then(|document| document.get("version")?.as_integer());
        if let Some(version) = version.filter(|&version| version > i64::from(VERSION)) {
            return Err(invalid(format!("it has version {version}; upgrade jev-wasm to read it")));
        }
        let config: Config = toml_edit::de::from_str(text).map_err(|error| {
            let before = &bytes[..error.span().map_or(0, |span| span.start)];
            let line = before.split(|&byte| byte == b'\n').count();
            invalid(format!("line {line}: {}; correct that line", error.message().trim().replace('\n', ", ")))
        })?;
        if !(0.0..=1.0).contains(&config.holdout) {
            return Err(invalid(
                "holdout is a share of conversations; give a number from 0 to 1, such as 0.2",
            ));
        }
        if config.storage_mb == 0 {
            return Err(invalid("storage_mb is 0, which would keep no ledger; give 1 or more"));
        }
        let mut prices =
            config.models.iter().flat_map(|entry| [entry.cache_read, entry.cache_write]).flatten();
        if let Some(price) = prices.find(|price| !models::PRICES.contains(price)) {
            return Err(invalid(format!(
                "{price} is no cache price; give a multiple of the input price, such as 0.1"
            )));
        }
        Ok(config)
    }

    /// Sets top-level keys in the stored file, and keeps its comments and layout.
    pub fn store(store: &dyn Store, changes: &[(&str, toml_edit::Value)]) -> Result<(), Error> {
        let bytes = store.read(FILE, 0)?;
        Config::parse(&bytes)?;
        let mut document: DocumentMut = text_of(&bytes)?.parse().map_err(invalid)?;
        document.entry("version").or_insert(toml_edit::value(i64::from(VERSION)));
        for (key, value) in changes {
            let mut value = value.clone();
            if let Some(old) = document.get(key).and_then(toml_edit::Item::as_value) {
                *value.decor_mut() = old.decor().clone();
            }
            document[key] = value.into();
        }
        store.replace(FILE, document.to_string().as_bytes())
    }
}
