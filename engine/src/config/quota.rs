//! Keeps what conversations leave in the home within `storage_mb`, by deleting what is missed least.
//!
//! Listing the files on each write would be slow. So every process pays ahead for what it writes, by
//! adding to a tally that all share, and whoever fills the tally sweeps.

use std::sync::{Arc, Mutex};

use crate::Error;
use crate::base::lock;
use crate::config;
use crate::config::Config;
use crate::store::{COPIES, LEDGERS, Listed, Store};

/// A byte for each step. The name gives the format.
const TALLY: &str = "tally-v1";
const STEP: u64 = 16 << 10;
/// A sweep frees this share of the limit, and the next is due once as much has been written.
const SHARES: u64 = 16;
const FOLDERS: [&str; 3] = [LEDGERS, COPIES, "approvals"];
/// For this long after its last request a conversation may be resumed, so saved copies go before its ledger.
const RESUMABLE_MS: u64 = 30 * 24 * 60 * 60 * 1000;
/// It is no record, so a conversation that finds it knows of the loss.
const TOMBSTONE: &[u8] = b"swept\n";
const CACHE_LIMIT: u64 = 1 << 30;

pub struct Bounded {
    store: Arc<dyn Store>,
    credit: Mutex<u64>,
}

impl Bounded {
    pub fn new(store: Arc<dyn Store>) -> Bounded {
        Bounded { store, credit: Mutex::new(0) }
    }

    fn pay(&self, bytes: usize) -> Result<(), Error> {
        let mut credit = lock(&self.credit);
        let steps = (bytes as u64).saturating_sub(*credit).div_ceil(STEP);
        *credit = *credit + steps * STEP - bytes as u64;
        if steps == 0 {
            return Ok(());
        }
        // A limit that cannot be read may well be higher than the default.
        let limit = Config::parse(&self.store.read(config::FILE, 0)?)?.storage_mb.saturating_mul(1 << 20);
        let owed = self.store.read(TALLY, 0)?.len() as u64 + steps;
        if owed * STEP > limit / SHARES {
            self.store.remove(TALLY)?;
            sweep(&*self.store, &FOLDERS, limit - (limit / SHARES).max(bytes as u64).min(limit))?;
            sweep_cache(&*self.store)?;
        }
        self.store.append(TALLY, &vec![b'.'; steps as usize])
    }
}

/// Compiled stages, which are made again when they are missed.
pub fn sweep_cache(store: &dyn Store) -> Result<(), Error> {
    sweep(store, &["cache"], CACHE_LIMIT)
}

fn sweep(store: &dyn Store, folders: &[&str], limit: u64) -> Result<(), Error> {
    let mut files = Vec::new();
    for folder in folders {
        files.extend(store.list(folder)?.into_iter().map(|file| (folder, file)));
    }
    let newest = files.iter().map(|(_, file)| file.modified).max().unwrap_or(0);
    let is_needed = |folder: &str, file: &Listed| folder != COPIES && newest - file.modified < RESUMABLE_MS;
    files.sort_by_key(|(folder, file)| std::cmp::Reverse((is_needed(folder, file), file.modified)));
    let mut total = 0;
    for (&folder, file) in files {
        total += file.size;
        let name = format!("{folder}/{}", file.name);
        match total > limit {
            true if folder != LEDGERS || !is_needed(folder, &file) => store.remove(&name)?,
            true if file.size > TOMBSTONE.len() as u64 => store.overwrite(&name, TOMBSTONE)?,
            _ => {}
        }
    }
    Ok(())
}

/// A failure to pay or sweep is no reason to lose a write.
impl Store for Bounded {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        self.store.read(name, offset)
    }

    fn size(&self, name: &str) -> Option<u64> {
        self.store.size(name)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let _ = self.pay(bytes.len());
        self.store.append(name, bytes)
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let _ = self.pay(bytes.len());
        self.store.replace(name, bytes)
    }

    fn overwrite(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let _ = self.pay(bytes.len());
        self.store.overwrite(name, bytes)
    }

    fn sync_soon(&self, name: &str) {
        self.store.sync_soon(name);
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.store.remove(name)
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, Error> {
        self.store.list(folder)
    }
}
