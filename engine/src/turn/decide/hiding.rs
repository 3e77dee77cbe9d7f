//! Decides what a redacting stage's answer, or its failure, hides.

use std::ops::Range;

use crate::contract::{Body, Change, Manifest, Proposal, Span};
use crate::edit::checked::{Cut, Reach};
use crate::edit::claims;
use crate::edit::in_force::Step;
use crate::edit::redaction::Redaction;
use crate::edit::span::AnchorSpan;
use crate::outline::Outline;
use crate::turn::decide::Decision;
use crate::turn::outcome::Action;
use crate::turn::runner::Runner;

impl Decision<'_> {
    pub fn redact(&mut self, runner: &Runner, proposal: Proposal) {
        let (stage, outline) = (runner.stage.name(), self.scene.outline);
        self.notes.relay(stage, proposal.notes);
        for change in proposal.edits.into_iter().flat_map(|edit| edit.changes) {
            match masks(change, &runner.stage.manifest, outline) {
                Ok(cuts) => cuts.into_iter().for_each(|cut| {
                    self.hide(stage, Action::Redacted, Redaction::Mask { stage: stage.into(), cut })
                }),
                Err(reason) => self.notes.count(stage, Action::Refused, Some(reason)),
            }
        }
        for anchor in self.in_force.redactions.withheld_for(stage) {
            self.hide(stage, Action::Released, Redaction::Release { stage: stage.into(), anchor });
        }
        self.checked.push(stage.into());
    }

    /// `checked` anchors passed the stage in earlier requests.
    pub fn withhold(&mut self, stage: &str, checked: u32) {
        let outline = self.scene.outline;
        for anchor in checked..outline.anchor_count() {
            let part = outline.part(outline.item_at(anchor));
            if matches!(part.body, Body::Result(_)) && part.text.is_writable() {
                self.hide(stage, Action::Withheld, Redaction::Withhold { stage: stage.into(), anchor });
            }
        }
    }

    fn hide(&mut self, stage: &str, action: Action, redaction: Redaction) {
        let (outline, anchor) = (self.scene.outline, redaction.anchor());
        // A bound model is known to have been sent this as it is, and would refuse the request if it changed.
        let is_fixed = self.scene.is_frozen && outline.item_at(anchor) < self.scene.recorded;
        if !is_fixed && self.in_force.redactions.lacks(&redaction) {
            self.notes.count(stage, action, None);
            self.in_force.redact(redaction.clone(), outline);
            self.steps.push(Step::Redact(redaction));
            self.note_change(anchor);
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
    let (text, anchor) = (&outline.part(at.item).text, outline.anchor_from(at.item));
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
        at: AnchorSpan { anchor, start: piece.start as u32, end: piece.end as u32 },
        note: note.clone(),
        reach: Reach::Span,
    };
    Ok(pieces.filter(|piece| !piece.is_empty()).map(cut).collect())
}
