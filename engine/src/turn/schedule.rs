//! When text that was already sent may change. Any such change loses the provider's prompt cache.

use crate::config::Config;
use crate::contract::Body;
use crate::outline::Outline;
use crate::provider::models::Model;

/// The newest messages and results, which the model is still working with.
const RECENT: usize = 16;
const IDLE_MS: u64 = 60 * 60 * 1000;
/// After a pause of five minutes to an hour, this share of recorded requests missed the cache.
const PAUSE_MS: u64 = 5 * 60 * 1000;
const MISSES_AFTER_PAUSE: f64 = 0.37;
/// Before a compaction, a batch must put that off for a while, or it would come on every request.
const WORTHWHILE_SHARE: f64 = 0.1;

/// What the provider is thought to hold of this request.
#[derive(Debug, Clone, Copy)]
pub struct Cache {
    pub model: Model,
    pub bytes: u64,
    pub idle_ms: u64,
    pub near_limit: bool,
    /// How many further requests a rewrite may take to repay itself.
    pub horizon: f64,
}

impl Cache {
    /// Why a batch that saves this much should go now, if it should.
    pub fn reason_to_rewrite(&self, saving: i64) -> Option<&'static str> {
        let (cached, saving) = (self.bytes as f64, saving as f64);
        let Model { cache_read, cache_write, .. } = self.model;
        let missed = if self.idle_ms > PAUSE_MS { MISSES_AFTER_PAUSE } else { 0.0 };
        let cost =
            cache_write * (cached - saving) - (missed * cache_write + (1.0 - missed) * cache_read) * cached;
        if saving <= 0.0 {
            None
        } else if self.bytes == 0 || self.idle_ms >= IDLE_MS {
            Some("the cache is cold")
        } else if self.near_limit && saving >= WORTHWHILE_SHARE * cached {
            Some("the harness is about to compact")
        } else {
            (self.horizon * cache_read * saving >= cost).then_some("the saving repays the rewrite")
        }
    }
}

/// The longer a conversation has gone on, the longer it is likely to go on.
pub fn horizon(outline: &Outline, config: &Config) -> f64 {
    (config.payback_share * f64::from(outline.replies())).min(f64::from(config.payback_requests))
}

/// The first anchor of the recent stretch, which batches leave alone.
pub fn recent_from(outline: &Outline) -> u32 {
    let is_result = |item| matches!(outline.body(item), Body::Result(_));
    let starts_unit = |&item: &u32| {
        is_result(item)
            || item == 0
            || outline.message_of(item - 1) != outline.message_of(item)
            || is_result(item - 1)
    };
    (0..outline.len()).rev().filter(starts_unit).nth(RECENT - 1).map_or(0, |item| outline.anchor_from(item))
}
