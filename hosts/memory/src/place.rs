//! Which memory is meant.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jev_engine::config::{self, Config};
use jev_engine::store::Store;
use jev_native::Home;

use crate::{Access, Memory, Workspace};

#[derive(Clone)]
pub struct Place {
    pub home: Home,
    /// A folder in the workspace. None is the current one.
    pub folder: Option<PathBuf>,
}

impl Place {
    pub(crate) fn config(&self) -> Result<Config> {
        Ok(Config::parse(&self.home.read(config::FILE, 0)?)?)
    }

    pub fn workspace(&self) -> Result<Workspace> {
        Ok(Workspace::of(self.folder.as_deref().unwrap_or(Path::new(".")))?)
    }

    /// The same home, for an event that names its own folder.
    pub(crate) fn moved_to(&self, folder: Option<&str>) -> Place {
        Place { folder: folder.map(PathBuf::from).or(self.folder.clone()), home: self.home.clone() }
    }

    /// What has expired is deleted first, so that it is never returned.
    pub fn open(&self, access: Access) -> Result<Memory> {
        let keep_days = self.config()?.memory.keep_days;
        let memory = Memory::open(self.home.path(), &self.workspace()?, access)?;
        memory.expire(now(), keep_days)?;
        Ok(memory)
    }
}

/// Unix milliseconds.
pub fn now() -> i64 {
    jev_native::now() as i64
}
