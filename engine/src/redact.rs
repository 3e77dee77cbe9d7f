//! Decides what a redacting stage's answer, or its failure, hides.

use std::ops::Range;

use crate::chain::Runner;
use crate::claims;
use crate::contract::{Body, Change, Manifest, Proposal, Span};
use crate::cut::{Cut, Reach};
use crate::decide::Decision;
use crate::ledger::Step;
use crate::outline::Outline;
use crate::redaction::Redaction;

impl Decision<'_> {
    pub fn redact(&mut self, runner: &Runner, proposal: Proposal) {
        let (stage, outline) = (runner.stage.name(), self.scene.outline);
        self.notes.relay(stage, proposal.notes);
        for change in proposal.edits.into_iter().flat_map(|edit| edit.changes) {
            match masks(change, &runner.stage.manifest, outline) {
                Ok(cuts) => cuts.into_iter().for_each(|cut| {
                    self.hide(stage, "redacted", Redaction::Mask { stage: stage.into(), cut })
                }),
                Err(reason) => self.notes.count(stage, "refused", Some(reason)),
            }
        }
        for anchor in self.applied.redactions.withheld_for(stage) {
            self.hide(stage, "released", Redaction::Release { stage: stage.into(), anchor });
        }
        self.checked.push(stage.into());
    }

    /// `checked` anchors passed the stage in earlier requests.
    pub fn withhold(&mut self, stage: &str, checked: u32) {
        let outline = self.scene.outline;
        for anchor in checked..outline.anchor_count() {
            let part = outline.part(outline.item_at(anchor));
            if matches!(part.body, Body::Result(_)) && part.text.is_writable() {
                self.hide(stage, "withheld", Redaction::Withhold { stage: stage.into(), anchor });
            }
        }
    }

    fn hide(&mut self, stage: &str, action: &str, redaction: Redaction) {
        let (outline, anchor) = (self.scene.outline, redaction.anchor());
        // A bound model is known to have been sent this as it is, and would refuse the request if it changed.
        let is_fixed = self.scene.bound && outline.item_at(anchor) < self.scene.recorded;
        if !is_fixed && self.applied.redactions.lacks(&redaction) {
            self.notes.count(stage, action, None);
            self.applied.redact(redaction.clone(), outline);
            self.steps.push(Step::Redact(redaction));
            self.redacted_from = self.redacted_from.min(anchor);
        }
    }
}

/// Refusing a redaction would leak, so one that fits badly is widened or split instead.
fn masks(change: Change, manifest: &Manifest, outline: &Outline) -> Result<Vec<Cut>, &'static str> {
    let (at, note) = match change {
        Change::Splice { at, note } => (at, note),
        Change::Replace { item, note } => (Span { item, start: 0, end: u32::MAX }, note),
        _ => return Err("a redacting stage may only splice or replace"),
    };
    claims::check_item(at.item, Reach::Span, manifest, outline)?;
    let (text, item) = (&outline.part(at.item).text, outline.anchor_from(at.item));
    let note = if note.trim().is_empty() { jev_secrets::MASK.into() } else { note };
    let end = text.decoded.ceil_char_boundary(at.end as usize);
    let within = |start: usize| {
        (start < end && text.is_writable()).then(|| start..text.piece_at(start as u32).end.min(end))
    };
    let pieces =
        std::iter::successors(within(text.decoded.floor_char_boundary(at.start as usize)), |piece| {
            within(piece.end + 1)
        });
    let cut = |piece: Range<usize>| Cut {
        at: Span { item, start: piece.start as u32, end: piece.end as u32 },
        note: note.clone(),
        reach: Reach::Span,
    };
    Ok(pieces.filter(|piece| !piece.is_empty()).map(cut).collect())
}
