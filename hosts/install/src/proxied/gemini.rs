//! Gemini CLI. It takes its base URLs from the environment, and then from the one nearest `.env`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::layers::{Layers, Source, VARIABLES, has_flag};
use super::{BaseUrl, Proxied, Resumed, Start};
use crate::NAME;
use crate::document::{Document, Keys};
use crate::wrap::launch::Launch;

pub const SETTINGS: &str = "settings.json";
pub const DOTENV: &str = ".env";
pub const RECALL: &str = "mcp_jev-wasm_jev_recall";
pub const SIGN_IN: [&str; 3] = ["security", "auth", "selectedType"];
pub const KEY_SIGN_IN: &str = "gemini-api-key";
/// One for each way of signing in.
const BASE_URLS: [&str; 3] = ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"];

pub struct Gemini;

/// A base URL makes it take a bare API key for a gateway's sign-in, which it then refuses.
pub fn needs_sign_in_named(layers: &Layers) -> bool {
    layers.get(&SIGN_IN).is_none()
        && layers.variable("GEMINI_API_KEY").is_some()
        && !["GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"].iter().any(|name| layers.is_on(name))
}

/// The only one that it reads.
pub fn dotenv(start: &Start) -> Option<PathBuf> {
    let folders = start.project.into_iter().flat_map(Path::ancestors);
    let near = folders.flat_map(|folder| [folder.join(".gemini").join(DOTENV), folder.join(DOTENV)]);
    near.chain([start.root.join(DOTENV), start.places.user.join(DOTENV)]).find(|path| path.is_file())
}

fn is_users(start: &Start, path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder == start.root || folder == start.places.user)
}

impl Proxied for Gemini {
    fn layers(&self, start: &Start) -> Result<Layers> {
        let mut layers = Layers::default();
        layers.add_shell(start.places);
        if let Some(path) = dotenv(start) {
            let settings = json!({ VARIABLES: Document::load(&path)?.into_value() });
            layers.add(
                if is_users(start, &path) { Source::User(path) } else { Source::Project(path) },
                settings,
            );
        }
        layers.add_file(Source::User, &start.root.join(SETTINGS))?;
        Ok(layers)
    }

    fn base_urls(&self, start: &Start, layers: &Layers) -> Result<Vec<BaseUrl>> {
        let is_set = |value: &Value| *value != json!(false);
        let is_sandboxed = has_flag(start.arguments, &["--sandbox", "-s"])
            || layers.variable("GEMINI_SANDBOX").is_some_and(|value| !["0", "false"].contains(&value))
            || layers.get(&["tools", "sandbox"]).is_some_and(is_set);
        ensure!(!is_sandboxed, "it runs in a sandbox, from which it may not reach the proxy");
        Ok(BASE_URLS.map(|name| BaseUrl::variable(name, "")).into())
    }

    fn place(&self, root: &Path, keys: &[String]) -> (PathBuf, Keys) {
        (root.join(DOTENV), keys[1..].into())
    }

    fn hooks_switch(&self, layers: &Layers) -> Option<String> {
        (layers.get(&["hooksConfig", "enabled"]) == Some(&json!(false))).then(|| "hooksConfig.enabled".into())
    }

    fn recall_fault(&self, layers: &Layers) -> Option<String> {
        if layers.lists(&["mcp", "excluded"], &[NAME]) || layers.lists(&["tools", "exclude"], &[RECALL]) {
            return Some("mcp.excluded or tools.exclude names ours; take it out".into());
        }
        (!layers.lists(&["tools", "allowed"], &[RECALL]))
            .then(|| format!("tools.allowed lacks {RECALL}; {}", crate::REPAIR))
    }

    /// It cannot be given a tool for one run, so a conversation's tools stay in any case.
    fn resumed(&self, _: &[String]) -> Option<Resumed> {
        None
    }

    fn launch(
        &self,
        launch: &mut Launch,
        layers: &Layers,
        settings: &[(Keys, String)],
        recall: Option<&[String]>,
    ) -> Result<()> {
        launch.set_variables(settings);
        if needs_sign_in_named(layers) {
            launch.set_variable("GEMINI_CLI_AUTH_OVERRIDE", KEY_SIGN_IN);
        }
        if recall.is_some() && self.server(layers).is_none() {
            launch.notes.push(
                "Gemini CLI cannot be given jev_recall for one run, so nothing is cut. `jev-wasm install --target \
                 gemini --profile balanced --apply` adds it."
                    .into(),
            );
        }
        Ok(())
    }
}
