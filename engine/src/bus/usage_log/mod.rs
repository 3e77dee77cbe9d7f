//! A receipt for each request that a carrier sends. docs/costs.md gives the file format.

mod entry;
mod fold;
mod plain;
mod steps;
mod toolset;

use std::collections::HashSet;
use std::sync::Mutex;

pub use entry::{Counts, StageWork, UsageEntry, session_key};
pub use steps::Steps;
pub use toolset::is_own_tool;

pub use crate::provider::usage::Usage;

use crate::Error;
use crate::base::lock;
use crate::bus::last_run::LastRun;
use crate::store::Store;

pub const FILE: &str = "receipts/v2.jsonl";
/// Its lines are those of version 2 with fewer fields. It is read where it lies, since an older plugin may still add to it.
const FILE_V1: &str = "receipts/v1.jsonl";
pub const DAY_MS: u64 = 24 * 60 * 60 * 1000;
/// Its receipts say what would have been saved.
pub const DRY_RUN_CARRIER: &str = "proxy-dry-run";
const VERSION: u32 = 2;
const SIZE_LIMIT: u64 = 4 << 20;
const WRITES_PER_SIZE_CHECK: u64 = 64;

/// Writes one carrier's receipts.
pub struct UsageLog {
    carrier: String,
    /// Held for a whole write, since a fold would lose what another thread adds at its end.
    written: Mutex<Written>,
}

#[derive(Default)]
struct Written {
    count: u64,
    last_run: Option<LastRun>,
    /// Those whose tools have been written out since the size was last checked.
    toolsets: HashSet<String>,
}

impl UsageLog {
    pub fn new(carrier: &str) -> UsageLog {
        UsageLog { carrier: carrier.into(), written: Mutex::default() }
    }

    pub fn write(&self, store: &dyn Store, entry: UsageEntry) -> Result<(), Error> {
        let mut entry = UsageEntry { v: VERSION, carrier: self.carrier.clone(), ..entry };
        let Written { count, last_run, toolsets } = &mut *lock(&self.written);
        if std::mem::replace(count, *count + 1).is_multiple_of(WRITES_PER_SIZE_CHECK) {
            toolsets.clear();
            if !store.read(FILE, SIZE_LIMIT)?.is_empty() {
                fold_file(store)?;
            }
        }
        if !entry.tools.is_empty() && !toolsets.insert(entry.toolset.clone()) {
            entry.tools.clear();
        }
        store.append(FILE, line(&entry).as_bytes())?;
        entry.chain.map_or(Ok(()), |chain| LastRun::renew(last_run, store, &self.carrier, (entry.at, &chain)))
    }
}

/// The receipts in the order written, each with its `plain` usage, and how many lines were none.
pub fn read(store: &dyn Store) -> Result<(Vec<UsageEntry>, usize), Error> {
    let (old, new) = (store.read(FILE_V1, 0)?, store.read(FILE, 0)?);
    let entries = parse(lines(&old).chain(lines(&new)));
    let damaged = lines(&old).chain(lines(&new)).count() - entries.len();
    Ok((plain::settle(entries), damaged))
}

/// The same for one of the harness's sessions, without parsing the others.
pub fn read_session(store: &dyn Store, session: &str) -> Result<Vec<UsageEntry>, Error> {
    let (bytes, key) = (store.read(FILE, 0)?, session_key(session));
    let line_around = |at: usize| {
        let start = memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |newline| newline + 1);
        &bytes[start..memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |length| at + length)]
    };
    Ok(plain::settle(parse(memchr::memmem::find_iter(&bytes, &key).map(line_around))))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
}

fn parse<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<UsageEntry> {
    let entries = lines.filter_map(|line| serde_json::from_slice::<UsageEntry>(line).ok());
    entries.filter(|entry| (1..=VERSION).contains(&entry.v)).collect()
}

/// The first newline ends any line that a killed process left half written.
fn line(entry: &UsageEntry) -> String {
    format!("\n{}", serde_json::to_string(entry).expect("a receipt always serialises"))
}

fn fold_file(store: &dyn Store) -> Result<(), Error> {
    let bytes = store.read(FILE, 0)?;
    let folded = fold::fold(plain::settle(parse(lines(&bytes))));
    let mut folded = folded.iter().map(line).collect::<String>().into_bytes();
    // What other carriers wrote meanwhile.
    folded.extend(store.read(FILE, bytes.len() as u64)?);
    store.replace(FILE, &folded)
}
