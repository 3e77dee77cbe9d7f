//! Works out what each request would have been billed without jev-wasm, from what it was billed.

use std::collections::HashMap;

use super::{Steps, Usage, UsageEntry};
use crate::provider::cache::HOUR_MS;
use crate::provider::usage::{Calibration, usual_tokens_per_byte};

/// The longest run of requests whose replies each came late.
const LATE_REPLIES: usize = 1000;

/// Gives every entry its `plain` usage. Those that a fold has settled keep theirs.
pub fn settle(entries: Vec<UsageEntry>) -> Vec<UsageEntry> {
    let mut entries = join_replies(entries);
    let mut histories: HashMap<_, Vec<&mut UsageEntry>> = HashMap::new();
    for entry in &mut entries {
        let is_refused = entry.status.is_some_and(|status| status >= 400);
        // Its retry has the same steps.
        if is_refused {
            entry.counts.steps = Steps::default();
        }
        // Gateways and harnesses leave out which of Claude's two caches was written.
        let usage = &mut entry.counts.usage;
        if entry.cache_ms == HOUR_MS && entry.model.contains("claude") && usage.cache_write_1h == 0 {
            usage.cache_write_1h = usage.cache_write;
        }
        let key = (entry.labels.session.clone(), entry.history.clone(), entry.model.clone());
        histories.entry(key).or_default().push(entry);
    }
    histories.into_values().for_each(settle_history);
    entries
}

fn join_replies(entries: Vec<UsageEntry>) -> Vec<UsageEntry> {
    let (mut joined, mut requests) = (Vec::<UsageEntry>::new(), HashMap::<_, Vec<usize>>::new());
    for entry in entries {
        let (counts, own) = (&entry.counts, requests.entry(entry.labels.session.clone()).or_default());
        if counts.requests + counts.pings > 0 {
            own.extend((counts.requests == 1 && counts.usage.input == 0).then_some(joined.len()));
            joined.push(entry);
            continue;
        }
        // A plugin may hear of a reply only after the next request. A second reply in a row shows that, and
        // each moves back by one. A reply to a request that the plugin never saw has no model to price it by.
        let recent = &own[own.len().saturating_sub(LATE_REPLIES)..];
        let Some(unbilled) = recent.iter().rposition(|&at| joined[at].counts.usage.input == 0) else {
            continue;
        };
        let mut usage = counts.usage;
        for &at in recent[unbilled..].iter().rev() {
            joined[at].counts.plain = None;
            usage = std::mem::replace(&mut joined[at].counts.usage, usage);
        }
    }
    joined
}

fn removed_bytes(entry: &UsageEntry) -> f64 {
    entry.counts.bytes_before as f64 - entry.counts.bytes_after as f64 - entry.added_bytes as f64
}

fn is_billed_request(entry: &UsageEntry) -> bool {
    !entry.history.is_empty() && entry.counts.requests == 1 && entry.counts.usage.input > 0
}

fn tokens_per_byte(entries: &[&mut UsageEntry]) -> f64 {
    let (mut calibration, mut previous) = (Calibration::default(), None::<&UsageEntry>);
    for entry in entries.iter().filter(|entry| is_billed_request(entry)) {
        if let Some(previous) = previous.filter(|_| entry.counts.rewrites == 0) {
            let sent = entry.arrived_bytes as f64 - (removed_bytes(entry) - removed_bytes(previous));
            calibration.add(&previous.counts.usage, &entry.counts.usage, sent);
        }
        previous = Some(entry);
    }
    calibration.tokens_per_byte().unwrap_or_else(|| usual_tokens_per_byte(&entries[0].model))
}

/// The last request that was billed.
#[derive(Clone, Copy)]
struct Previous {
    at: u64,
    usage: Usage,
    plain: Usage,
    bytes: u64,
    removed_bytes: f64,
    thinking_bytes: u64,
}

/// What carries over from request to request.
#[derive(Default)]
struct History {
    tokens_per_byte: f64,
    first: Usage,
    previous: Option<Previous>,
    /// The provider has cached some of it, so it would have without us.
    is_cached: bool,
    /// Since the last request that was billed.
    was_pinged: bool,
    was_rewritten: bool,
}

fn settle_history(entries: Vec<&mut UsageEntry>) {
    let mut history = History { tokens_per_byte: tokens_per_byte(&entries), ..History::default() };
    for entry in entries {
        let usage = entry.counts.usage;
        history.was_pinged |= entry.counts.pings > 0;
        history.was_rewritten |= entry.counts.rewrites > 0;
        history.is_cached |= usage.cache_read + usage.cache_write > 0;
        let plain = match entry.counts.requests {
            0 => Usage::default(),
            _ if is_billed_request(entry) => history.request(entry),
            _ => usage,
        };
        if entry.counts.plain.is_none() {
            let billed = if usage.input > 0 { entry.counts.requests } else { 0 };
            entry.counts.plain = Some(plain);
            (entry.counts.billed, entry.counts.cold) =
                (billed, if usage.cache_read == 0 { billed } else { 0 });
        }
    }
}

impl History {
    fn request(&mut self, entry: &UsageEntry) -> Usage {
        let (usage, steps, removed_bytes) = (entry.counts.usage, entry.counts.steps, removed_bytes(entry));
        let own_bytes = (steps.recalled_bytes + steps.evidence_bytes) as f64;
        let (was_pinged, was_rewritten) =
            (std::mem::take(&mut self.was_pinged), std::mem::take(&mut self.was_rewritten));
        // A history that has shrunk was rewound or compacted.
        self.previous.take_if(|previous| entry.counts.bytes_before < previous.bytes);
        let plain = match self.previous {
            None => {
                self.first = usage;
                let removed = self.tokens_per_byte * (removed_bytes - own_bytes);
                let found = if 2 * usage.cache_read > usage.input { removed } else { 0.0 };
                usage.resized(usage.input as f64 + removed, usage.cache_read as f64 + found)
            }
            Some(previous) => {
                let removed_before = previous.plain.input as f64 - previous.usage.input as f64;
                let mut newly_removed =
                    self.tokens_per_byte * (removed_bytes - previous.removed_bytes - own_bytes);
                // Thinking is often sent sealed, so only the provider's count tells how much went.
                if entry.thinking_bytes > previous.thinking_bytes {
                    let grown = (previous.usage.input + previous.usage.output) as f64
                        + self.tokens_per_byte * (entry.arrived_bytes as f64 - own_bytes);
                    newly_removed = newly_removed.max(grown - usage.input as f64);
                }
                let input = usage.input as f64 + removed_before + newly_removed;
                let has_expired =
                    entry.cache_ms > 0 && entry.at.saturating_sub(previous.at) >= entry.cache_ms;
                let read = match () {
                    () if has_expired && was_pinged => self.first.cache_read.min(usage.cache_read) as f64,
                    () if was_rewritten
                        && self.is_cached
                        && !has_expired
                        && input >= previous.plain.input as f64 =>
                    {
                        previous.plain.input as f64
                    }
                    () => {
                        usage.cache_read as f64
                            + usage.share_found(&previous.usage, self.first.input) * removed_before
                    }
                };
                usage.resized(input, read)
            }
        };
        let recall_call = self.previous.map_or(0, |previous| previous.usage.output);
        let plain = entry.counts.plain.filter(|settled| settled.input > 0).unwrap_or(plain);
        let (bytes, thinking_bytes) = (entry.counts.bytes_before, entry.thinking_bytes);
        self.previous = Some(Previous { at: entry.at, usage, plain, bytes, removed_bytes, thinking_bytes });
        // Without the recall, the request before this one would have got this one's answer.
        match steps.detours > 0 {
            true => Usage { output: usage.output.saturating_sub(recall_call), ..Usage::default() },
            false => plain,
        }
    }
}
