//! Memory: the MCP server with its tools, the hooks that capture, and the skill that explains them.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::plugins::{PLUGIN_FOLDER, openclaw_refuses};
use super::{Builder, Means, shell, skill};
use crate::NAME;
use crate::document::Document;
use crate::harness::Harness;
use crate::proxied::{claude_code, codex, gemini};
use crate::record::Part;

const HOOK_SECONDS: u32 = 6;
const SHARED_EVENTS: [&str; 5] = ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop"];
const HERMES_EVENTS: [&str; 4] = ["pre_llm_call", "post_tool_call", "post_llm_call", "subagent_stop"];
const SERVERS: &[&str] = &["mcpServers"];

impl Builder<'_> {
    pub fn memory(&mut self) -> Result<()> {
        let root = self.root;
        match self.harness {
            // By default these two would switch their code mode on for it.
            Harness::Pi => self.server(&root.join("mcp.json"), SERVERS, json!({"exposure": "direct"})),
            Harness::Opencode => {
                let entry = json!({"type": "local", "command": self.server_words(), "codemode": false});
                self.entry(Part::Mcp, &self.opencode_config(), &["mcp"], entry);
            }
            Harness::Hermes => self.hermes_memory()?,
            Harness::ClaudeCode => {
                self.server(&claude_code::state_file(self.places, root)?, SERVERS, json!({"type": "stdio"}));
                self.hook_groups(&root.join("settings.json"), &["PostToolUseFailure"])?;
            }
            Harness::Codex => {
                let entry = json!({"omit_tools_from": codex::OMITTED_FROM});
                self.server(&root.join(codex::CONFIG), &["mcp_servers"], entry);
                self.hook_groups(&root.join(codex::HOOKS), &[])?;
                if self.has(Part::Hooks) {
                    self.note("Codex runs memory's hooks once you have trusted them, under /hooks.");
                }
            }
            Harness::Openclaw => self.openclaw_memory()?,
            Harness::Gemini => self.server(&root.join(gemini::SETTINGS), SERVERS, json!({})),
            Harness::Cursor => self.server(&root.join("mcp.json"), SERVERS, json!({"type": "stdio"})),
            Harness::Copilot => {
                self.server(&root.join("mcp-config.json"), SERVERS, json!({"type": "local", "tools": ["*"]}));
            }
            Harness::Agents => {}
            Harness::Generic => {
                self.server(&root.join("generic-mcp.json"), SERVERS, json!({}));
                return Ok(());
            }
        }
        let parts = Vec::from_iter(self.wanted.items.iter().map(|wanted| wanted.item.part));
        let (name, text) = skill::write(self.harness, &parts, &shell(&self.words(&[])[..1])?);
        self.files(Part::Skill, &root.join("skills").join(name), [("SKILL.md".into(), text.into())].into());
        Ok(())
    }

    fn hermes_memory(&mut self) -> Result<()> {
        let path = self.hermes_config();
        self.server(&path, &["mcp_servers"], json!({}));
        // The plugin would capture the same events.
        if self.has(Part::Plugin) || self.hermes_refuses_us()? {
            return Ok(());
        }
        for event in HERMES_EVENTS {
            let command = self.hook(event)?;
            let value = json!({"command": command, "timeout": HOOK_SECONDS});
            self.element(Part::Hooks, &path, &["hooks", event], command, Means::Value(value));
        }
        self.note("Hermes asks before it first runs each hook.");
        Ok(())
    }

    fn openclaw_memory(&mut self) -> Result<()> {
        let path = self.openclaw_config()?;
        let config = Document::load(&path)?;
        self.server(&path, &["mcp", "servers"], json!({}));
        if openclaw_refuses(&config, NAME)? {
            self.note("No hooks: plugins.enabled, allow or deny keeps our plugin out, and stays as it is.");
            return Ok(());
        }
        let hook = json!({"command": self.words(&["hook", "--harness", self.harness.name()]), "timeout": HOOK_SECONDS});
        let files = [
            ("hook.json", &*hook.to_string()),
            ("index.js", include_str!("../../plugins/openclaw/index.js")),
            ("openclaw.plugin.json", include_str!("../../plugins/openclaw/openclaw.plugin.json")),
            ("package.json", include_str!("../../plugins/openclaw/package.json")),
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
        self.files(Part::Hooks, &folder, files.into());
        let entry = json!({"enabled": true, "hooks": {"allowConversationAccess": true}});
        self.entry(Part::Hooks, &path, &["plugins", "entries"], entry);
        self.note("The hooks are a plugin, which is allowed to read conversations.");
        Ok(())
    }

    fn hook_groups(&mut self, path: &Path, own_events: &[&str]) -> Result<()> {
        if let Some(proxied) = self.harness.proxied()
            && proxied.hooks_switch(&proxied.layers(&self.start())?).is_some()
        {
            self.note("No hooks: they are switched off, and stay so.");
            return Ok(());
        }
        for event in SHARED_EVENTS.iter().chain(own_events) {
            self.hook_group(Part::Hooks, path, event, self.hook(event)?, HOOK_SECONDS);
        }
        Ok(())
    }

    fn hook(&self, event: &str) -> Result<String> {
        shell(&self.words(&["hook", "--harness", self.harness.name(), "--event", event]))
    }

    fn server_words(&self) -> Vec<String> {
        let workspace =
            self.choices.workspace.iter().flat_map(|path| ["--workspace".into(), path.display().to_string()]);
        self.words(&["mcp"]).into_iter().chain(workspace).collect()
    }

    fn server(&mut self, path: &Path, table: &[&str], mut entry: Value) {
        let words = self.server_words();
        (entry["command"], entry["args"]) = (json!(words[0]), json!(words[1..]));
        self.entry(Part::Mcp, path, table, entry);
    }
}
