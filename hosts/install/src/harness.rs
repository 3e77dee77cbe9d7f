//! The harnesses, and where each keeps its settings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use jev_native::Home;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    Pi,
    Opencode,
    Hermes,
    #[value(alias = "claude")]
    ClaudeCode,
    Codex,
    Openclaw,
    #[value(alias = "gemini-cli")]
    Gemini,
    Cursor,
    #[value(alias = "copilot-cli")]
    Copilot,
    #[value(alias = ".agents")]
    Agents,
    Generic,
}

pub struct Facts {
    pub name: &'static str,
    pub title: &'static str,
    pub program: Option<&'static str>,
    /// The root, from the user's home.
    folder: &'static str,
    /// Variables that move the root, each with the way from its value to the root. The first one set counts.
    pub variables: &'static [(&'static str, &'static str)],
}

impl Harness {
    pub fn facts(self) -> Facts {
        let facts =
            |name, title, program, folder, variables| Facts { name, title, program, folder, variables };
        match self {
            Harness::Pi => facts("pi", "Pi", Some("pi"), ".pi/agent", &[("PI_CODING_AGENT_DIR", "")]),
            Harness::Opencode => facts(
                "opencode",
                "OpenCode",
                Some("opencode"),
                ".config/opencode",
                &[("XDG_CONFIG_HOME", "opencode")],
            ),
            Harness::Hermes => facts("hermes", "Hermes", Some("hermes"), ".hermes", &[("HERMES_HOME", "")]),
            Harness::ClaudeCode => {
                facts("claude-code", "Claude Code", Some("claude"), ".claude", &[("CLAUDE_CONFIG_DIR", "")])
            }
            Harness::Codex => facts("codex", "Codex", Some("codex"), ".codex", &[("CODEX_HOME", "")]),
            Harness::Openclaw => {
                let variables = &[("OPENCLAW_STATE_DIR", ""), ("OPENCLAW_HOME", ".openclaw")];
                facts("openclaw", "OpenClaw", Some("openclaw"), ".openclaw", variables)
            }
            Harness::Gemini => {
                facts("gemini", "Gemini CLI", Some("gemini"), ".gemini", &[("GEMINI_CLI_HOME", ".gemini")])
            }
            Harness::Cursor => facts("cursor", "Cursor", Some("cursor"), ".cursor", &[]),
            Harness::Copilot => {
                facts("copilot", "Copilot CLI", Some("copilot"), ".copilot", &[("COPILOT_HOME", "")])
            }
            Harness::Agents => facts("agents", "Agents that read .agents", None, ".agents", &[]),
            Harness::Generic => facts("generic", "Any other MCP client", None, "", &[]),
        }
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// Whether it lets a plugin change the outgoing request.
    pub fn takes_plugin(self) -> bool {
        matches!(self, Harness::Pi | Harness::Opencode | Harness::Hermes | Harness::Openclaw)
    }

    /// Whether its requests can be shortened, by a plugin or the proxy.
    pub fn can_save(self) -> bool {
        self.takes_plugin() || self.proxied().is_some()
    }

    pub fn program(self) -> Option<PathBuf> {
        which::which(self.facts().program?).ok()
    }
}

/// Whose settings are meant.
pub struct Places {
    pub user: PathBuf,
    pub home: Home,
    pub bus: Home,
    /// True under `--home`: the variables describe the caller's harnesses, and not those.
    pub is_foreign: bool,
    chosen: BTreeMap<Harness, PathBuf>,
}

impl Places {
    pub fn new(user: Option<&Path>, roots: &[(Harness, PathBuf)]) -> Result<Places> {
        let is_foreign = user.is_some();
        let user = user.map(PathBuf::from).or_else(std::env::home_dir);
        let user = tidy(&user.context("there is no home directory; give --home")?)?;
        let (home, bus) = match is_foreign {
            true => (Home::new(user.join(".jev/wasm")), Home::new(user.join(".jev/bus"))),
            false => (Home::new(tidy(Home::locate()?.path())?), Home::locate_bus()?),
        };
        let mut places = Places { user, home, bus, is_foreign, chosen: BTreeMap::new() };
        for (harness, root) in roots {
            places.chosen.insert(*harness, places.expand(root)?);
        }
        Ok(places)
    }

    /// A shell leaves the `~` in `NAME=~/x` as it is.
    fn expand(&self, path: &Path) -> Result<PathBuf> {
        tidy(&path.strip_prefix("~").map_or_else(|_| path.into(), |rest| self.user.join(rest)))
    }

    pub fn variable(&self, name: &str) -> Result<Option<PathBuf>> {
        let value = std::env::var_os(name).filter(|value| !value.is_empty() && !self.is_foreign);
        value.map(|value| self.expand(value.as_ref())).transpose()
    }

    pub fn chosen_root(&self, harness: Harness) -> Option<&PathBuf> {
        self.chosen.get(&harness)
    }

    /// The root, if a flag or a variable has moved it.
    pub fn moved_root(&self, harness: Harness) -> Result<Option<PathBuf>> {
        if let Some(root) = self.chosen_root(harness) {
            return Ok(Some(root.clone()));
        }
        for (name, below) in harness.facts().variables {
            if let Some(folder) = self.variable(name)? {
                return tidy(&folder.join(below)).map(Some);
            }
        }
        Ok(None)
    }

    pub fn usual_root(&self, harness: Harness) -> PathBuf {
        match harness {
            Harness::Generic => self.home.path().into(),
            _ => self.user.join(harness.facts().folder).components().collect(),
        }
    }

    pub fn is_usual(&self, harness: Harness, root: &Path) -> Result<bool> {
        Ok(self.moved_root(harness)?.is_none() && root == self.usual_root(harness))
    }

    /// Whether `--target` and `--root` leave this one in.
    pub fn is_meant(&self, targets: &[Harness], harness: Harness, root: &Path) -> bool {
        (targets.is_empty() || targets.contains(&harness))
            && self.chosen_root(harness).is_none_or(|chosen| chosen == root)
    }

    pub fn root(&self, harness: Harness) -> Result<PathBuf> {
        Ok(self.moved_root(harness)?.unwrap_or_else(|| self.usual_root(harness)))
    }

    pub fn is_present(&self, harness: Harness) -> Result<bool> {
        Ok(self.chosen.contains_key(&harness) || self.root(harness)?.exists() || harness.program().is_some())
    }

    /// For people.
    pub fn show(&self, path: &Path) -> String {
        let short = path.strip_prefix(&self.user).ok().filter(|_| !self.is_foreign);
        short.map_or_else(|| path.into(), |rest| Path::new("~").join(rest)).display().to_string()
    }
}

/// Absolute, with no trailing slash, and fit to be written into a configuration file.
pub fn tidy(path: &Path) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).context("a path is empty")?;
    absolute.to_str().with_context(|| format!("{}: the path is not UTF-8; rename it", path.display()))?;
    Ok(absolute.components().collect())
}
