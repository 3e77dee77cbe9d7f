//! What each harness should have.

mod memory;
mod plugins;
mod proxy;
mod skill;

use std::path::{Path, PathBuf};

use anyhow::Result;
use jev_engine::base::canonical::sha256;
use jev_native::Home;
use serde_json::{Value, json};

use crate::NAME;
use crate::document::keys;
use crate::harness::{Harness, Places};
use crate::packages::{Files, Packages};
use crate::plugin_command::PluginCommand;
use crate::record::{Install, Item, Part, Shape};
use crate::service::Routes;

pub struct Choices {
    pub program: PathBuf,
    pub packages: Packages,
    pub workspace: Option<PathBuf>,
    /// None leaves each harness as it is.
    pub memory: Option<bool>,
    /// Whether the chain may cut text, so that the model needs recall.
    pub cuts: bool,
    /// Of the installed proxy.
    pub port: u16,
    /// Its routes so far.
    pub routes: Routes,
}

pub struct WantedItem {
    pub item: Item,
    pub means: Means,
}

/// What it takes to put an item in place, besides what the install record keeps.
pub enum Means {
    Files(Files),
    Value(Value),
    Command(PluginCommand),
    /// It stays as it is.
    None,
}

#[derive(Default)]
pub struct Wanted {
    pub items: Vec<WantedItem>,
    pub routes: Routes,
    pub notes: Vec<String>,
}

struct Builder<'a> {
    harness: Harness,
    root: &'a Path,
    places: &'a Places,
    choices: &'a Choices,
    old: Option<&'a Install>,
    has_memory: bool,
    wanted: Wanted,
}

/// A harness may start us with few of the user's variables, so the command line says it all.
fn command_words(program: &Path, verb: &[&str], home: &Home) -> Vec<String> {
    let (program, home) = (program.to_string_lossy(), home.path().to_string_lossy());
    [&[&*program], verb, &["--home", &home]].concat().into_iter().map(String::from).collect()
}

/// They start the MCP server that has only `jev_recall`.
pub fn recall_words(program: &Path, home: &Home) -> Vec<String> {
    command_words(program, &["mcp", "--recall-only"], home)
}

fn shell(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

impl Wanted {
    pub fn of(
        harness: Harness,
        root: &Path,
        places: &Places,
        choices: &Choices,
        old: Option<&Install>,
    ) -> Result<Wanted> {
        let has_memory = choices.memory.unwrap_or(old.is_some_and(Install::has_memory));
        let mut builder =
            Builder { harness, root, places, choices, old, has_memory, wanted: Wanted::default() };
        builder.plugin()?;
        if has_memory {
            builder.memory()?;
        }
        // Last, because Codex trusts a hook by its position.
        if let Some(proxied) = harness.proxied() {
            builder.proxy(proxied)?;
        }
        if !has_memory && !harness.can_save() {
            builder.note("Its requests cannot be shortened. With --memory it gets memory.");
        }
        Ok(builder.wanted)
    }
}

impl Builder<'_> {
    fn words(&self, verb: &[&str]) -> Vec<String> {
        command_words(&self.choices.program, verb, &self.places.home)
    }

    fn note(&mut self, text: impl Into<String>) {
        self.wanted.notes.push(text.into());
    }

    fn old_items(&self) -> impl Iterator<Item = &Item> {
        self.old.into_iter().flat_map(|old| &old.items)
    }

    fn has(&self, part: Part) -> bool {
        self.wanted.items.iter().any(|wanted| wanted.item.part == part)
    }

    fn add(&mut self, part: Part, path: &Path, shape: Shape, means: Means) {
        self.wanted.items.push(WantedItem { item: Item { part, path: path.into(), shape }, means });
    }

    fn entry(&mut self, part: Part, path: &Path, table: &[&str], value: Value) {
        let shape = Shape::Entry { keys: keys(&[table, &[NAME]].concat()), value: value.clone() };
        self.add(part, path, shape, Means::Value(value));
    }

    fn element(&mut self, part: Part, path: &Path, list: &[&str], mark: impl Into<String>, means: Means) {
        self.add(part, path, Shape::Element { keys: keys(list), mark: mark.into() }, means);
    }

    /// In the shape that Claude Code, Codex and Gemini CLI share. Returns the hook.
    fn hook_group(&mut self, part: Part, path: &Path, event: &str, command: String, timeout: u32) -> Value {
        let hook = json!({"type": "command", "command": command, "timeout": timeout});
        self.element(part, path, &["hooks", event], command, Means::Value(json!({"hooks": [hook]})));
        hook
    }

    fn files(&mut self, part: Part, folder: &Path, files: Files) {
        let hashes = files.iter().map(|(name, bytes)| (name.clone(), sha256(bytes))).collect();
        self.add(part, folder, Shape::Files { hashes }, Means::Files(files));
    }
}
