//! How many pings a request gets: as many as the user's pauses promise to repay, and its bill can risk.

use super::Conversation;
use super::cache::FIXED_BYTES;
use crate::outline::format::Format;
use crate::provider::cache::{HOUR_MS, OUTPUT_PRICE};
use crate::provider::keep_warm::{self, KeepWarm, LEFT};
use crate::provider::models::Model;
use crate::store::Store;
use crate::turn::pauses;

/// Pings may cost a conversation this share of its bill, beyond what they have saved it.
const RISKED_SHARE: f64 = 0.04;
/// A cache of an hour is seldom missed, so there is less to gain.
const RISKED_SHARE_OF_LONG_CACHE: f64 = 0.01;
/// A conversation with this many replies counts as one that the user will leave some day.
const REPLIES_THAT_COUNT: u32 = 8;

/// In bytes at the input price, for the history as it is now and for those that a compaction ended.
#[derive(Default)]
pub(super) struct Allowance {
    current: f64,
    earlier: f64,
}

impl Conversation {
    pub(super) fn plan_pings(&mut self, store: &dyn Store, model: Model) -> Option<KeepWarm> {
        let (outline, request, config) = (&self.outline, &self.request, &self.setup.config);
        let is_marked = outline.marked_lifetime_ms().or(request.cache.lifetime_ms).is_some();
        let is_turn = !request.compaction && !request.cold && outline.replies() > 0;
        let is_open = outline.format() == Format::Anthropic && model.is_claude && is_marked && is_turn;
        if !(request.may_ping && config.keep_warm && self.is_switched_on() && is_open) {
            return None;
        }
        let terms = self.stated_terms(model);
        let lifetime_ms = terms.lifetime_ms.filter(|&lifetime| lifetime > 0)?;
        let every_ms = keep_warm::interval_ms(lifetime_ms);
        match self.ledger.head().map(|head| (request.now.saturating_sub(head.at), head.anchors)) {
            Some((pause_ms, _)) if pause_ms >= every_ms => pauses::note(store, pause_ms),
            Some((_, anchors))
                if outline.replies() == REPLIES_THAT_COUNT && anchors < outline.anchor_count() =>
            {
                pauses::note(store, LEFT)
            }
            Some(_) => {}
            None => self.allowance.earlier += self.allowance.current,
        }

        let size = |anchors| FIXED_BYTES + outline.billed_before(outline.item_at(anchors)) as f64;
        let past =
            self.ledger.records().map(|record| (record.at, size(record.anchors), record.verdict.pinged_ms));
        let (mut bill, mut balance) =
            (OUTPUT_PRICE * outline.totals_before(outline.len()).output as f64, 0.0);
        let (mut last, now) = (None, (request.now, size(outline.anchor_count()), 0));
        for (at, size, pinged_ms) in past.chain([now]) {
            let (then, cached, span_ms) = last.replace((at, size, pinged_ms)).unwrap_or((at, 0.0, 0));
            let (pause_ms, times) = (at.saturating_sub(then), (span_ms / every_ms) as u32);
            // A request's second record brings only what it adds.
            bill += if pause_ms == 0 {
                terms.request(size - cached, 0.0)
            } else {
                terms.request(size, cached * terms.warmth(pause_ms))
            };
            balance += cached * KeepWarm { every_ms, times }.gain(terms, pause_ms);
        }
        let risked = if lifetime_ms < HOUR_MS { RISKED_SHARE } else { RISKED_SHARE_OF_LONG_CACHE };
        self.allowance.current = risked * bill + balance;
        let most = (self.allowance.earlier + self.allowance.current) / terms.request(now.1, now.1);
        KeepWarm::plan(terms, &pauses::latest(store), most as u32)
    }
}
