//! What a conversation knows of its prompt cache, from its requests, their replies and its pings.

use super::Conversation;
use crate::provider::cache::{Billed, Observed, Stated, Terms};
use crate::provider::keep_warm;
use crate::provider::models::Model;
use crate::turn::outcome::{Action, Outcome};
use crate::turn::schedule::{self, Outlook};

/// The system prompt and tools, where no reply has told their size.
pub(super) const FIXED_BYTES: f64 = 55_000.0;
/// In tool results on recent models.
const BYTES_PER_TOKEN: f64 = 2.3;

#[derive(Default)]
pub(super) struct Exchanges {
    observed: Observed,
    /// The pause before the latest request, if that sent again all of the one before it.
    idle_ms: Option<u64>,
    /// When the cache was last used, where the carrier reports its pings.
    used_at: Option<u64>,
}

impl Conversation {
    /// The reply to the latest request was billed so.
    pub fn hear(&mut self, billed: Billed) {
        let exchanges = &mut self.exchanges;
        exchanges.observed.hear(billed, exchanges.idle_ms.take());
    }

    /// The latest request, or a ping of it, was sent at this time. No later ping is taken for granted.
    pub fn cache_used(&mut self, at: u64) {
        self.exchanges.used_at = Some(at);
    }

    /// What the latest request's cache charges.
    pub fn cache_terms(&self) -> Terms {
        self.terms(self.model.unwrap_or_else(|| Model::named(&self.request.model, &self.setup.config.models)))
    }

    fn terms(&self, model: Model) -> Terms {
        self.stated_terms(model).corrected_by(&self.exchanges.observed)
    }

    /// Pings go by these, since a cache that once lived longer may have been renewed by another request.
    pub(super) fn stated_terms(&self, model: Model) -> Terms {
        let stated = self.request.cache;
        let lifetime_ms = self.outline.marked_lifetime_ms().or(stated.lifetime_ms);
        Terms::new(model, Stated { lifetime_ms, ..stated })
    }

    fn idle_ms(&self, model: Model) -> Option<u64> {
        let head = self.ledger.head()?;
        let pause = self.request.now.saturating_sub(head.at);
        let every_ms = keep_warm::interval_ms(self.stated_terms(model).lifetime_ms.unwrap_or(0));
        let planned = head.verdict.pinged_ms.min(pause - pause % every_ms);
        let reported = self.exchanges.used_at.and_then(|at| at.checked_sub(head.at));
        Some(pause.saturating_sub(reported.unwrap_or(planned)))
    }

    pub(super) fn outlook(&mut self, model: Model, was_seen: bool) -> Outlook {
        if let Some(billed) = self.request.last_billed {
            self.hear(billed);
        }
        let (outline, terms) = (&self.outline, self.terms(model));
        let idle_ms = self.idle_ms(model);
        let (cached_items, warmth) = match self.recorded_items().zip(idle_ms) {
            Some((items, idle_ms)) => (items, terms.warmth(idle_ms)),
            // The harness rewrote the history.
            None if was_seen => (0, 0.0),
            // It was going on before we came, so the provider may well hold it.
            None => (outline.after_model(), 1.0),
        };
        let saved =
            self.in_force.saved().values().sum::<i64>() as f64 + self.in_force.thinking.bytes(outline) as f64;
        let sent = |items| (outline.billed_before(items) as f64 - saved).max(0.0);
        let told = self.exchanges.observed.tokens as f64 * BYTES_PER_TOKEN;
        Outlook {
            terms,
            cached: sent(cached_items),
            idle_ms,
            warmth,
            size: told.max(FIXED_BYTES + sent(outline.len())),
            output: outline.totals_before(outline.len()).output as f64 / f64::from(outline.replies().max(1)),
            near_limit: self.request.near_limit,
            horizon: schedule::horizon(outline, &self.setup.config, terms),
        }
    }

    /// The request is about to be sent.
    pub(super) fn begin_exchange(&mut self, outlook: Outlook, outcome: &Outcome) {
        let is_unchanged = outcome.notes.of(Action::Rewrote).next().is_none();
        (self.exchanges.idle_ms, self.exchanges.used_at) = (outlook.idle_ms.filter(|_| is_unchanged), None);
    }
}
