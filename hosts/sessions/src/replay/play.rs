//! Sends one history through one chain, request by request, with the agent's behaviour held fixed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jev_engine::bus::{Bus, Held};
use jev_engine::outline::Delta;
use jev_engine::provider::cache;
use jev_engine::provider::usage::Usage;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::request::{RECALL_TOOL, Request};

use super::figures::Bill;
use super::meter::{Meter, Sent};
use super::needs::{Miss, Visibility, Wanted};
use super::script::Script;

pub struct Played {
    /// Both by request.
    pub bills: Vec<Bill>,
    pub usages: Vec<Usage>,
    pub misses: Vec<Miss>,
    /// Of stages, each once.
    pub failures: BTreeSet<String>,
    /// The stages that made an edit.
    pub editors: BTreeSet<String>,
    /// As it was last sent.
    pub ending: Conversation,
}

/// `request` is the history's, less its time and model.
pub fn play(bus: &Bus, script: &Script, wanted: &Wanted, request: &Request) -> Result<Played> {
    let mut request = Request {
        recall_tool: Some(RECALL_TOOL.into()),
        cold: false,
        cache: script.cache,
        ..request.clone()
    };
    let (mut held, mut meter, mut visibility) =
        (Held::new(request.format), Meter::new(script), Visibility::new(wanted));
    let (mut bills, mut usages) = (Vec::<Bill>::new(), Vec::new());
    let (mut failures, mut editors) = (BTreeSet::new(), BTreeSet::new());
    let (mut patches, mut message_count, mut was_rewritten) = (BTreeMap::new(), 0, false);
    let mut thinking = LeftOut::default();

    for (number, billed) in script.requests.iter().enumerate() {
        let len = billed.messages.start;
        (request.now, request.model) = (billed.at, billed.model.clone());
        let delta =
            Delta { len, changed: (message_count..len).map(|at| (at, script.messages[at])).collect() };
        let outcome = bus.advance(&mut held, &request, &delta)?;
        let (conversation, stats) = (&held.conversation, &outcome.stats);
        failures.extend(outcome.notes.of(Action::Failed).map(ToString::to_string));
        editors.extend(outcome.notes.of(Action::Applied).map(|note| note.stage.clone()));

        let mut changed = outcome.repatched.clone();
        changed.retain(|&at| {
            let patch = conversation.patches().get(&at).cloned();
            patches.insert(at, patch.clone()).flatten() != patch
        });
        let first_changed = changed.first().map_or(len, |&at| at as usize);
        was_rewritten |= first_changed < std::mem::replace(&mut message_count, len);
        if stats.thinking_left_out > std::mem::replace(&mut thinking.bytes, stats.thinking_left_out) {
            thinking.add(script, first_changed, number);
        }
        let sent = Sent {
            removed_bytes: stats.bytes_before as f64
                - stats.bytes_after as f64
                - visibility.recalled_bytes() as f64,
            removed_thinking_tokens: thinking.tokens,
            rewrote: was_rewritten,
            keep_warm: outcome.keep_warm,
        };
        let (mut usage, mut bill) = Default::default();
        request.last_billed = None;
        if billed.plain.input > 0 {
            (usage, bill) = meter.request(billed, sent);
            let Usage { input: all, cache_read: read, cache_write: written, .. } = usage;
            (request.last_billed, was_rewritten) = (Some(cache::Billed { all, read, written }), false);
        }
        for _ in 0..visibility.check(conversation, &changed, number, &mut bill.needs) {
            bill += &meter.recall();
        }
        bill.why_waiting = outcome.notes.of(Action::Waiting).find_map(|note| note.note.detail.clone());
        bills.push(bill);
        usages.push(usage);
    }
    if let Some(last) = bills.last_mut().filter(|_| script.waits) {
        *last += &meter.last_pings();
    }
    Ok(Played { bills, usages, misses: visibility.misses, failures, editors, ending: held.conversation })
}

/// Thinking is often stored sealed, so its size comes from the recorded output.
#[derive(Default)]
struct LeftOut {
    bytes: u64,
    tokens: f64,
    replies: BTreeSet<usize>,
}

impl LeftOut {
    /// That of the replies from this message on, up to this request.
    fn add(&mut self, script: &Script, message: usize, request: usize) {
        for (number, billed) in script.requests[..request].iter().enumerate() {
            if billed.messages.start >= message && self.replies.insert(number) {
                self.tokens += billed.thinking_tokens;
            }
        }
    }
}
