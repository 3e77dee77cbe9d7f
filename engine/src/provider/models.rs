//! What a model's prompt cache costs, and whether its thinking is bound to what was sent.

use std::sync::LazyLock;

use serde::Deserialize;

pub const PRICES: std::ops::RangeInclusive<f64> = 0.0..=100.0;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub names: Vec<String>,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub binds_thinking: Option<bool>,
    /// In the table, for a request that does not say. The user's outranks the request too.
    pub cache_seconds: Option<u32>,
}

#[derive(Deserialize)]
struct Table {
    models: Vec<Entry>,
}

static BUILT_IN: LazyLock<Table> =
    LazyLock::new(|| toml_edit::de::from_str(include_str!("models.toml")).expect("the model table is valid"));

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Model {
    /// Both as multiples of the input price.
    pub cache_read: f64,
    pub cache_write: f64,
    /// None for a model that no table knows.
    pub binds_thinking: Option<bool>,
    pub is_claude: bool,
    /// Of its cache: as the user says, and as the provider has it by default.
    pub fixed_lifetime_ms: Option<u64>,
    pub usual_lifetime_ms: Option<u64>,
}

impl Model {
    /// What `overrides` leave out comes from the built-in table.
    pub fn named(name: &str, overrides: &[Entry]) -> Model {
        let name = normalise(name);
        let names_it = |entry: &&Entry| entry.names.iter().any(|pattern| matches(&normalise(pattern), &name));
        let found = || overrides.iter().filter(names_it).chain(BUILT_IN.models.iter().find(names_it));
        let lifetime_ms = |entry: &Entry| entry.cache_seconds.map(|seconds| u64::from(seconds) * 1000);
        Model {
            is_claude: name.contains("claude"),
            fixed_lifetime_ms: overrides.iter().filter(names_it).find_map(lifetime_ms),
            usual_lifetime_ms: found().find_map(lifetime_ms),
            cache_read: found().find_map(|entry| entry.cache_read).unwrap_or(0.1),
            cache_write: found().find_map(|entry| entry.cache_write).unwrap_or(1.25),
            binds_thinking: found().find_map(|entry| entry.binds_thinking),
        }
    }
}

fn normalise(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "-")
}

/// Providers add prefixes and dates to a name. Without `*`, a further version number is another model.
fn matches(pattern: &str, name: &str) -> bool {
    if let Some(prefix) = pattern.strip_suffix('*') {
        return name.contains(prefix);
    }
    name.split_once(pattern).is_some_and(|(_, rest)| {
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        digits(rest) == 0 && !matches!(rest.strip_prefix('-').map(digits), Some(1 | 2))
    })
}
