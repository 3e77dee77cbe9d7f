//! Codex. Its base URL is that of its model provider, which neither a variable nor a project can set.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jev_engine::base::canonical::sha256;
use jev_engine::turn::request::RECALL_TOOL;
use serde_json::{Value, json};

use super::layers::{Layers, Source, VARIABLES, has_flag, options, values_of};
use super::{BaseUrl, Proxied, Resumed, Start};
use crate::NAME;
use crate::document::{Document, Keys, keys};
use crate::edits::has_mark;
use crate::harness::{Harness, Places};
use crate::record::{Install, Part, Shape};
use crate::wrap::launch::Launch;

pub const CONFIG: &str = "config.toml";
pub const HOOKS: &str = "hooks.json";
const OVERRIDE: [&str; 2] = ["--config", "-c"];
/// Otherwise Codex leaves jev_recall out of its requests, and the proxy cannot trim.
pub const OMITTED_FROM: [&str; 2] = ["deferred", "code_mode"];
pub const APPROVAL: [&str; 5] = ["mcp_servers", NAME, "tools", RECALL_TOOL, "approval_mode"];

pub struct Codex;

/// Unless it is `required`, a slow start adds the tool in mid-turn, which loses the cache.
pub fn recall_server(words: &[String]) -> Value {
    json!({"command": words[0], "args": words[1..], "omit_tools_from": OMITTED_FROM, "required": true})
}

/// Codex resolves the links in a `CODEX_HOME`, and not in its usual root.
pub fn known_as(places: &Places, root: &Path) -> Result<PathBuf> {
    let is_usual = places.is_usual(Harness::Codex, root)?;
    Ok(root.canonicalize().ok().filter(|_| !is_usual).unwrap_or(root.into()))
}

/// The setting that `/hooks` writes when the user trusts the hook at that position, and its value.
pub fn trust(root: &Path, event: &str, position: usize, hook: &Value) -> (Keys, Value) {
    let words =
        event.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    let event = String::from_iter(words.skip(1)).to_lowercase();
    // Codex hashes this with its keys sorted.
    let hook =
        json!({"async": false, "command": hook["command"], "timeout": hook["timeout"], "type": "command"});
    let hash = sha256(json!({"event_name": event, "hooks": [hook]}).to_string());
    let name = format!("{}:{event}:{position}:0", root.join(HOOKS).display());
    (keys(&["hooks", "state", &name, "trusted_hash"]), json!(format!("sha256:{hash}")))
}

/// A hook that the user puts before ours moves it, and so takes its trust away.
pub fn trusts_start_hooks(places: &Places, install: &Install, layers: &Layers) -> Result<bool> {
    let (root, document) = (known_as(places, &install.root)?, Document::load(&install.root.join(HOOKS))?);
    for item in install.items.iter().filter(|item| item.part == Part::StartHook) {
        let Shape::Element { keys, mark } = &item.shape else { continue };
        let groups = document.list(keys)?;
        let Some(position) = groups.iter().position(|group| has_mark(group, mark)) else { continue };
        let (setting, hash) = trust(&root, &keys[1], position, &groups[position]["hooks"][0]);
        let state = layers.all(&setting[..3]).next().map(|(_, state)| state);
        if !state.is_some_and(|state| state["trusted_hash"] == hash && state["enabled"] != false) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A value that is not TOML is text.
fn overridden(assignment: &str) -> Option<Value> {
    let (name, text) = assignment.split_once('=')?;
    let parsed = Document::parse(CONFIG.as_ref(), format!("value = {text}").as_bytes());
    let value = parsed.map_or_else(|_| json!(text.trim()), |document| document.into_value()["value"].take());
    Some(name.trim().rsplit('.').fold(value, |inner, key| json!({ key: inner })))
}

impl Proxied for Codex {
    fn layers(&self, start: &Start) -> Result<Layers> {
        let mut layers = Layers::default();
        layers.add_file(Source::Managed, "/etc/codex/managed_config.toml".as_ref())?;
        for (_, assignment) in values_of(start.arguments, &OVERRIDE).into_iter().rev() {
            layers.add(Source::Arguments, overridden(assignment).unwrap_or_default());
        }
        if !has_flag(start.arguments, &["--ignore-user-config"]) {
            if let Some((_, profile)) = values_of(start.arguments, &["--profile", "-p"]).pop() {
                layers.add_file(Source::User, &start.root.join(format!("{profile}.{CONFIG}")))?;
            }
            layers.add_file(Source::User, &start.root.join(CONFIG))?;
        }
        layers.add_file(Source::User, &Path::new("/etc/codex").join(CONFIG))?;
        layers.add_shell(start.places);
        Ok(layers)
    }

    fn base_urls(&self, start: &Start, layers: &Layers) -> Result<Vec<BaseUrl>> {
        ensure!(
            !has_flag(start.arguments, &["--oss", "--local-provider", "--remote", "--cloud"]),
            "with --oss, --remote or --cloud its base URL cannot be set"
        );
        let keys = match layers.get(&["model_provider"]).and_then(Value::as_str).unwrap_or("openai") {
            "openai" => keys(&["openai_base_url"]),
            name => {
                let is_own =
                    layers.get(&["model_providers", name]).is_some() && !name.starts_with("amazon-bedrock");
                ensure!(is_own, "its provider {name:?} is built in, and its base URL cannot be set");
                keys(&["model_providers", name, "base_url"])
            }
        };
        Ok(vec![BaseUrl { keys, usual_path: "/v1".into() }])
    }

    fn place(&self, root: &Path, keys: &[String]) -> (PathBuf, Keys) {
        (root.join(CONFIG), keys.into())
    }

    fn hooks_switch(&self, layers: &Layers) -> Option<String> {
        let mut switches = ["hooks", "codex_hooks"].into_iter();
        let switch = switches.find(|name| layers.get(&["features", name]) == Some(&json!(false)))?;
        Some(format!("features.{switch}"))
    }

    fn recall_fault(&self, layers: &Layers) -> Option<String> {
        let lists = |list, wanted| layers.lists(&["mcp_servers", NAME, list], &[wanted]);
        let fault = match () {
            () if layers.get(&["mcp_servers", NAME, "enabled"]) == Some(&json!(false)) => {
                "is disabled; enable it"
            }
            () if lists("disabled_tools", RECALL_TOOL) => "has jev_recall in disabled_tools; take it out",
            () if !OMITTED_FROM.iter().all(|place| lists("omit_tools_from", place)) => {
                r#"is hidden from the model; give it omit_tools_from = ["deferred", "code_mode"]"#
            }
            () => return None,
        };
        Some(format!("mcp_servers.{NAME} in {CONFIG} {fault}"))
    }

    fn server<'a>(&self, layers: &'a Layers) -> Option<&'a Value> {
        layers.get(&["mcp_servers", NAME])
    }

    fn resumed(&self, arguments: &[String]) -> Option<Resumed> {
        let words = options(arguments);
        let rest = &words[words.iter().position(|word| word == "resume" || word == "fork")? + 1..];
        let is_id = |word: &&String| word.len() == 36 && word.matches('-').count() == 4;
        Some(match has_flag(rest, &["--last"]) {
            true => Resumed::Newest,
            false => Resumed::Named(rest.iter().find(is_id).cloned().unwrap_or_default()),
        })
    }

    fn launch(
        &self,
        launch: &mut Launch,
        layers: &Layers,
        settings: &[(Keys, String)],
        recall: Option<&[String]>,
    ) -> Result<()> {
        let own = settings.iter().filter(|(keys, _)| keys[0] != VARIABLES);
        let mut overrides = Vec::from_iter(own.map(|(keys, value)| (keys.clone(), json!(value))));
        ensure!(
            overrides.iter().flat_map(|(keys, _)| keys).all(|key| !key.contains(['.', '='])),
            "its provider's name has a dot, which --config cannot spell"
        );
        if let Some(words) = recall {
            let (server, has_server) = (recall_server(words), self.server(layers).is_some());
            let fields = server.as_object().into_iter().flatten();
            let fields = fields.filter(|(key, _)| !has_server || *key == "omit_tools_from");
            overrides.extend(fields.map(|(key, value)| (keys(&["mcp_servers", NAME, key]), value.clone())));
            overrides.push((keys(&APPROVAL), json!("approve")));
        }
        // The last one wins. JSON spells these values as TOML does.
        let at = values_of(&launch.words(), &OVERRIDE).pop().map_or(0, |(words, _)| words.end);
        let words =
            overrides.iter().flat_map(|(keys, value)| ["-c".into(), format!("{}={value}", keys.join("."))]);
        launch.insert(at, words);
        launch.set_variables(settings);
        Ok(())
    }
}
