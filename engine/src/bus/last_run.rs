//! The mark that a plugin or hook leaves when it runs, for `jev-wasm doctor`.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::store::Store;
use crate::turn::outcome::StageStats;

const VERSION: u32 = 1;
/// A mark is renewed this seldom, so that it costs a turn nothing.
const PRECISION_MS: u64 = 60_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastRun {
    v: u32,
    /// Unix milliseconds.
    pub at: u64,
    /// Of jev-wasm.
    pub version: String,
    pub stages: Vec<StageStats>,
}

/// The name under which a harness's hooks leave their mark.
pub fn hooks_of(harness: &str) -> String {
    format!("{harness}-hooks")
}

/// The name under which `wrap` leaves its mark for a harness.
pub fn wrap_of(harness: &str) -> String {
    format!("{harness}-wrap")
}

fn file_name(runner: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '-';
    format!("runs/{:.64}.json", runner.replace(|character| !is_plain(character), "_"))
}

impl LastRun {
    /// None if the mark is missing or damaged. The next run writes it anew.
    pub fn load(store: &dyn Store, runner: &str) -> Option<LastRun> {
        let bytes = store.read(&file_name(runner), 0).ok()?;
        serde_json::from_slice(&bytes).ok().filter(|stored: &LastRun| stored.v == VERSION)
    }

    /// `known` is the mark as it was last seen.
    pub fn renew(
        known: &mut Option<LastRun>,
        store: &dyn Store,
        runner: &str,
        (at, stages): (u64, &[StageStats]),
    ) -> Result<(), Error> {
        let version = env!("CARGO_PKG_VERSION");
        let is_current = |known: &Option<LastRun>| {
            known.as_ref().is_some_and(|run| {
                run.at.abs_diff(at) < PRECISION_MS && run.version == version && run.stages == stages
            })
        };
        if !is_current(known) {
            *known = LastRun::load(store, runner);
        }
        if is_current(known) {
            return Ok(());
        }
        let run = known.insert(LastRun { v: VERSION, at, version: version.into(), stages: stages.into() });
        store.replace(&file_name(runner), &serde_json::to_vec(run).expect("a mark always serialises"))
    }
}
