//! The plugins that shorten requests from inside a harness.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::{Builder, Means, WantedItem};
use crate::NAME;
use crate::document::{Document, keys};
use crate::edits::names_us;
use crate::harness::Harness;
use crate::packages::{Files, Packages};
use crate::plugin_command::PluginCommand;
use crate::record::{Install, Part, Shape};

/// In a harness's root.
pub const PLUGIN_FOLDER: &str = "jev/jev-wasm";
/// The npm package's id there. Memory's hooks are another plugin, with our plain name.
const OPENCLAW_ENGINE: &str = "jev-wasm-context";

pub fn openclaw_refuses(config: &Document, id: &str) -> Result<bool> {
    let (allowed, denied) =
        (config.list(&keys(&["plugins", "allow"]))?, config.list(&keys(&["plugins", "deny"]))?);
    Ok(config.get(&keys(&["plugins", "enabled"])) == Some(&json!(false))
        || denied.contains(&json!(id))
        || denied.contains(&json!(NAME))
        || !allowed.is_empty() && !allowed.contains(&json!(id)))
}

/// None if there is no such list.
fn lists_us(document: &Document, at: &[&str]) -> Option<bool> {
    Some(document.get(&keys(at))?.as_array()?.contains(&json!(NAME)))
}

impl Builder<'_> {
    pub fn plugin(&mut self) -> Result<()> {
        match self.harness {
            Harness::Pi => self.npm_plugin(&self.root.join("settings.json"), "packages", &[]),
            Harness::Opencode => {
                let linked = self.root.join("plugins").join(NAME);
                ensure!(
                    !linked.exists(),
                    "{}: the plugin was installed by hand; remove that first",
                    linked.display()
                );
                self.npm_plugin(&self.opencode_config(), "plugin", &["plugins"])
            }
            Harness::Hermes if self.hermes_refuses_us()? => {
                self.note("plugins.disabled names the plugin, and stays as it is.");
                self.keep_plugin();
                Ok(())
            }
            Harness::Hermes => {
                let (folder, config) = (self.root.join("plugins").join(NAME), self.hermes_config());
                self.unpacked_plugin(&folder, &config, &["plugins", "enabled"], NAME, Packages::hermes)
            }
            Harness::Openclaw => self.openclaw_plugin(),
            _ => Ok(()),
        }
    }

    /// Its own install command would copy the package and rewrite the whole config file.
    fn openclaw_plugin(&mut self) -> Result<()> {
        let (path, slot) = (self.openclaw_config()?, keys(&["plugins", "slots", "contextEngine"]));
        let config = Document::load(&path)?;
        let is_taken =
            config.get(&slot).is_some_and(|engine| engine != OPENCLAW_ENGINE && engine != "legacy");
        if is_taken || openclaw_refuses(&config, OPENCLAW_ENGINE)? {
            self.note(match is_taken {
                true => "No plugin: plugins.slots.contextEngine names another engine, and stays as it is.".into(),
                false => format!("No plugin: plugins.enabled, allow or deny keeps {OPENCLAW_ENGINE} out, and stays as it is."),
            });
            return Ok(());
        }
        let Some((_, files)) = self.plugin_files(Packages::npm)? else { return Ok(()) };
        let mark = format!("jev/{OPENCLAW_ENGINE}");
        let folder = self.root.join(&mark);
        self.files(Part::Plugin, &folder, files);
        self.element(Part::Plugin, &path, &["plugins", "load", "paths"], mark, Means::Value(json!(folder)));
        let value = json!({"enabled": true, "hooks": {"allowConversationAccess": true}});
        let entry =
            Shape::Entry { keys: keys(&["plugins", "entries", OPENCLAW_ENGINE]), value: value.clone() };
        self.add(Part::Plugin, &path, entry, Means::Value(value));
        self.setting(Part::Plugin, &path, slot, json!(OPENCLAW_ENGINE))
    }

    pub fn opencode_config(&self) -> PathBuf {
        let [plain, commented] = ["opencode.json", "opencode.jsonc"].map(|name| self.root.join(name));
        if commented.exists() && !plain.exists() { commented } else { plain }
    }

    pub fn hermes_config(&self) -> PathBuf {
        self.root.join("config.yaml")
    }

    pub fn hermes_refuses_us(&self) -> Result<bool> {
        Ok(lists_us(&Document::load(&self.hermes_config())?, &["plugins", "disabled"]) == Some(true))
    }

    pub fn openclaw_config(&self) -> Result<PathBuf> {
        let moved = self.places.variable("OPENCLAW_CONFIG_PATH")?;
        let moved = moved.filter(|_| self.places.chosen_root(self.harness).is_none());
        Ok(moved.unwrap_or_else(|| self.root.join("openclaw.json")))
    }

    /// Two copies of the plugin would each register `/prune` and `jev_recall`.
    fn npm_plugin(&mut self, config: &Path, list: &str, other_lists: &[&str]) -> Result<()> {
        let document = Document::load(config)?;
        for name in other_lists.iter().chain([&list]) {
            if document.list(&keys(&[name]))?.iter().any(|element| names_us(element, PLUGIN_FOLDER)) {
                bail!(
                    "{}: \"{name}\" has another copy of the plugin; take it out of that list first",
                    config.display()
                );
            }
        }
        self.unpacked_plugin(&self.root.join(PLUGIN_FOLDER), config, &[list], PLUGIN_FOLDER, Packages::npm)
    }

    fn unpacked_plugin(
        &mut self,
        folder: &Path,
        config: &Path,
        list: &[&str],
        mark: &str,
        unpack: fn(&Packages) -> Result<Option<Files>>,
    ) -> Result<()> {
        let Some((program, files)) = self.plugin_files(unpack)? else { return Ok(()) };
        let command = PluginCommand::new(self.harness, program, folder, self.root, self.places);
        self.files(Part::Plugin, folder, files);
        self.element(Part::Plugin, config, list, mark, Means::Command(command));
        Ok(())
    }

    /// With the harness's program. None, after a note, if the plugin has to stay as it is.
    fn plugin_files(
        &mut self,
        unpack: fn(&Packages) -> Result<Option<Files>>,
    ) -> Result<Option<(PathBuf, Files)>> {
        let Some(program) = self.harness.program() else {
            let name = self.harness.name();
            self.note(format!(
                "The plugin is not installed or updated, because `{name}` is not on the PATH."
            ));
            self.keep_plugin();
            return Ok(None);
        };
        let Some(files) = unpack(&self.choices.packages)? else {
            let package = if self.harness == Harness::Hermes { "wheel" } else { "npm tarball" };
            let problem = format!("{} has no {package} of this version", self.choices.packages.0.display());
            ensure!(
                self.old.is_some_and(Install::carries),
                "{problem}; give the folder that has it with --packages"
            );
            self.note(format!("The plugin is not updated, because {problem}."));
            self.keep_plugin();
            return Ok(None);
        };
        Ok(Some((program, files)))
    }

    fn keep_plugin(&mut self) {
        let old = self.old_items().filter(|item| item.part == Part::Plugin);
        let kept = Vec::from_iter(old.map(|item| WantedItem { item: item.clone(), means: Means::None }));
        self.wanted.items.extend(kept);
    }
}
