//! What `memory`, `mcp` and `hook` share: where memory is, and the operations on it.

pub mod import;
pub mod judged;
pub mod operations;
mod prune_plan;
pub mod redactor;
pub mod serve;
pub mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use jev_engine::config;
use jev_engine::config::Config;
use jev_engine::store::Store;
use jev_memory::{Access, Memory, Workspace};
use jev_native::Home;

/// In bytes, for a hook's event and an HTTP body.
pub const REQUEST_LIMIT: usize = 8 << 20;

#[derive(Args, Clone)]
pub struct Place {
    /// The jev-wasm home [default: JEV_WASM_HOME, else ~/.jev/wasm]
    #[arg(long, value_name = "DIR", global = true)]
    home: Option<PathBuf>,
    /// A folder in the git worktree whose memory is meant [default: the current one]
    #[arg(long, value_name = "DIR", global = true)]
    workspace: Option<PathBuf>,
}

impl Place {
    pub fn home(&self) -> Result<Home> {
        Ok(self.home.as_ref().map_or_else(Home::locate, |path| Ok(Home::new(path)))?)
    }

    pub fn config(&self) -> Result<Config> {
        Ok(Config::parse(&self.home()?.read(config::FILE, 0)?)?)
    }

    pub fn workspace(&self) -> Result<Workspace> {
        Ok(Workspace::of(self.workspace.as_deref().unwrap_or(Path::new(".")))?)
    }

    /// The same home, for an event that names its own folder.
    pub fn moved_to(&self, folder: Option<&str>) -> Place {
        Place { workspace: folder.map(PathBuf::from).or(self.workspace.clone()), home: self.home.clone() }
    }

    /// What has expired is deleted first, so that it is never returned.
    pub fn open(&self, access: Access) -> Result<Memory> {
        let keep_days = self.config()?.memory.keep_days;
        let memory = Memory::open(self.home()?.path(), &self.workspace()?, access)?;
        memory.expire(now(), keep_days)?;
        Ok(memory)
    }
}

/// Unix milliseconds.
pub fn now() -> i64 {
    jev_native::now() as i64
}
