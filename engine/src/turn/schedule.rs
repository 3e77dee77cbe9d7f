//! When text that was already sent may change. Any such change loses the provider's prompt cache.
//!
//! Sizes are in bytes, and costs in bytes at the input price.

use crate::config::Config;
use crate::contract::Body;
use crate::outline::Outline;
use crate::provider::cache::{MINUTE_MS, OUTPUT_PRICE, Terms};

/// Where a batch costs nothing on every request, it must take this share off, or it would come on each.
const WORTHWHILE_SHARE: f64 = 0.1;
/// The share of cut results that the model asks for again, in recorded sessions.
const RECALL_CHANCE: f64 = 0.03;
const RECALL_CALL_BYTES: f64 = 250.0;
/// Once some of its thinking has been left out, a model writes this much more.
const RETHINKING_SHARE: f64 = 0.1;

/// What the provider is thought to hold of this request, and what is expected of the next ones.
#[derive(Debug, Clone, Copy)]
pub struct Outlook {
    pub terms: Terms,
    /// The messages that were sent before, as they were sent.
    pub cached: f64,
    /// Since they were last used, if that is known.
    pub idle_ms: Option<u64>,
    /// The chance that the provider still holds them.
    pub warmth: f64,
    /// The whole request, with its system prompt and tools.
    pub size: f64,
    /// Of an average reply.
    pub output: f64,
    pub near_limit: bool,
    /// How many further requests a rewrite may take to repay itself.
    pub horizon: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Batch {
    pub text: i64,
    pub thinking: u64,
    /// Results that the model may ask for again.
    pub recallable: usize,
    pub is_first_to_drop_thinking: bool,
}

impl Outlook {
    /// Why the batch should go now, if it should.
    pub fn reason_to_rewrite(&self, batch: Batch) -> Option<&'static str> {
        let Outlook { terms, cached, warmth, size, horizon, .. } = *self;
        let recalled = if batch.recallable > 0 { RECALL_CHANCE * batch.text as f64 } else { 0.0 };
        let saving = batch.text as f64 + batch.thinking as f64 - recalled;
        let detour = terms.request(size - saving, size) + OUTPUT_PRICE * RECALL_CALL_BYTES;
        let rethinking =
            if batch.is_first_to_drop_thinking { RETHINKING_SHARE * OUTPUT_PRICE * self.output } else { 0.0 };
        let gain_with = |warmth| {
            horizon * (terms.read * saving - rethinking)
                - terms.rewrite(cached.max(saving), saving, warmth)
                - RECALL_CHANCE * batch.recallable as f64 * detour
        };
        let is_worthwhile = saving >= WORTHWHILE_SHARE * cached;
        if batch.text <= 0 || gain_with(0.0) <= 0.0 {
            None
        } else if terms.lifetime_ms == Some(0) {
            is_worthwhile.then_some("the provider keeps no cache")
        } else if warmth == 0.0 {
            Some("the cache is cold")
        } else if self.near_limit && is_worthwhile {
            Some("the harness is about to compact")
        } else {
            (gain_with(warmth) >= 0.0).then_some("the saving repays the rewrite")
        }
    }
}

/// The longer a conversation has gone on, the longer it is likely to go on. A short cache gets half as long,
/// since it will soon be cold anyway, and the batch is free then.
pub fn horizon(outline: &Outline, config: &Config, terms: Terms) -> f64 {
    let is_short = terms.lifetime_ms.is_some_and(|lifetime| lifetime <= 5 * MINUTE_MS);
    let requests =
        (config.payback_share * f64::from(outline.replies())).min(f64::from(config.payback_requests));
    if is_short { requests / 2.0 } else { requests }
}

/// The first anchor of the recent stretch, which batches leave alone.
pub fn recent_from(outline: &Outline) -> u32 {
    let is_result = |item| matches!(outline.body(item), Body::Result(_));
    outline.anchor_from(jev_rules::recent_from(outline.len(), is_result, |item| outline.message_of(item)))
}
