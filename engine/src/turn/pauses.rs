//! The user's latest long pauses, over all conversations. Losing them costs only a worse guess.

use crate::store::Store;

/// A line for each, in milliseconds. The name gives the format.
const FILE: &str = "pauses-v1";
const KEPT: usize = 64;

fn all(store: &dyn Store) -> Vec<u64> {
    let bytes = store.read(FILE, 0).unwrap_or_default();
    String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.trim().parse().ok()).collect()
}

pub fn latest(store: &dyn Store) -> Vec<u64> {
    let mut pauses = all(store);
    pauses.split_off(pauses.len().saturating_sub(KEPT))
}

pub fn note(store: &dyn Store, pause_ms: u64) {
    let lines = |pauses: &[u64]| pauses.iter().map(|pause| format!("{pause}\n")).collect::<String>();
    if all(store).len() >= 2 * KEPT {
        let _ = store.overwrite(FILE, lines(&latest(store)).as_bytes());
    }
    let _ = store.append(FILE, lines(&[pause_ms]).as_bytes());
}
