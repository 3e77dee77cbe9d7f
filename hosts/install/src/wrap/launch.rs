//! The command that `wrap` is about to run.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::document::Keys;
use crate::proxied::layers::VARIABLES;

#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(String, String)>,
    /// For the user, before the program starts.
    pub notes: Vec<String>,
    folder: Option<TempDir>,
}

impl Launch {
    pub fn new(arguments: &[OsString]) -> Launch {
        Launch { arguments: arguments.into(), ..Launch::default() }
    }

    /// The arguments, for reading.
    pub fn words(&self) -> Vec<String> {
        self.arguments.iter().map(|word| word.to_string_lossy().into()).collect()
    }

    pub fn insert(&mut self, at: usize, words: impl IntoIterator<Item = String>) {
        self.arguments.splice(at..at, words.into_iter().map(OsString::from));
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.into(), value.into()));
    }

    /// Those of the settings that are variables.
    pub fn set_variables(&mut self, settings: &[(Keys, String)]) {
        for (keys, value) in settings.iter().filter(|(keys, _)| keys[0] == VARIABLES) {
            self.set_variable(&keys[1], value);
        }
    }

    /// It is private, and lasts as long as this does.
    pub fn temporary_file(&mut self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let folder = TempDir::with_prefix("jev-wasm-").context("cannot make a temporary folder")?;
        let path = self.folder.insert(folder).path().join(name);
        jev_native::save(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}
