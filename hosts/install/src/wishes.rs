//! What each harness gets.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use jev_engine::base::canonical::sha256;
use serde_json::{Value, json};

use super::document::{Document, keys};
use super::edits::names_us;
use super::harness::{Harness, Places};
use super::packages::{Files, Packages};
use super::plugin_command::PluginCommand;
use super::receipt::{Install, Item, Part, Shape};
use super::transaction::on_disk;
use super::{NAME, skill};

/// In a harness's root.
const PLUGIN_FOLDER: &str = "jev/jev-wasm";
const HOOK_SECONDS: u32 = 6;
const CLAUDE_EVENTS: [&str; 5] = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop"];
const HERMES_EVENTS: [&str; 4] = ["pre_llm_call", "post_tool_call", "post_llm_call", "subagent_stop"];

pub struct Choices {
    pub program: PathBuf,
    pub packages: Packages,
    pub workspace: Option<PathBuf>,
}

pub struct Wish {
    pub item: Item,
    pub means: Means,
}

/// What it takes to put an item in place, besides what the receipt keeps.
pub enum Means {
    Files(Files),
    Value(Value),
    Command(PluginCommand),
    /// It stays as it is.
    None,
}

pub struct Wishes<'a> {
    harness: Harness,
    root: &'a Path,
    places: &'a Places,
    choices: &'a Choices,
    old: Option<&'a Install>,
    pub list: Vec<Wish>,
    pub notes: Vec<String>,
}

fn settings(path: &Path) -> Result<Document> {
    super::edits::parse(path, &on_disk(path)?)
}

fn is(document: &Document, at: &[&str], value: bool) -> bool {
    document.get(&keys(at)) == Some(&json!(value))
}

fn lists_us(document: &Document, at: &[&str]) -> Option<bool> {
    Some(document.get(&keys(at))?.as_array()?.contains(&json!(NAME)))
}

impl<'a> Wishes<'a> {
    pub fn of(
        harness: Harness,
        root: &'a Path,
        places: &'a Places,
        choices: &'a Choices,
        old: Option<&'a Install>,
    ) -> Result<Wishes<'a>> {
        let mut wishes = Wishes { harness, root, places, choices, old, list: Vec::new(), notes: Vec::new() };
        match harness {
            Harness::Pi => wishes.pi()?,
            Harness::Opencode => wishes.opencode()?,
            Harness::Hermes => wishes.hermes()?,
            Harness::ClaudeCode => wishes.claude_code()?,
            Harness::Codex => wishes.codex()?,
            Harness::Openclaw => wishes.openclaw()?,
            Harness::Gemini => wishes.server(root.join("settings.json"), &["mcpServers"], json!({})),
            Harness::Cursor => {
                wishes.server(root.join("mcp.json"), &["mcpServers"], json!({"type": "stdio"}))
            }
            Harness::Copilot => {
                wishes.server(
                    root.join("mcp-config.json"),
                    &["mcpServers"],
                    json!({"type": "local", "tools": ["*"]}),
                );
            }
            Harness::Agents => {}
            Harness::Generic => {
                wishes.server(root.join("generic-mcp.json"), &["mcpServers"], json!({}));
                return Ok(wishes);
            }
        }
        let parts: Vec<Part> = wishes.list.iter().map(|wish| wish.item.part).collect();
        let (name, text) = skill::write(harness, &parts, &wishes.shell(&[])?);
        wishes.files(Part::Skill, root.join("skills").join(name), [("SKILL.md".into(), text.into())].into());
        Ok(wishes)
    }

    fn pi(&mut self) -> Result<()> {
        self.server(self.root.join("mcp.json"), &["mcpServers"], json!({}));
        self.npm_plugin(self.root.join("settings.json"), "packages", &[])
    }

    fn opencode(&mut self) -> Result<()> {
        let names = ["opencode.json", "opencode.jsonc"].map(|name| self.root.join(name));
        let config = names.iter().find(|path| path.exists()).unwrap_or(&names[0]);
        let entry = json!({"type": "local", "command": self.words(&["mcp"])});
        self.entry(Part::Mcp, config.clone(), &["mcp"], entry);
        let linked = self.root.join("plugins").join(NAME);
        ensure!(
            !linked.exists(),
            "{}: the plugin was installed by hand; remove that first",
            linked.display()
        );
        self.npm_plugin(config.clone(), "plugin", &["plugins"])
    }

    fn hermes(&mut self) -> Result<()> {
        let path = self.root.join("config.yaml");
        self.server(path.clone(), &["mcp_servers"], json!({}));
        if lists_us(&settings(&path)?, &["plugins", "disabled"]) == Some(true) {
            self.notes.push("plugins.disabled names the plugin, and stays as it is.".into());
            self.keep_plugin();
            return Ok(());
        }
        let folder = self.root.join("plugins").join(NAME);
        if !self.plugin(folder, &path, &["plugins", "enabled"], NAME, Packages::hermes)? {
            // The plugin would capture the same events.
            for event in HERMES_EVENTS {
                let command = self.hook(event)?;
                let value = json!({"command": command, "timeout": HOOK_SECONDS});
                self.element(Part::Hooks, &path, &["hooks", event], command, Means::Value(value));
            }
            self.notes.push("Hermes asks before it first runs each hook.".into());
        }
        Ok(())
    }

    fn claude_code(&mut self) -> Result<()> {
        let folder = self.places.moved_root(self.harness)?.unwrap_or(self.places.user.clone());
        self.server(folder.join(".claude.json"), &["mcpServers"], json!({"type": "stdio"}));
        let path = self.root.join("settings.json");
        self.hook_groups(&path, is(&settings(&path)?, &["disableAllHooks"], true))
    }

    fn codex(&mut self) -> Result<()> {
        let path = self.root.join("config.toml");
        let config = settings(&path)?;
        // Otherwise Codex leaves jev_recall out of its requests, and the proxy cannot trim.
        self.server(path, &["mcp_servers"], json!({"omit_tools_from": ["deferred", "code_mode"]}));
        let is_off = ["hooks", "codex_hooks"].iter().any(|flag| is(&config, &["features", flag], false));
        self.notes.extend(
            (!is_off).then(|| "Codex runs the hooks once you have trusted them, under /hooks.".into()),
        );
        self.hook_groups(&self.root.join("hooks.json"), is_off)
    }

    fn openclaw(&mut self) -> Result<()> {
        let moved = self.places.variable("OPENCLAW_CONFIG_PATH")?;
        let moved = moved.filter(|_| self.places.chosen_root(self.harness).is_none());
        let path = moved.unwrap_or_else(|| self.root.join("openclaw.json"));
        let config = settings(&path)?;
        self.server(path.clone(), &["mcp", "servers"], json!({}));
        if is(&config, &["plugins", "enabled"], false)
            || lists_us(&config, &["plugins", "deny"]) == Some(true)
            || lists_us(&config, &["plugins", "allow"]) == Some(false)
                && !config.list(&keys(&["plugins", "allow"]))?.is_empty()
        {
            self.notes.push(
                "No hooks: plugins.enabled, allow or deny keeps our plugin out, and stays as it is.".into(),
            );
            return Ok(());
        }
        let hook = json!({"command": self.words(&["hook", "--harness", self.harness.name()]), "timeout": HOOK_SECONDS});
        let files = [
            ("hook.json", &*hook.to_string()),
            ("index.js", include_str!("../plugins/openclaw/index.js")),
            ("openclaw.plugin.json", include_str!("../plugins/openclaw/openclaw.plugin.json")),
            ("package.json", include_str!("../plugins/openclaw/package.json")),
        ]
        .map(|(name, text)| (name.into(), text.into()));
        let folder = self.root.join(PLUGIN_FOLDER);
        self.element(
            Part::Hooks,
            &path,
            &["plugins", "load", "paths"],
            PLUGIN_FOLDER,
            Means::Value(json!(folder)),
        );
        self.files(Part::Hooks, folder, files.into());
        let entry = json!({"enabled": true, "hooks": {"allowConversationAccess": true}});
        self.entry(Part::Hooks, path, &["plugins", "entries"], entry);
        self.notes.push("The hooks are a plugin, which is allowed to read conversations.".into());
        Ok(())
    }

    /// Two copies of the plugin would each register `/prune` and `jev_recall`.
    fn npm_plugin(&mut self, config: PathBuf, list: &str, other_lists: &[&str]) -> Result<()> {
        let document = settings(&config)?;
        for name in other_lists.iter().chain([&list]) {
            if document.list(&keys(&[name]))?.iter().any(|element| names_us(element, PLUGIN_FOLDER)) {
                bail!(
                    "{}: \"{name}\" has another copy of the plugin; take it out of that list first",
                    config.display()
                );
            }
        }
        self.plugin(self.root.join(PLUGIN_FOLDER), &config, &[list], PLUGIN_FOLDER, Packages::npm).map(drop)
    }

    /// Returns whether the harness will have it.
    fn plugin(
        &mut self,
        folder: PathBuf,
        config: &Path,
        list: &[&str],
        mark: &str,
        unpack: fn(&Packages) -> Result<Option<Files>>,
    ) -> Result<bool> {
        let Some(program) = self.harness.program() else {
            let name = self.harness.name();
            self.notes.push(format!(
                "The plugin is not installed or updated, because `{name}` is not on the PATH."
            ));
            return Ok(self.keep_plugin());
        };
        let Some(files) = unpack(&self.choices.packages)? else {
            let package = if self.harness == Harness::Hermes { "wheel" } else { "npm tarball" };
            let problem = format!("{} has no {package} of this version", self.choices.packages.0.display());
            ensure!(
                self.keep_plugin(),
                "{problem}, which {} needs; give the folder that has it with --packages, or choose other \
                 harnesses with --target",
                self.harness.facts().title
            );
            self.notes.push(format!("The plugin is not updated, because {problem}."));
            return Ok(true);
        };
        let command = PluginCommand::new(self.harness, program, &folder, self.root, self.places);
        self.files(Part::Plugin, folder, files);
        self.element(Part::Plugin, config, list, mark, Means::Command(command));
        Ok(true)
    }

    fn keep_plugin(&mut self) -> bool {
        let old = self.old.iter().flat_map(|old| &old.items).filter(|item| item.part == Part::Plugin);
        self.list.extend(old.map(|item| Wish { item: item.clone(), means: Means::None }));
        self.old.is_some_and(Install::carries)
    }

    fn hook_groups(&mut self, path: &Path, is_off: bool) -> Result<()> {
        if is_off {
            self.notes.push("No hooks: they are switched off, and stay so.".into());
            return Ok(());
        }
        for event in CLAUDE_EVENTS {
            let command = self.hook(event)?;
            let group = json!({"hooks": [{"type": "command", "command": command, "timeout": HOOK_SECONDS}]});
            self.element(Part::Hooks, path, &["hooks", event], command, Means::Value(group));
        }
        Ok(())
    }

    /// A harness may start us with few of the user's variables, so the command line says it all.
    fn words(&self, verb: &[&str]) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut words = vec![text(&self.choices.program)];
        words.extend(verb.iter().map(|&word| word.into()));
        if !verb.is_empty() {
            words.extend(["--home".into(), text(self.places.home.path())]);
        }
        if let (["mcp"], Some(workspace)) = (verb, &self.choices.workspace) {
            words.extend(["--workspace".into(), text(workspace)]);
        }
        words
    }

    fn shell(&self, verb: &[&str]) -> Result<String> {
        Ok(shlex::try_join(self.words(verb).iter().map(String::as_str))?)
    }

    fn hook(&self, event: &str) -> Result<String> {
        self.shell(&["hook", "--harness", self.harness.name(), "--event", event])
    }

    fn server(&mut self, path: PathBuf, table: &[&str], mut entry: Value) {
        let words = self.words(&["mcp"]);
        (entry["command"], entry["args"]) = (json!(words[0]), json!(words[1..]));
        self.entry(Part::Mcp, path, table, entry);
    }

    fn entry(&mut self, part: Part, path: PathBuf, table: &[&str], value: Value) {
        let shape = Shape::Entry { keys: keys(&[table, &[NAME]].concat()), value: value.clone() };
        self.list.push(Wish { item: Item { part, path, shape }, means: Means::Value(value) });
    }

    fn element(&mut self, part: Part, path: &Path, list: &[&str], mark: impl Into<String>, means: Means) {
        let shape = Shape::Element { keys: keys(list), mark: mark.into() };
        self.list.push(Wish { item: Item { part, path: path.into(), shape }, means });
    }

    fn files(&mut self, part: Part, path: PathBuf, files: Files) {
        let hashes = files.iter().map(|(name, bytes)| (name.clone(), sha256(bytes))).collect();
        self.list.push(Wish {
            item: Item { part, path, shape: Shape::Files { hashes } },
            means: Means::Files(files),
        });
    }
}
