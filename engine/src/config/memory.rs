//! The `[memory]` table of `config.toml`. The hosts act on it: the engine has no database.

use serde::{Deserialize, Serialize};

use crate::config;
use crate::config::Config;
use crate::store::Store;

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemorySettings {
    /// These two are for hooks that the user put into a harness's configuration.
    pub hook_capture: bool,
    pub hook_evidence: bool,
    /// These two are for the Pi, OpenCode and Hermes plugins.
    pub plugin_capture: bool,
    pub plugin_evidence: bool,
    pub evidence_chars: usize,
    /// How long what hooks and plugins captured is kept. With 0 it stays.
    pub keep_days: u32,
    pub skip_tools: Vec<String>,
}

impl MemorySettings {
    /// For the plugins, which a bad `config.toml` leaves opted out. They warn of it elsewhere.
    pub fn or_default(home: &dyn Store) -> MemorySettings {
        let config = home.read(config::FILE, 0).and_then(|bytes| Config::parse(&bytes));
        config.map(|config| config.memory).unwrap_or_default()
    }
}

impl Default for MemorySettings {
    fn default() -> Self {
        MemorySettings {
            hook_capture: true,
            hook_evidence: true,
            plugin_capture: false,
            plugin_evidence: false,
            evidence_chars: 2000,
            keep_days: 30,
            skip_tools: Vec::new(),
        }
    }
}
