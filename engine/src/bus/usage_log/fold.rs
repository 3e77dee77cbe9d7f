//! Keeps the log small by adding old entries up. A total has the shape of an entry.

use std::collections::BTreeMap;

use super::entry::Labels;
use super::{DAY_MS, UsageEntry};

/// What a fold leaves, from the newest back: receipts, totals by conversation, and totals by day and project.
const KEPT_RECEIPTS: usize = 1000;
const KEPT_TOTALS: usize = 1500;
/// The sizes above which some model costs more. A total stays between two, so that its mean gives its price.
const PRICE_STEPS: [u64; 5] = [100_000, 128_000, 200_000, 272_000, 512_000];

#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Model,
    Day,
    Conversation,
}

pub fn fold(mut entries: Vec<UsageEntry>) -> Vec<UsageEntry> {
    let with_tools = entries.iter_mut().filter(|entry| !entry.tools.is_empty());
    let mut toolsets: BTreeMap<_, _> =
        with_tools.map(|entry| (entry.toolset.clone(), std::mem::take(&mut entry.tools))).collect();
    let mut kept = newest(&mut entries, KEPT_RECEIPTS);
    for (detail, limit) in
        [(Detail::Conversation, KEPT_TOTALS), (Detail::Day, KEPT_TOTALS), (Detail::Model, usize::MAX)]
    {
        entries = add_up(entries, detail);
        kept.splice(..0, newest(&mut entries, limit));
    }
    for entry in kept.iter_mut().rev() {
        entry.tools = toolsets.remove(&entry.toolset).unwrap_or_default();
    }
    kept
}

fn newest(entries: &mut Vec<UsageEntry>, count: usize) -> Vec<UsageEntry> {
    entries.split_off(entries.len().saturating_sub(count))
}

/// Oldest first.
fn add_up(entries: Vec<UsageEntry>, detail: Detail) -> Vec<UsageEntry> {
    let mut totals = BTreeMap::new();
    for entry in entries {
        let mut total = UsageEntry { v: entry.v, at: entry.at, ..UsageEntry::default() };
        let (session, labels) = (entry.conversation().into(), entry.labels);
        total.labels = match detail {
            Detail::Conversation => Labels { session, ..labels },
            Detail::Day => Labels { session: String::new(), held_out: None, process: 0, ..labels },
            Detail::Model => Labels {
                harness: labels.harness,
                subscription: labels.subscription,
                fast: labels.fast,
                ..Labels::default()
            },
        };
        let toolset = if detail == Detail::Conversation { entry.toolset } else { String::new() };
        let day = if detail == Detail::Model { 0 } else { entry.at / DAY_MS };
        let counts = &entry.counts;
        let size = [counts.usage, counts.plain.unwrap_or_default()].map(|usage| {
            PRICE_STEPS.partition_point(|&step| step < usage.input / (counts.billed + counts.pings).max(1))
        });
        let key = (
            day,
            entry.carrier.clone(),
            entry.model.clone(),
            total.labels.clone(),
            toolset.clone(),
            size,
            counts.pings > 0,
        );
        let total = totals.entry(key).or_insert(UsageEntry {
            carrier: entry.carrier,
            model: entry.model,
            toolset,
            ..total
        });
        total.counts += counts;
        total.called.extend(entry.called.into_iter().filter(|_| detail == Detail::Conversation));
    }
    let mut totals: Vec<_> = totals.into_values().collect();
    totals.sort_by_key(|total| total.at);
    totals
}
