//! One conversation as it stands after its latest request.

mod advance;
mod cache;
mod pings;
mod recording;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

pub(crate) use advance::Means;

use crate::contract::Span;
use crate::edit::in_force::InForce;
use crate::edit::ledger::Ledger;
use crate::edit::patch::{Patch, write_messages};
use crate::outline::Outline;
use crate::outline::format::Format;
use crate::provider::models::Model;
use crate::stage::chain::Setup;
use crate::turn::approvals::Approvals;
use crate::turn::outcome::{Outcome, StageStats, Stats};
use crate::turn::request::Request;
use crate::turn::runner::Runner;

#[derive(Default)]
pub struct Conversation {
    pub(crate) outline: Arc<Outline>,
    pub(crate) in_force: InForce,
    pub(crate) runners: Vec<Runner>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) request: Request,
    pub(crate) bound: bool,
    /// None unless it is in one of a holdout's two groups.
    pub(crate) held_out: Option<bool>,
    /// The request's model, once it has been looked up.
    model: Option<Model>,
    approvals: Approvals,
    ledger: Ledger,
    /// The ledger has lost some of what was sent, and the user has yet to be told.
    has_loss: bool,
    exchanges: cache::Exchanges,
    allowance: pings::Allowance,
    /// `in_force` also holds redactions that could not be recorded.
    is_ahead: bool,
    patches: BTreeMap<u32, Patch>,
}

/// A part of an item that is not sent.
pub struct Gap<'a> {
    pub stage: &'a str,
    pub at: Span,
    pub note: &'a str,
}

impl Conversation {
    pub fn new(format: Format) -> Self {
        Conversation { outline: Arc::new(Outline::new(format)), ..Conversation::default() }
    }

    /// The same messages, with no past.
    pub(crate) fn without_past(&self) -> Self {
        Conversation {
            outline: self.outline.clone(),
            request: self.request.clone(),
            ..Conversation::default()
        }
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.outline
    }

    /// Whether it gets new edits and pings.
    fn is_switched_on(&self) -> bool {
        self.setup.config.enabled && self.held_out != Some(true)
    }

    /// The latest one.
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn patches(&self) -> &BTreeMap<u32, Patch> {
        &self.patches
    }

    /// What would be sent with redactions and no other edit.
    pub fn redaction_patches(&self) -> BTreeMap<u32, Patch> {
        let (outline, mut only) = (&self.outline, InForce::default());
        only.redactions = self.in_force.redactions.clone();
        let messages = only.redactions.anchors().map(|anchor| outline.message_of(outline.item_at(anchor)));
        let messages: BTreeSet<u32> = messages.collect();
        messages.into_iter().filter_map(|at| Some((at, Patch::of(at, outline, &only)?))).collect()
    }

    /// In order.
    pub fn gaps(&self, item: u32) -> impl Iterator<Item = Gap<'_>> {
        let cuts = self.outline.anchor_of(item).into_iter().flat_map(|anchor| self.in_force.showing(anchor));
        cuts.map(move |(stage, cut)| Gap { stage, at: cut.at.in_items(&self.outline), note: &cut.note })
    }

    /// With what redacting stages hide masked, at equal length.
    pub fn redacted_text(&self, item: u32) -> std::borrow::Cow<'_, str> {
        self.in_force.redactions.text(&self.outline, item)
    }

    /// Writes the result of the latest request as one JSON object.
    pub fn write_result(&self, outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
        let patched = |at| Some((self.outline.raw(at)?, self.patches.get(&(at as u32))));
        out.write_all(b"{\"messages\":")?;
        write_messages((0..).map_while(patched), out)?;
        write!(out, ",{}", &serde_json::to_string(outcome)?[1..])
    }

    /// Returns the messages whose patch is new or gone.
    fn repatch(&mut self, mut stale: BTreeSet<u32>) -> Vec<u32> {
        stale.extend(self.patches.range(self.outline.message_count() as u32..).map(|(&at, _)| at));
        let changes = |at: &u32| match Patch::of(*at, &self.outline, &self.in_force) {
            Some(patch) => {
                self.patches.insert(*at, patch);
                true
            }
            None => self.patches.remove(at).is_some(),
        };
        stale.into_iter().filter(changes).collect()
    }

    pub(crate) fn stats(&self) -> Stats {
        let bytes_before = self.outline.bytes_before(self.outline.len());
        let saved = self.in_force.saved();
        let describe = |runner: &Runner| StageStats {
            name: runner.stage.name().into(),
            sha256: runner.stage.component.sha256().into(),
        };
        Stats {
            bytes_before,
            bytes_after: bytes_before.saturating_add_signed(-saved.values().sum::<i64>()),
            stages: self.runners.iter().map(describe).collect(),
            saved,
            thinking_left_out: self.in_force.thinking.bytes(&self.outline),
        }
    }
}
