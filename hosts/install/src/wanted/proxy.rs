//! What keeps a harness on the installed proxy: its base URL, the hooks that start the proxy, and recall.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use jev_engine::base::canonical::sha256;
use jev_proxy::front::{route_in, route_url};
use serde_json::{Value, json};
use url::Url;

use super::{Builder, Means, recall_words, shell};
use crate::document::{Document, Keys, keys};
use crate::edits::has_mark;
use crate::harness::Harness;
use crate::proxied::layers::{Layers, Source};
use crate::proxied::{BaseUrl, Proxied, Start, claude_code, codex, gemini, require_loopback};
use crate::record::{Item, Part, Shape};
use crate::service::{self, Route};

/// Enough to replace a proxy that is stuck.
const HOOK_SECONDS: u32 = 45;
const LEAVING_SECONDS: u32 = 2;
/// The second brings the proxy back after a crash in mid-session.
const EVENTS: [&str; 2] = ["SessionStart", "UserPromptSubmit"];
const GEMINI_EVENTS: [&str; 2] = ["SessionStart", "BeforeAgent"];

impl<'a> Builder<'a> {
    pub fn start(&self) -> Start<'a> {
        Start { places: self.places, root: self.root, project: None, arguments: &[] }
    }

    pub fn proxy(&mut self, proxied: &dyn Proxied) -> Result<()> {
        let layers = proxied.layers(&self.start())?;
        let base_urls = match self.base_urls(proxied, &layers) {
            Ok(base_urls) => base_urls,
            // There is other work to do, such as taking it off a proxy that nothing would start.
            Err(reason) if self.has_memory || self.old.is_some() => {
                self.note(format!("Its requests are not shortened: {reason:#}."));
                return Ok(());
            }
            Err(reason) => return Err(reason),
        };
        for base_url in base_urls {
            self.base_url(proxied, &layers, &base_url)?;
        }
        if self.harness == Harness::Gemini {
            self.gemini_sign_in(&layers)?;
        }
        self.start_hooks()?;
        if self.choices.cuts { self.recall() } else { Ok(()) }
    }

    fn base_urls(&self, proxied: &dyn Proxied, layers: &Layers) -> Result<Vec<BaseUrl>> {
        let base_urls = proxied.base_urls(&self.start(), layers)?;
        base_urls.iter().try_for_each(|base_url| base_url.refuse_managed(layers))?;
        if let Some(switch) = proxied.hooks_switch(layers) {
            bail!(
                "{switch} switches its hooks off, so nothing would start the proxy; `jev-wasm wrap` needs none"
            );
        }
        if self.harness == Harness::Gemini {
            let own = self.root.join(gemini::DOTENV);
            let read = gemini::dotenv(&self.start()).unwrap_or(own.clone());
            ensure!(
                read == own,
                "our {} would hide {}; move its settings there first",
                own.display(),
                read.display()
            );
        }
        require_loopback(layers).map(|()| base_urls)
    }

    fn base_url(&mut self, proxied: &dyn Proxied, layers: &Layers, base_url: &BaseUrl) -> Result<()> {
        let (path, keys) = proxied.place(self.root, &base_url.keys);
        let upstream = base_url.upstream(layers, self.places, &self.choices.routes)?;
        let name = format!(
            "{}-{:.8}",
            self.harness.name(),
            sha256(format!("{} {}", path.display(), keys.join(".")))
        );
        let address = base_url.address(&route_url(self.choices.port, &name), upstream.as_ref());
        if let Some((Source::Shell, _)) =
            layers.texts(&base_url.keys).next().filter(|_| self.harness == Harness::Gemini)
        {
            self.note(format!("Unset {}, which outranks our setting.", base_url.name()));
        }

        let found = Document::load(&path)?.get(&keys).cloned();
        let url = found.as_ref().and_then(|found| found.as_str()?.parse::<Url>().ok());
        let replaced = match url.as_ref().and_then(route_in) {
            None => found,
            Some(route) => self.replaced_before(&path, &keys).unwrap_or_else(|| {
                let route = self.choices.routes.get(route).filter(|route| !route.is_inherited)?;
                route.upstream.as_deref().map(Value::from)
            }),
        };
        if let Some(upstream) = &upstream {
            self.note(format!("The proxy passes its requests on to your {upstream}"));
        }
        let since = self.choices.routes.get(&name).map_or_else(jev_native::now, |old| old.since);
        let route = Route { upstream: upstream.map(String::from), is_inherited: replaced.is_none(), since };
        self.wanted.routes.insert(name, route);
        self.add_setting(Part::BaseUrl, &path, keys, json!(address), replaced);
        Ok(())
    }

    /// None if we have not set it before.
    fn replaced_before(&self, path: &Path, keys: &[String]) -> Option<Option<Value>> {
        self.old_items().find_map(|item| match &item.shape {
            Shape::Setting { keys: old, replaced, .. } if item.path == path && old == keys => {
                Some(replaced.clone())
            }
            _ => None,
        })
    }

    fn add_setting(&mut self, part: Part, path: &Path, keys: Keys, value: Value, replaced: Option<Value>) {
        self.add(part, path, Shape::Setting { keys, value: value.clone(), replaced }, Means::Value(value));
    }

    pub fn setting(&mut self, part: Part, path: &Path, keys: Keys, value: Value) -> Result<()> {
        let found = Document::load(path)?.get(&keys).cloned();
        let replaced = self.replaced_before(path, &keys).unwrap_or(found);
        self.add_setting(part, path, keys, value, replaced);
        Ok(())
    }

    fn gemini_sign_in(&mut self, layers: &Layers) -> Result<()> {
        let (path, at, value) =
            (self.root.join(gemini::SETTINGS), keys(&gemini::SIGN_IN), json!(gemini::KEY_SIGN_IN));
        let is_ours =
            self.replaced_before(&path, &at).is_some() && layers.get(&gemini::SIGN_IN) == Some(&value);
        if is_ours || gemini::needs_sign_in_named(layers) {
            self.setting(Part::SignIn, &path, at, value)?;
        }
        self.note("It reads our .env only in a folder that you trust and that has no .env of its own.");
        Ok(())
    }

    fn start_hooks(&mut self) -> Result<()> {
        let command = shell(&self.words(&["proxy", "hook"]))?;
        let (path, events, timeout) = match self.harness {
            Harness::Codex => (self.root.join(codex::HOOKS), EVENTS, HOOK_SECONDS),
            Harness::Gemini => (self.root.join(gemini::SETTINGS), GEMINI_EVENTS, HOOK_SECONDS * 1000),
            _ => (self.root.join("settings.json"), EVENTS, HOOK_SECONDS),
        };
        for event in events {
            let hook = self.hook_group(Part::StartHook, &path, event, command.clone(), timeout);
            if self.harness == Harness::Codex {
                let position = self.position(&path, event, &command)?;
                let (keys, hash) =
                    codex::trust(&codex::known_as(self.places, self.root)?, event, position, &hook);
                self.setting(Part::HookTrust, &self.root.join(codex::CONFIG), keys, hash)?;
            }
        }
        if self.harness == Harness::ClaudeCode {
            // It ends the pings, which only Anthropic's API has.
            self.hook_group(Part::StartHook, &path, service::LEAVING_EVENT, command, LEAVING_SECONDS);
        }
        Ok(())
    }

    /// Where that hook's group will be, once those of ours that are no longer wanted have gone.
    fn position(&self, path: &Path, event: &str, command: &str) -> Result<usize> {
        let list = keys(&["hooks", event]);
        let mark = |item: &Item| match &item.shape {
            Shape::Element { keys, mark } if item.path == path && *keys == list => Some(mark.clone()),
            _ => None,
        };
        let wanted = Vec::from_iter(self.wanted.items.iter().filter_map(|wanted| mark(&wanted.item)));
        let gone = Vec::from_iter(self.old_items().filter_map(mark).filter(|old| !wanted.contains(old)));
        let mut groups = Document::load(path)?.list(&list)?.to_vec();
        groups.retain(|group| !group["hooks"][1].is_null() || !gone.iter().any(|mark| has_mark(group, mark)));
        for mark in wanted {
            if !groups.iter().any(|group| has_mark(group, &mark)) {
                groups.push(json!(mark));
            }
        }
        Ok(groups.iter().take_while(|group| !has_mark(group, command)).count())
    }

    fn recall(&mut self) -> Result<()> {
        let words = recall_words(&self.choices.program, &self.places.home);
        let settings = self.root.join("settings.json");
        let (path, table, server) = match self.harness {
            Harness::Codex => (self.root.join(codex::CONFIG), "mcp_servers", codex::recall_server(&words)),
            Harness::Gemini => {
                (settings.clone(), "mcpServers", json!({"command": words[0], "args": words[1..]}))
            }
            _ => (
                claude_code::state_file(self.places, self.root)?,
                "mcpServers",
                claude_code::recall_server(&words),
            ),
        };
        // Memory's server has the tool too.
        if !self.has_memory {
            self.entry(Part::Recall, &path, &[table], server);
        }
        self.note("The one permission lets the model call jev_recall, which reads back what was cut, without asking.");
        match self.harness {
            Harness::Codex => self.setting(Part::Permission, &path, keys(&codex::APPROVAL), json!("approve")),
            Harness::Gemini => self.rule(&settings, &["tools", "allowed"], gemini::RECALL),
            _ => self.rule(&settings, &["permissions", "allow"], claude_code::RECALL),
        }
    }

    /// One that the user wrote stays theirs.
    fn rule(&mut self, path: &Path, list: &[&str], tool: &str) -> Result<()> {
        let is_there = Document::load(path)?.get(&keys(list)).is_some_and(|rules| has_mark(rules, tool));
        if !is_there || self.old.is_some_and(|old| old.has(Part::Permission)) {
            self.element(Part::Permission, path, list, tool, Means::Value(json!(tool)));
        }
        Ok(())
    }
}
