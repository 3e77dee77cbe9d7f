//! A harness's settings as it will see them, from its files, its arguments and the environment.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::document::Document;
use crate::harness::Places;

/// The table in which a layer has environment variables.
pub const VARIABLES: &str = "env";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// An administrator's.
    Managed(PathBuf),
    Arguments,
    Project(PathBuf),
    User(PathBuf),
    Shell,
}

impl Source {
    pub fn show(&self, places: &Places) -> String {
        match self {
            Source::Managed(path) | Source::Project(path) | Source::User(path) => places.show(path),
            Source::Arguments => "the arguments".into(),
            Source::Shell => "the environment".into(),
        }
    }
}

/// The strongest comes first.
#[derive(Default)]
pub struct Layers(Vec<(Source, Value)>);

impl Layers {
    pub fn add(&mut self, source: Source, settings: Value) {
        self.0.push((source, settings));
    }

    pub fn add_file(&mut self, source: fn(PathBuf) -> Source, path: &Path) -> Result<()> {
        Document::load(path).map(|document| self.add(source(path.into()), document.into_value()))
    }

    pub fn add_shell(&mut self, places: &Places) {
        let variables = std::env::vars_os().filter(|_| !places.is_foreign).filter_map(|(name, value)| {
            Some((name.into_string().ok()?, Value::String(value.into_string().ok()?)))
        });
        self.add(Source::Shell, json!({ VARIABLES: Map::from_iter(variables) }));
    }

    pub fn of(&self, source: &Source) -> Option<&Value> {
        self.0.iter().find(|(other, _)| other == source).map(|(_, settings)| settings)
    }

    pub fn all<K: AsRef<str>>(&self, keys: &[K]) -> std::vec::IntoIter<(&Source, &Value)> {
        let found = self.0.iter().filter_map(|(source, settings)| {
            let value = keys.iter().try_fold(settings, |table, key| table.get(key.as_ref()))?;
            (!value.is_null()).then_some((source, value))
        });
        Vec::from_iter(found).into_iter()
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        self.all(keys).next().map(|(_, value)| value)
    }

    /// An empty one unsets the setting, and so hides those below it.
    pub fn texts<K: AsRef<str>>(&self, keys: &[K]) -> std::vec::IntoIter<(&Source, &str)> {
        let texts = self.all(keys).map_while(|(source, value)| Some((source, value.as_str()?.trim())));
        Vec::from_iter(texts.take_while(|(_, text)| !text.is_empty())).into_iter()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.texts(&[VARIABLES, name]).next().map(|(_, text)| text)
    }

    pub fn is_on(&self, variable: &str) -> bool {
        self.get(&[VARIABLES, variable]).is_some_and(|value| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
            ["1", "true", "yes", "on"].contains(&text.trim())
        })
    }

    /// Whether any layer has one of `wanted` in that list.
    pub fn lists(&self, keys: &[&str], wanted: &[&str]) -> bool {
        let mut elements = self.all(keys).filter_map(|(_, list)| list.as_array()).flatten();
        elements.any(|element| wanted.iter().any(|wanted| element == wanted))
    }
}

/// The arguments before a `--`.
pub fn options(arguments: &[String]) -> &[String] {
    &arguments[..arguments.iter().position(|word| word == "--").unwrap_or(arguments.len())]
}

pub fn has_flag(arguments: &[String], names: &[&str]) -> bool {
    options(arguments).iter().any(|word| names.contains(&word.split('=').next().unwrap_or(word)))
}

/// Each value that the option has, with the arguments that give it.
pub fn values_of<'a>(arguments: &'a [String], names: &[&str]) -> Vec<(Range<usize>, &'a str)> {
    let words = options(arguments);
    let value = |at: usize, name: &str| match words[at].strip_prefix(name)? {
        "" => Some((at..at + 2, words.get(at + 1)?.as_str())),
        rest if name.starts_with("--") => Some((at..at + 1, rest.strip_prefix('=')?)),
        rest => Some((at..at + 1, rest.trim_start_matches('='))),
    };
    (0..words.len()).filter_map(|at| names.iter().find_map(|name| value(at, name))).collect()
}
