//! With `holdout`, a share of new conversations goes unpruned, so that `stats` can compare the two groups.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::outline::Outline;
use crate::turn::request::Request;

const SEED: u64 = u64::from_le_bytes(*b"holdout\0");

/// Whether the conversation is held out. None if it is in neither group, as when it began before the
/// trial. `recorded` is what the ledger says of the request that this one continues, if there is one.
pub fn group(
    share: f64,
    request: &Request,
    outline: &Outline,
    recorded: Option<Option<bool>>,
) -> Option<bool> {
    if share == 0.0 || request.cold {
        return None;
    }
    // By its session where that is known, so that subagents and compacted histories stay in its group.
    let draw = match &*request.origin.session {
        "" => xxh3_64_with_seed(&outline.prefix_hash(outline.opening_length()).to_le_bytes(), SEED),
        session => xxh3_64_with_seed(session.as_bytes(), SEED),
    };
    recorded.filter(|_| outline.replies() > 0).unwrap_or(Some(draw as f64 <= share * u64::MAX as f64))
}
