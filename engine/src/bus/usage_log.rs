//! A receipt for each request that a carrier sends. docs/proxy.md gives the file format.
//!
//! A total has the shape of a receipt, so the file stays small by adding old lines up.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::base::counts::counts;
use crate::base::is_default;
use crate::base::lock;
use crate::bus::last_run::LastRun;
use crate::store::Store;
use crate::turn::outcome::{Action, Judging};
use crate::turn::outcome::{Outcome, StageStats};
use crate::turn::request::Request;

pub const FILE: &str = "receipts/v1.jsonl";
pub const DAY_MS: u64 = 24 * 60 * 60 * 1000;
const VERSION: u32 = 1;
const SIZE_LIMIT: u64 = 2 << 20;
const WRITES_PER_SIZE_CHECK: u32 = 64;
/// What a fold leaves: this many receipts, totals by day for this long, and one total before that.
const KEPT_RECEIPTS: usize = 1000;
const KEPT_DAYS: u64 = 366;
const MODEL_CHARACTERS: usize = 80;

counts! {
    /// What the provider said that it billed, in tokens.
    Usage {
        /// With what was read from the cache and written to it.
        input: u64,
        cache_read: u64,
        cache_write: u64,
        output: u64,
    }
}

counts! {
    StageWork {
        /// Made for this request.
        edits: u64,
        /// Bytes, with the edits that earlier requests made.
        saved: i64,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub requests: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stages: BTreeMap<String, StageWork>,
    /// Requests in which the scheduler chose to lose the prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub rewrites: u64,
    /// Requests of our own, which kept a prompt cache warm.
    #[serde(skip_serializing_if = "is_default")]
    pub pings: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub judging: Judging,
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        self.requests = self.requests.saturating_add(other.requests);
        self.bytes_before = self.bytes_before.saturating_add(other.bytes_before);
        self.bytes_after = self.bytes_after.saturating_add(other.bytes_after);
        self.rewrites = self.rewrites.saturating_add(other.rewrites);
        self.pings = self.pings.saturating_add(other.pings);
        self.usage += other.usage;
        self.judging += other.judging;
        for (stage, &work) in &other.stages {
            *self.stages.entry(stage.clone()).or_default() += work;
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UsageEntry {
    v: u32,
    /// Unix milliseconds.
    pub at: u64,
    pub carrier: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// Of the provider's reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Why the chain did not see the request, or why its reply did not arrive whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The stages that saw the request, for the carrier's mark.
    #[serde(skip)]
    chain: Option<Vec<StageStats>>,
    #[serde(flatten)]
    pub counts: Counts,
}

impl UsageEntry {
    /// Of a request that the chain did not see.
    pub fn unseen(at: u64, why: &str) -> UsageEntry {
        let counts = Counts { requests: 1, ..Counts::default() };
        UsageEntry { at, note: Some(why.into()), counts, ..UsageEntry::default() }
    }

    pub fn ping(at: u64, model: &str, status: u16, usage: Usage) -> UsageEntry {
        let counts = Counts { pings: 1, usage, ..Counts::default() };
        UsageEntry { at, model: model.into(), status: Some(status), counts, ..UsageEntry::default() }
    }

    pub fn of(request: &Request, outcome: &Outcome) -> UsageEntry {
        let stats = &outcome.stats;
        let mut counts = Counts {
            requests: 1,
            bytes_before: stats.bytes_before,
            bytes_after: stats.bytes_after,
            judging: outcome.judging,
            ..Counts::default()
        };
        for (stage, &saved) in &stats.saved {
            counts.stages.insert(stage.clone(), StageWork { edits: 0, saved });
        }
        for said in &outcome.notes.0 {
            match (said.action, counts.stages.get_mut(&said.stage)) {
                (Some(Action::Applied), Some(work)) => work.edits += u64::from(said.note.count.unwrap_or(0)),
                (Some(Action::Rewrote), _) => counts.rewrites = 1,
                _ => {}
            }
        }
        let model = request.model.chars().take_while(char::is_ascii_graphic).take(MODEL_CHARACTERS).collect();
        UsageEntry {
            at: request.now,
            model,
            chain: Some(stats.stages.clone()),
            counts,
            ..UsageEntry::default()
        }
    }

    /// The first newline ends any line that a killed process left half written.
    fn line(&self) -> String {
        format!("\n{}", serde_json::to_string(self).expect("a receipt always serialises"))
    }
}

/// Writes one carrier's receipts.
pub struct UsageLog {
    carrier: String,
    writes: AtomicU32,
    last_run: Mutex<Option<LastRun>>,
}

impl UsageLog {
    pub fn new(carrier: &str) -> UsageLog {
        UsageLog { carrier: carrier.into(), writes: AtomicU32::new(0), last_run: Mutex::default() }
    }

    pub fn write(&self, store: &dyn Store, receipt: UsageEntry) -> Result<(), Error> {
        let receipt = UsageEntry { v: VERSION, carrier: self.carrier.clone(), ..receipt };
        let is_due = self.writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WRITES_PER_SIZE_CHECK);
        if is_due && !store.read(FILE, SIZE_LIMIT)?.is_empty() {
            fold(store, receipt.at)?;
        }
        store.append(FILE, receipt.line().as_bytes())?;
        receipt.chain.map_or(Ok(()), |chain| {
            LastRun::renew(&mut lock(&self.last_run), store, &self.carrier, (receipt.at, &chain))
        })
    }
}

/// The receipts in the order written, and how many lines were none.
pub fn read(store: &dyn Store) -> Result<(Vec<UsageEntry>, usize), Error> {
    Ok(parse(&store.read(FILE, 0)?))
}

fn parse(bytes: &[u8]) -> (Vec<UsageEntry>, usize) {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = || bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let parsed = lines().filter_map(|line| serde_json::from_slice::<UsageEntry>(line).ok());
    let receipts: Vec<_> = parsed.filter(|receipt| receipt.v == VERSION).collect();
    let damaged = lines().count() - receipts.len();
    (receipts, damaged)
}

fn fold(store: &dyn Store, now: u64) -> Result<(), Error> {
    let bytes = store.read(FILE, 0)?;
    let (receipts, _) = parse(&bytes);
    let (old, kept) = receipts.split_at(receipts.len().saturating_sub(KEPT_RECEIPTS));
    let first_day = (now / DAY_MS).saturating_sub(KEPT_DAYS);
    let mut totals: BTreeMap<(u64, &str), UsageEntry> = BTreeMap::new();
    for receipt in old {
        let total =
            totals.entry(((receipt.at / DAY_MS).max(first_day), &receipt.carrier)).or_insert_with(|| {
                UsageEntry {
                    v: VERSION,
                    at: receipt.at,
                    carrier: receipt.carrier.clone(),
                    ..UsageEntry::default()
                }
            });
        total.counts += &receipt.counts;
    }
    let mut folded = totals.values().chain(kept).map(UsageEntry::line).collect::<String>().into_bytes();
    // What other carriers wrote meanwhile.
    folded.extend(store.read(FILE, bytes.len() as u64)?);
    store.replace(FILE, &folded)
}
