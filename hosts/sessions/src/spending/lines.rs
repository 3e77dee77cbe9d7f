//! The receipts in one line, for the commands that are about something else.

use std::collections::BTreeMap;

use anyhow::Result;
use jev_engine::base::words::{counted, size, tame};
use jev_engine::bus::usage_log::{self, DRY_RUN_CARRIER, UsageEntry};
use jev_engine::provider::cache::MINUTE_MS;
use jev_engine::store::Store;

use super::{Spending, Sum};
use crate::words::{dollars, dollars_of};

/// The largest of so many is taken for the main conversation's.
const RECENT_REQUESTS: usize = 8;

impl Sum {
    /// Such as "paid $5.50 and saved $0.42 (7.1%)", or in bytes where there is no price.
    pub(super) fn saving(&self) -> String {
        let (counts, money) = (&self.counts, self.dollars);
        if money.paid == 0.0 {
            let why = match self.unpriced.first().filter(|model| !model.is_empty()) {
                Some(model) => format!(" (no price is known for {})", tame(model)),
                None => String::new(),
            };
            return format!(
                "left out {} of text{why}",
                size(counts.bytes_before as i64 - counts.bytes_after as i64)
            );
        }
        let unpriced =
            self.unpriced.iter().map(|model| format!(", without {}, which has no price", tame(model)));
        let basis = if self.has_subscription { " at API prices" } else { "" };
        let unpriced: String = unpriced.collect();
        format!(
            "paid {}{basis} and saved {}{unpriced}",
            dollars(money.paid),
            dollars_of(money.saved, money.plain)
        )
    }
}

/// What the proxy with this process id has saved since then, net. None if it carried no request.
pub fn exit_line(home: &dyn Store, process: u32, since: u64) -> Result<Option<String>> {
    let spending = Spending::read(home, since)?;
    let sum = Sum::of(spending.real().filter(|receipt| receipt.entry.labels.process == process));
    let requests = sum.counts.requests as usize;
    Ok((requests > 0).then(|| format!("jev-wasm: in {} you {}.", counted(requests, "request"), sum.saving())))
}

/// One session's cost, its saving, and how long its cache still lives. `session` is the harness's id.
pub fn status_line(home: &dyn Store, session: &str, now: u64) -> Result<String> {
    let spending = Spending::price(home, usage_log::read_session(home, session)?)?;
    let sum = Sum::of(spending.real());
    let entries =
        || spending.real().map(|receipt| &receipt.entry).filter(|entry| entry.counts.usage.input > 0);
    // Side requests and subagents have caches of their own, which are worth less.
    let main = entries().rev().take(RECENT_REQUESTS).max_by_key(|entry| entry.counts.usage.input);
    let last_use = main
        .and_then(|main| entries().rfind(|entry| entry.history == main.history && entry.model == main.model));
    let cache = last_use.filter(|last| last.cache_ms > 0).map(|last| {
        match last.at.saturating_add(last.cache_ms).saturating_sub(now) {
            0 => " · cache expired".into(),
            left @ ..MINUTE_MS => format!(" · cache {} s", left / 1000),
            left => format!(" · cache {} min", left / MINUTE_MS),
        }
    });
    let money = match sum.dollars.paid > 0.0 && sum.unpriced.is_empty() {
        _ if sum.counts.requests == 0 => "no requests yet".into(),
        true => {
            let basis = if sum.has_subscription { " at API prices" } else { "" };
            format!(
                "{}{basis} · saved {}",
                dollars(sum.dollars.paid),
                dollars_of(sum.dollars.saved, sum.dollars.plain)
            )
        }
        false => sum.saving(),
    };
    let group = if main.is_some_and(|main| main.labels.held_out == Some(true)) { " · held out" } else { "" };
    Ok(format!("jev: {money}{group}{}", cache.unwrap_or_default()))
}

pub struct LastRequest {
    /// Unix milliseconds.
    pub at: u64,
    pub status: Option<u16>,
    /// Such as "paid $0.16 and saved $0.012 (7.1%)".
    pub saving: String,
    /// Why it was not shortened, or not further.
    pub why_not: Option<String>,
}

/// By harness, or by carrier where the harness is not known.
pub fn last_requests(home: &dyn Store) -> Result<BTreeMap<String, LastRequest>> {
    let spending = Spending::read(home, 0)?;
    let requests = spending.receipts.iter().filter(|receipt| receipt.entry.counts.requests > 0);
    let last: BTreeMap<_, _> = requests.map(|receipt| (receipt.entry.harness(), receipt)).collect();
    let describe = |(harness, receipt): (&str, &super::Priced)| {
        let (at, saving) = (receipt.entry.at, Sum::of([receipt]).saving());
        (
            harness.into(),
            LastRequest { at, status: receipt.entry.status, saving, why_not: why_not(&receipt.entry) },
        )
    };
    Ok(last.into_iter().map(describe).collect())
}

fn why_not(entry: &UsageEntry) -> Option<String> {
    let reasons = [
        entry.note.as_deref(),
        (entry.carrier == DRY_RUN_CARRIER).then_some("it was a dry run"),
        (entry.labels.held_out == Some(true)).then_some("its conversation is in the holdout"),
        Some(&*entry.hindrance).filter(|hindrance| !hindrance.is_empty()),
        (entry.counts.bytes_after >= entry.counts.bytes_before)
            .then_some("none of its new results had anything to shorten"),
    ];
    reasons.into_iter().flatten().next().map(tame)
}
