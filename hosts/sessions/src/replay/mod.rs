//! Plays a recorded session through the chain, request by request, with the agent's behaviour held fixed.

mod bill;
pub mod needs;
pub mod page;
pub mod report;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jev_engine::base::json::Json;
use jev_engine::bus::{Bus, Held};
use jev_engine::outline::format::Format;
use jev_engine::outline::{Delta, Outline};
use jev_engine::provider::models::Model;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::request::{RECALL_TOOL, Request};

use crate::input::{Entry, Recording};
pub use bill::{Bill, Break, Point};
pub use needs::Needs;
use needs::Visibility;

#[derive(Default)]
pub struct Replay {
    pub points: Vec<Point>,
    pub needs: Needs,
    /// Of stages, each once.
    pub failures: BTreeSet<String>,
    /// Each history as it was last sent.
    pub endings: Vec<Conversation>,
}

/// Only `detailed` replays look for what was needed later and keep their endings.
pub fn replay(bus: &Bus, recording: &Recording, request: &Request, detailed: bool) -> Result<Replay> {
    let prices = Model::named(&request.model, &bus.setup().config.models);
    let mut request =
        Request { recall_tool: Some(RECALL_TOOL.into()), cold: false, now: 0, ..request.clone() };
    let mut replay = Replay::default();
    for history in &recording.histories {
        let messages: Vec<Json> = history.iter().map(Entry::json).collect();
        let mut whole = Outline::new(request.format);
        whole.update(&whole.delta(&messages), &[]);
        let (mut held, mut visibility) = (Held::new(request.format), Visibility::default());
        let (mut meter, mut sent) = (bill::Meter::new(prices), 0);
        let mut patches = BTreeMap::new();

        let starts = reply_starts(&whole, history);
        for (number, &start) in starts.iter().enumerate() {
            let reply = start..starts.get(number + 1).copied().unwrap_or(history.len());
            request.now = history[start].at.unwrap_or(request.now);
            let delta = Delta { len: start, changed: (sent..start).map(|at| (at, messages[at])).collect() };
            let outcome = bus.advance(&mut held, &request, &delta)?;
            let conversation = &held.conversation;
            replay.failures.extend(outcome.notes.of(Action::Failed).map(ToString::to_string));

            let mut changed = outcome.repatched.clone();
            changed.retain(|&at| {
                let patch = conversation.patches().get(&at).cloned();
                patches.insert(at, patch.clone()).flatten() != patch
            });
            let plain = conversation.outline().billed_before(u32::MAX);
            let pruned = (plain + outcome.stats.bytes_after).saturating_sub(outcome.stats.bytes_before);
            let usage = history[reply.clone()].iter().find_map(|entry| entry.usage);
            let rewrote = changed.first().is_some_and(|&at| (at as usize) < sent);
            replay.points.push(meter.charge(plain, pruned, request.now, usage, rewrote));
            if detailed {
                visibility.update(conversation, &changed);
                let items = whole.items_of(start as u32).start..whole.items_of(reply.end as u32).start;
                visibility.check_reply(&whole, items, &mut replay.needs);
            }
            sent = start;
        }
        replay.endings.extend(detailed.then_some(held.conversation));
    }
    Ok(replay)
}

/// The messages that a request was made for. In the Responses format one reply is several items.
fn reply_starts(whole: &Outline, history: &[Entry]) -> Vec<usize> {
    let is_reply = |at: usize| whole.is_from_model(at) && !whole.items_of(at as u32).is_empty();
    let continues = |at: usize| whole.format() == Format::Responses && is_reply(at - 1);
    (1..history.len()).filter(|&at| is_reply(at) && !continues(at) && !history[at].is_carried).collect()
}
