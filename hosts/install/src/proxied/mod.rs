//! The harnesses that reach jev-wasm through a base URL: where each takes it from, and how to give it ours.

pub mod claude_code;
pub mod codex;
pub mod gemini;
pub mod layers;
pub mod other;
pub mod transcripts;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use jev_proxy::front::route_in;
use jev_proxy::running::Running;
use jev_proxy::upstream::parse_upstream;
use serde_json::Value;
use url::Url;

use crate::document::Keys;
use crate::harness::{Harness, Places};
use crate::service::Routes;
use crate::wrap::launch::Launch;
use layers::{Layers, Source};

const NETWORK_PROXIES: [&str; 6] =
    ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const EXEMPTIONS: [&str; 2] = ["no_proxy", "NO_PROXY"];
const LOOPBACK: &str = "127.0.0.1";

/// How a harness is started.
pub struct Start<'a> {
    pub places: &'a Places,
    pub root: &'a Path,
    /// None asks what holds in every project.
    pub project: Option<&'a Path>,
    pub arguments: &'a [String],
}

/// A setting that says where requests go.
pub struct BaseUrl {
    pub keys: Keys,
    /// What the harness expects its provider's own base URL to end in.
    pub usual_path: String,
}

/// The conversation that a command line goes on with.
pub enum Resumed {
    Newest,
    /// By its id. Any other name, or none, leaves the choice to the harness.
    Named(String),
}

pub trait Proxied {
    fn layers(&self, start: &Start) -> Result<Layers>;
    /// Fails with the reason if its requests cannot go through a proxy.
    fn base_urls(&self, start: &Start, layers: &Layers) -> Result<Vec<BaseUrl>>;
    /// Whether it is known to take a base URL from this project's own settings.
    fn follows_project(&self, _: &Start, _: &Layers) -> bool {
        false
    }
    /// Where the user's own files have that setting.
    fn place(&self, root: &Path, keys: &[String]) -> (PathBuf, Keys);
    /// The setting that keeps the user's hooks from running, if there is one.
    fn hooks_switch(&self, layers: &Layers) -> Option<String>;
    /// Why the model cannot call `jev_recall` unasked, given that it has our server.
    fn recall_fault(&self, layers: &Layers) -> Option<String>;
    /// Our MCP server, if the harness will start it.
    fn server<'a>(&self, layers: &'a Layers) -> Option<&'a Value> {
        layers.get(&["mcpServers", crate::NAME])
    }
    fn resumed(&self, arguments: &[String]) -> Option<Resumed>;
    /// Gives one run these settings, and `jev_recall` from the server that `recall` starts.
    fn launch(
        &self,
        launch: &mut Launch,
        layers: &Layers,
        settings: &[(Keys, String)],
        recall: Option<&[String]>,
    ) -> Result<()>;
}

impl Harness {
    pub fn proxied(self) -> Option<&'static dyn Proxied> {
        match self {
            Harness::ClaudeCode => Some(&claude_code::ClaudeCode),
            Harness::Codex => Some(&codex::Codex),
            Harness::Gemini => Some(&gemini::Gemini),
            _ => None,
        }
    }
}

impl BaseUrl {
    fn variable(name: &str, usual_path: &str) -> BaseUrl {
        BaseUrl { keys: vec![layers::VARIABLES.into(), name.into()], usual_path: usual_path.into() }
    }

    pub fn name(&self) -> String {
        self.keys.join(".").trim_start_matches("env.").into()
    }

    /// Where requests would go without jev-wasm. None is the provider. `known` are the installed routes.
    pub fn upstream(&self, layers: &Layers, places: &Places, known: &Routes) -> Result<Option<Url>> {
        let mut inherited = None;
        for (source, text) in layers.texts(&self.keys) {
            let name = format!("{} in {}", self.name(), source.show(places));
            let url = parse_upstream(text).map_err(|problem| anyhow!("{name} is no upstream: {problem}"))?;
            let running = Running::at(&places.home, &url).and_then(|proxy| proxy.status().ok());
            let behind = match (route_in(&url), running) {
                (None, None) => return Ok(Some(url)),
                (None, Some(proxy)) => proxy.upstream,
                (Some(route), running) => match known.get(route) {
                    Some(route) if route.is_inherited => {
                        inherited = route.upstream.clone();
                        None
                    }
                    Some(route) => route.upstream.clone(),
                    None => running.and_then(|mut proxy| proxy.routes.remove(route)).with_context(|| {
                        format!(
                            "{name} names a proxy of ours whose upstream is no longer known; put your own base \
                             URL there, or remove the setting"
                        )
                    })?,
                },
            };
            if let Some(behind) = behind {
                return Ok(Some(behind.parse()?));
            }
        }
        Ok(inherited.map(|upstream| upstream.parse()).transpose()?)
    }

    /// What to set it to. It ends as the old one did, since some clients add a version that they miss.
    pub fn address(&self, route_url: &str, upstream: Option<&Url>) -> String {
        let path = match upstream {
            Some(url) if url.path().trim_end_matches('/').ends_with("/v1") => "/v1",
            Some(_) => "",
            None => &self.usual_path,
        };
        format!("{route_url}{path}")
    }

    /// A repository that the user has not trusted must not choose who gets their key.
    pub fn refuse_projects(&self, layers: &Layers) -> Result<()> {
        match layers.texts(&self.keys).find(|(source, _)| matches!(source, Source::Project(_))) {
            Some((Source::Project(path), _)) => bail!(
                "{} sets {}, and the harness is not known to trust that folder; give that address as --upstream",
                path.display(),
                self.name()
            ),
            _ => Ok(()),
        }
    }

    /// A run's own settings cannot outrank these.
    pub fn refuse_managed(&self, layers: &Layers) -> Result<()> {
        match layers.texts(&self.keys).next() {
            Some((Source::Managed(path), _)) => bail!("{} fixes {}", path.display(), self.name()),
            _ => Ok(()),
        }
    }
}

/// The harnesses send even a loopback request to the network's proxy. Returns the variables that stop that.
pub fn loopback_exemption(layers: &Layers) -> Result<Vec<(&'static str, String)>> {
    let Some(name) = NETWORK_PROXIES.into_iter().find(|name| layers.variable(name).is_some()) else {
        return Ok(Vec::new());
    };
    ensure!(
        NETWORK_PROXIES.iter().any(|name| std::env::var_os(name).is_some()),
        "only the harness's settings have {name}, so our proxy could not reach the provider; export it too"
    );
    let lists = Vec::from_iter(EXEMPTIONS.iter().filter_map(|name| layers.variable(name)));
    let exempts = |list: &&str| list.split([',', ' ']).any(|host| [LOOPBACK, "*"].contains(&host));
    if !lists.is_empty() && lists.iter().all(exempts) {
        return Ok(Vec::new());
    }
    let list = [&lists[..], &[LOOPBACK]].concat().join(",");
    Ok(EXEMPTIONS.map(|name| (name, list.clone())).into())
}

/// For a harness that is started without us, whose variables we cannot mend.
pub fn require_loopback(layers: &Layers) -> Result<()> {
    ensure!(
        loopback_exemption(layers)?.is_empty(),
        "its requests to this machine would go to the network's proxy; add {LOOPBACK} to NO_PROXY and no_proxy"
    );
    Ok(())
}
