//! The registry's file and its lock.

use super::{Fault, Registry, require};
use crate::Error;
use crate::store::Store;

pub const FILE: &str = "v1/registry.json";
const LOCK: &str = "v1/registry.lock";
/// A writer holds the lock for milliseconds. This frees one whose owner is unknown or whose id was reused.
const LOCK_EXPIRY_MS: u64 = 60_000;

/// What came of trying to create a lock file.
pub enum Lock {
    Taken,
    Held { age_ms: u64 },
}

/// `JEV_BUS_HOME`, or `~/.jev/bus`.
pub trait Folder: Store {
    /// Creates the file with this process's id in it, unless it exists.
    fn lock(&self, name: &str) -> Result<Lock, Error>;
    /// True where the host cannot tell.
    fn is_running(&self, process: u32) -> bool;
}

fn lock(folder: &dyn Folder) -> Result<(), Fault> {
    let Lock::Held { age_ms } = folder.lock(LOCK)? else { return Ok(()) };
    let owner = folder.read(LOCK, 0)?;
    let process = String::from_utf8_lossy(&owner).trim().parse().ok();
    let is_abandoned = age_ms > LOCK_EXPIRY_MS || process.is_some_and(|process| !folder.is_running(process));
    // Another writer may have found the same, and put its own lock there by now.
    if is_abandoned && folder.read(LOCK, 0)? == owner {
        folder.remove(LOCK)?;
    }
    require(matches!(folder.lock(LOCK)?, Lock::Taken), "locked", "another process is writing it; try again")
}

impl Registry {
    pub fn load(folder: &dyn Folder) -> Result<Registry, Fault> {
        Registry::parse(&folder.read(FILE, 0)?)
    }

    /// Changes the file under its lock, wholly or not at all.
    pub fn update<T>(
        folder: &dyn Folder,
        change: impl FnOnce(&mut Registry) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        lock(folder)?;
        let result = Registry::load(folder).and_then(|mut registry| {
            let report = change(&mut registry)?;
            match registry.is_empty() {
                true => folder.remove(FILE)?,
                false => folder.replace(FILE, registry.text()?.as_bytes())?,
            }
            Ok(report)
        });
        folder.remove(LOCK)?;
        result
    }
}
