//! Prices requests. docs/savings.md explains the model, which errs against pruning.

use std::iter::Sum;

use jev_engine::provider::models::Model;
use serde::Serialize;

use crate::input::Usage;

/// The system prompt and tools, which recordings lack and no stage can shorten.
const FIXED_BYTES: f64 = 60_000.0;
const BYTES_PER_TOKEN: f64 = 4.0;
/// Used only where the recording does not say whether the cache was hit.
const CACHE_LIFETIME_MS: u64 = 5 * 60 * 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Break {
    /// The recording shows a miss, or the history is new.
    Cold,
    /// We changed text that was sent before.
    Rewrite,
}

/// One request.
#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub plain: Bill,
    pub pruned: Bill,
    pub cache_break: Option<Break>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Bill {
    pub bytes: u64,
    /// Both estimated. Billed tokens are weighted by the cache's prices.
    pub tokens: f64,
    pub billed_tokens: f64,
}

impl Sum for Bill {
    fn sum<I: Iterator<Item = Bill>>(bills: I) -> Bill {
        bills.fold(Bill::default(), |sum, bill| Bill {
            bytes: sum.bytes + bill.bytes,
            tokens: sum.tokens + bill.tokens,
            billed_tokens: sum.billed_tokens + bill.billed_tokens,
        })
    }
}

impl Bill {
    pub fn against(self, plain: Bill) -> f64 {
        if plain.billed_tokens > 0.0 { self.billed_tokens / plain.billed_tokens } else { 1.0 }
    }
}

pub struct Meter {
    prices: Model,
    last: Option<(Point, u64, Option<Usage>)>,
}

impl Meter {
    pub fn new(prices: Model) -> Meter {
        Meter { prices, last: None }
    }

    pub fn charge(&mut self, plain: u64, pruned: u64, at: u64, usage: Option<Usage>, rewrote: bool) -> Point {
        let warm = self.last.filter(|&(_, then, before)| match (usage, before) {
            (Some(now), Some(before)) if now.input > 0.0 && before.input > 0.0 => {
                now.cached >= before.input / 2.0
            }
            _ => at.saturating_sub(then) <= CACHE_LIFETIME_MS,
        });
        let Model { cache_read, cache_write, .. } = self.prices;
        let bill = |bytes: u64, cached: u64| {
            let fixed = FIXED_BYTES * if warm.is_some() { cache_read } else { cache_write };
            let billed =
                fixed + cache_read * cached as f64 + cache_write * bytes.saturating_sub(cached) as f64;
            Bill { bytes, tokens: bytes as f64 / BYTES_PER_TOKEN, billed_tokens: billed / BYTES_PER_TOKEN }
        };
        let point = Point {
            plain: bill(plain, warm.map_or(0, |(last, ..)| last.plain.bytes)),
            pruned: bill(pruned, warm.filter(|_| !rewrote).map_or(0, |(last, ..)| last.pruned.bytes)),
            cache_break: if warm.is_none() { Some(Break::Cold) } else { rewrote.then_some(Break::Rewrite) },
        };
        self.last = Some((point, at, usage));
        point
    }
}
