//! What `install` has put where. docs/install.md gives the format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use jev_engine::store::Store;
use jev_native::Home;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::Keys;
use super::harness::Harness;
use super::service::Routes;

pub const FILE: &str = "install/receipt.json";
/// Version 1 lacked the proxy's parts, and reads as it is.
const VERSION: u32 = 2;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    pub installs: Vec<Install>,
    /// Those that did not exist before. They go once they are empty.
    pub folders: BTreeSet<PathBuf>,
}

/// One harness at one root.
#[derive(Clone, Serialize, Deserialize)]
pub struct Install {
    pub harness: Harness,
    pub root: PathBuf,
    /// The `jev-wasm` command that the entries start.
    pub program: PathBuf,
    pub items: Vec<Item>,
    pub configs: BTreeMap<PathBuf, Config>,
    #[serde(default, skip_serializing_if = "Routes::is_empty")]
    pub routes: Routes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Plugin,
    BaseUrl,
    /// The hooks that start the installed proxy.
    StartHook,
    HookTrust,
    SignIn,
    /// The MCP server that has only `jev_recall`.
    Recall,
    Permission,
    /// This one and those below are memory.
    Mcp,
    Hooks,
    Skill,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub part: Part,
    pub path: PathBuf,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Shape {
    /// Files of ours in a folder, by name, with their SHA-256.
    Files { hashes: BTreeMap<String, String> },
    /// A named table in a configuration file.
    Entry { keys: Keys, value: Value },
    /// The element of a list that has a string ending in `mark`.
    Element { keys: Keys, mark: String },
    /// One value in a configuration file, with the user's own that it stands in for.
    Setting { keys: Keys, value: Value, replaced: Option<Value> },
}

/// A configuration file that we share with the user.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Config {
    pub is_new: bool,
    /// The tables and lists that were made to hold our entries.
    pub made: BTreeSet<Keys>,
    /// The backup from before our first change, while nobody else has changed the file.
    pub original: Option<String>,
    /// The SHA-256 of the file as we left it.
    pub written: String,
}

impl Part {
    pub fn title(self) -> &'static str {
        match self {
            Part::Plugin => "plugin",
            Part::BaseUrl => "base URL",
            Part::StartHook => "start hook",
            Part::HookTrust => "trust in it",
            Part::SignIn => "sign-in kind",
            Part::Recall => "recall tool",
            Part::Permission => "permission",
            Part::Mcp => "MCP server",
            Part::Hooks => "hooks",
            Part::Skill => "skill",
        }
    }
}

impl Install {
    pub fn blank(harness: Harness, root: PathBuf, program: PathBuf) -> Install {
        Install { harness, root, program, items: Vec::new(), configs: BTreeMap::new(), routes: Routes::new() }
    }

    pub fn has(&self, part: Part) -> bool {
        self.items.iter().any(|item| item.part == part)
    }

    pub fn has_memory(&self) -> bool {
        self.items.iter().any(|item| item.part >= Part::Mcp)
    }

    pub fn carries(&self) -> bool {
        self.harness.takes_plugin() && self.has(Part::Plugin)
    }
}

impl Item {
    pub fn has_place_of(&self, other: &Item) -> bool {
        self.path == other.path
            && match (&self.shape, &other.shape) {
                (Shape::Files { .. }, Shape::Files { .. }) => true,
                (Shape::Entry { keys, .. }, Shape::Entry { keys: others, .. })
                | (Shape::Setting { keys, .. }, Shape::Setting { keys: others, .. }) => keys == others,
                (Shape::Element { keys, mark }, Shape::Element { keys: others, mark: other }) => {
                    (keys, mark) == (others, other)
                }
                _ => false,
            }
    }
}

impl Record {
    pub fn load(home: &Home) -> Result<Record> {
        let bytes = home.read(FILE, 0)?;
        if bytes.is_empty() {
            return Ok(Record::default());
        }
        serde_json::from_slice(&bytes).ok().filter(|stored: &Record| (1..=VERSION).contains(&stored.v)).with_context(|| {
            format!(
                "{FILE} in the jev-wasm home is damaged or from a newer version; upgrade jev-wasm, or delete \
                 the file and run `jev-wasm install --apply`, which finds its entries again"
            )
        })
    }

    /// None once nothing is installed.
    pub fn content(&mut self) -> Result<Option<Vec<u8>>> {
        self.v = VERSION;
        self.installs.sort_by(|a, b| (a.harness, &a.root).cmp(&(b.harness, &b.root)));
        Ok((!self.installs.is_empty()).then(|| serde_json::to_vec_pretty(self)).transpose()?)
    }
}
