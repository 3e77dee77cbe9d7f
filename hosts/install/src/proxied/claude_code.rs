//! Claude Code. The `env` of its settings outranks the environment, and only its last `--settings` counts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::layers::{Layers, Source, has_flag, values_of};
use super::{BaseUrl, Proxied, Resumed, Start};
use crate::NAME;
use crate::document::{Document, Keys, keys};
use crate::harness::{Harness, Places};
use crate::wrap::launch::Launch;

pub const RECALL: &str = "mcp__jev-wasm__jev_recall";
pub const SIGV4: &str = "it signs its Bedrock requests with SigV4, and a signed body cannot be shortened; use a \
    Bedrock API key, in AWS_BEARER_TOKEN_BEDROCK";
/// The permission rules that mean our recall tool.
const RULES: [&str; 3] = [RECALL, "mcp__jev-wasm", "mcp__jev-wasm__*"];
const SETTINGS: &str = "settings.json";
const MANAGED_FOLDER: &str = match () {
    () if cfg!(target_os = "macos") => "/Library/Application Support/ClaudeCode",
    () if cfg!(windows) => r"C:\Program Files\ClaudeCode",
    () => "/etc/claude-code",
};
const OTHER_CLOUDS: [&str; 4] = [
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
];

pub struct ClaudeCode;

/// It has the MCP servers, and the folders that the user trusts.
pub fn state_file(places: &Places, root: &Path) -> Result<PathBuf> {
    let is_usual = places.is_usual(Harness::ClaudeCode, root)?;
    Ok(if is_usual { &places.user } else { root }.join(".claude.json"))
}

/// Without `alwaysLoad` the model would have to search for the tool, which costs a request.
pub fn recall_server(words: &[String]) -> Value {
    json!({"type": "stdio", "alwaysLoad": true, "command": words[0], "args": words[1..]})
}

fn given_settings(text: &str) -> Result<Value> {
    if text.trim_start().starts_with('{') {
        return Ok(Document::parse(SETTINGS.as_ref(), text.as_bytes()).context("--settings")?.into_value());
    }
    ensure!(Path::new(text).exists(), "--settings {text}: there is no such file");
    Ok(Document::load(text.as_ref())?.into_value())
}

fn bedrock(layers: &Layers) -> Result<BaseUrl> {
    ensure!(
        layers.variable("AWS_BEARER_TOKEN_BEDROCK").is_some()
            || layers.is_on("CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
        SIGV4
    );
    let name = "ANTHROPIC_BEDROCK_BASE_URL";
    let region = ["AWS_REGION", "AWS_DEFAULT_REGION"].iter().find_map(|name| layers.variable(name));
    match region.filter(|region| region.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-'))
    {
        Some(region) => Ok(BaseUrl::variable(name, &format!("/bedrock/{region}"))),
        None if layers.variable(name).is_some() => Ok(BaseUrl::variable(name, "")),
        None => bail!("its Bedrock region is not known; set AWS_REGION"),
    }
}

impl Proxied for ClaudeCode {
    fn layers(&self, start: &Start) -> Result<Layers> {
        let (mut layers, managed) = (Layers::default(), Path::new(MANAGED_FOLDER));
        let parts =
            walkdir::WalkDir::new(managed.join("managed-settings.d")).max_depth(1).sort_by_file_name();
        let parts = Vec::from_iter(parts.into_iter().flatten().map(walkdir::DirEntry::into_path));
        for path in parts.iter().rev().chain([&managed.join("managed-settings.json")]) {
            if path.extension().is_some_and(|extension| extension == "json") {
                layers.add_file(Source::Managed, path)?;
            }
        }
        if let Some((_, text)) = values_of(start.arguments, &["--settings"]).pop() {
            layers.add(Source::Arguments, given_settings(text)?);
        }
        let sources = values_of(start.arguments, &["--setting-sources"]).pop();
        let reads = |name: &str| {
            !has_flag(start.arguments, &["--restricted"])
                && sources
                    .as_ref()
                    .is_none_or(|(_, list)| list.split(',').any(|source| source.trim() == name))
        };
        if let Some(project) = start.project {
            let repository = project.ancestors().find(|folder| folder.join(".git").exists());
            let local =
                repository.into_iter().chain([project]).map(|at| ("local", at, "settings.local.json"));
            for (source, folder, name) in local.chain([("project", project, SETTINGS)]) {
                let path = folder.join(".claude").join(name);
                if reads(source) && path != start.root.join(SETTINGS) {
                    layers.add_file(Source::Project, &path)?;
                }
            }
        }
        if reads("user") {
            layers.add_file(Source::User, &start.root.join(SETTINGS))?;
        }
        let path = state_file(start.places, start.root)?;
        let mut state = Document::load(&path)?.into_value();
        if has_flag(start.arguments, &["--strict-mcp-config", "--bare"]) || !reads("user") {
            state["mcpServers"].take();
        }
        layers.add(Source::User(path), state);
        layers.add_shell(start.places);
        Ok(layers)
    }

    fn base_urls(&self, _: &Start, layers: &Layers) -> Result<Vec<BaseUrl>> {
        if let Some(name) = OTHER_CLOUDS.iter().find(|name| layers.is_on(name)) {
            bail!("{name} is set, and the proxy does not know that cloud");
        }
        ensure!(
            layers.variable("CLAUDE_CODE_CLIENT_CERT").is_none(),
            "it shows its provider a client certificate, which the proxy cannot"
        );
        let base_url = match () {
            () if layers.is_on("CLAUDE_CODE_USE_BEDROCK") => bedrock(layers)?,
            () if layers.is_on("CLAUDE_CODE_USE_VERTEX") => {
                BaseUrl::variable("ANTHROPIC_VERTEX_BASE_URL", "/v1")
            }
            () => BaseUrl::variable("ANTHROPIC_BASE_URL", ""),
        };
        Ok(vec![base_url])
    }

    /// It asks first, unless nobody is there to ask.
    fn follows_project(&self, start: &Start, layers: &Layers) -> bool {
        let is_trusted = |folder: &Path| {
            layers.get(&["projects", &folder.to_string_lossy(), "hasTrustDialogAccepted"])
                == Some(&json!(true))
        };
        has_flag(start.arguments, &["-p", "--print"])
            || start.project.is_some_and(|at| at.ancestors().any(is_trusted))
    }

    fn place(&self, root: &Path, keys: &[String]) -> (PathBuf, Keys) {
        (root.join(SETTINGS), keys.into())
    }

    fn hooks_switch(&self, layers: &Layers) -> Option<String> {
        let mut switches = ["disableAllHooks", "allowManagedHooksOnly"].into_iter();
        switches.find(|name| layers.get(&[name]) == Some(&json!(true))).map(String::from)
    }

    fn recall_fault(&self, layers: &Layers) -> Option<String> {
        match ["deny", "ask"].iter().find(|list| layers.lists(&["permissions", list], &RULES)) {
            Some(list) => Some(format!("permissions.{list} names jev_recall; take that rule out")),
            None => (!layers.lists(&["permissions", "allow"], &RULES))
                .then(|| format!("permissions.allow lacks {RECALL}; {}", crate::REPAIR)),
        }
    }

    fn resumed(&self, arguments: &[String]) -> Option<Resumed> {
        let names = ["--resume", "-r"];
        let id = values_of(arguments, &names).pop().map_or("", |(_, id)| id);
        match has_flag(arguments, &["--continue", "-c"]) {
            true => Some(Resumed::Newest),
            false => has_flag(arguments, &names).then(|| Resumed::Named(id.into())),
        }
    }

    fn launch(
        &self,
        launch: &mut Launch,
        layers: &Layers,
        settings: &[(Keys, String)],
        recall: Option<&[String]>,
    ) -> Result<()> {
        let given = layers.of(&Source::Arguments).map_or("{}".into(), Value::to_string);
        let mut document = Document::parse(SETTINGS.as_ref(), given.as_bytes())?;
        for (keys, value) in settings {
            document.set(keys, &json!(value))?;
        }
        for (words, _) in values_of(&launch.words(), &["--settings"]).into_iter().rev() {
            launch.arguments.drain(words);
        }
        if let Some(words) = recall {
            document.push(&keys(&["permissions", "allow"]), &json!(RECALL))?;
            if self.server(layers).is_none() {
                // With `=`, so that the option does not take the prompt for one more value.
                launch.insert(
                    0,
                    [format!("--mcp-config={}", json!({"mcpServers": {NAME: recall_server(words)}}))],
                );
            }
        }
        // In a file, because the user's settings may hold a key.
        let file = launch.temporary_file(SETTINGS, &document.bytes())?;
        launch.insert(0, [format!("--settings={}", file.display())]);
        launch.set_variables(settings);
        Ok(())
    }
}
