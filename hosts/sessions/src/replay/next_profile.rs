//! What the next profile would have made of a session that has just ended.

use std::path::PathBuf;

use anyhow::Result;
use jev_engine::bus::Bus;
use jev_engine::config::Profile;

use super::{Assumptions, Chain, Replay};
use crate::sources::{self, Reader};

/// In dollars, beyond what the bus's own profile saves on the requests since then. None without a price.
pub fn further_saving(bus: &Bus, next: Profile, files: &[PathBuf], since: u64) -> Result<Option<f64>> {
    let mut replay = Replay::new(bus, Assumptions { since, ..Assumptions::default() });
    replay.chains.push(Chain { profile: next, without: None });
    let reader = Reader { format: None, warn: &drop, advance: &drop };
    let total = replay.run(&reader, &sources::under(files, since))?.total();
    Ok((total.plain.dollars > 0.0).then(|| total.saved_by(1) - total.saved_by(0)))
}
