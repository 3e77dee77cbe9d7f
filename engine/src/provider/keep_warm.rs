//! When to renew a prompt cache by sending the last request again, which costs a read and no output.

use serde::Serialize;

use crate::provider::cache::{MINUTE_MS, Terms};

const MOST_PINGS: u32 = 6;
/// A ping leaves this much earlier than the cache would end, or a fifth of its lifetime.
const MARGIN_MS: u64 = 20_000;
/// The pause of a user who does not come back.
pub const LEFT: u64 = u64::MAX;
/// Pauses in minutes, about as they are spread in recorded sessions. They stand in until the user has
/// made some, and together count for as much as four of those.
const USUAL_PAUSES: [(u64, f64); 8] =
    [(7, 1.1), (12, 0.6), (20, 0.4), (30, 0.25), (50, 0.25), (90, 0.2), (480, 0.5), (LEFT, 0.7)];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct KeepWarm {
    /// Counted from the start of the request.
    pub every_ms: u64,
    pub times: u32,
}

pub fn interval_ms(lifetime_ms: u64) -> u64 {
    (lifetime_ms - MARGIN_MS.min(lifetime_ms / 5)).max(1)
}

impl KeepWarm {
    /// The number of pings, up to `most`, with the highest expected gain. None if none has any.
    pub fn plan(terms: Terms, pauses_ms: &[u64], most: u32) -> Option<KeepWarm> {
        let every_ms = interval_ms(terms.lifetime_ms?);
        let usual = USUAL_PAUSES.map(|(minutes, weight)| (minutes.saturating_mul(MINUTE_MS), weight));
        let expected = |plan: KeepWarm| -> f64 {
            let pauses = pauses_ms.iter().map(|&pause| (pause, 1.0)).chain(usual);
            pauses.map(|(pause, weight)| weight * plan.gain(terms, pause)).sum()
        };
        let plans = (1..=most.min(MOST_PINGS)).rev().map(|times| KeepWarm { every_ms, times });
        let best = plans.map(|plan| (plan, expected(plan))).max_by(|a, b| a.1.total_cmp(&b.1));
        best.filter(|&(_, gain)| gain > 0.0).map(|(plan, _)| plan)
    }

    pub fn span_ms(self) -> u64 {
        self.every_ms.saturating_mul(self.times.into())
    }

    /// What it saves in such a pause, less what its pings cost, for each unit of the request's size.
    pub fn gain(self, terms: Terms, pause_ms: u64) -> f64 {
        let pings = (pause_ms / self.every_ms).min(self.times.into());
        let warmth_gained = terms.warmth(pause_ms - pings * self.every_ms) - terms.warmth(pause_ms);
        terms.request(1.0, 0.0) - terms.request(1.0, warmth_gained) - pings as f64 * terms.request(1.0, 1.0)
    }
}
