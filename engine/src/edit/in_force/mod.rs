//! The edits in force. Nothing gets in that would overlap another edit in part, hide what one needs,
//! point at hidden text or leave a string blank.

mod respelled;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::contract::{Marks, Need, Timing};
use crate::edit::checked::{CheckedEdit, Cut, Reach};
use crate::edit::redaction::{Redaction, Redactions};
use crate::edit::span::{AnchorSpan, check_span};
use crate::edit::thinking::{LeftOut, Stretch};
use crate::outline::Outline;

/// An edit's place among all that its line of requests has added.
pub type EditId = u32;

/// One change to the edits in force, as the ledger records it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Add(Arc<CheckedEdit>),
    Lift(EditId),
    Redact(Redaction),
    LeaveOutThinking(Stretch),
}

#[derive(Debug, Clone)]
struct Live {
    edit: Arc<CheckedEdit>,
    /// Its cuts that no later edit has swallowed.
    showing: usize,
}

#[derive(Debug, Clone, Default)]
pub struct InForce {
    pub redactions: Arc<Redactions>,
    pub thinking: LeftOut,
    edits: BTreeMap<EditId, Live>,
    /// Each cut that shows, as its edit and its place in it.
    gaps: BTreeMap<AnchorSpan, (EditId, usize)>,
    needs: BTreeSet<(AnchorSpan, EditId)>,
    /// By anchor, at most one of each stage.
    respellings: BTreeMap<u32, Vec<Arc<CheckedEdit>>>,
    next_id: EditId,
    saved: BTreeMap<String, i64>,
    appends: BTreeSet<EditId>,
    /// Anchors whose marks changed since [`Self::take_touched`].
    touched: BTreeSet<u32>,
}

impl InForce {
    /// Repeats a recorded step. An edit that no longer fits is left out, and its text returns.
    pub fn replay(&mut self, step: &Step, outline: &Outline) {
        match step {
            Step::LeaveOutThinking(stretch) => self.thinking.add(*stretch),
            Step::Lift(id) => self.lift(*id),
            Step::Redact(redaction) => self.redact(redaction.clone(), outline),
            Step::Add(edit) => {
                let fits = edit.cuts.iter().all(|cut| cut.fit(outline).is_ok())
                    && edit.respelling.iter().all(|respelling| respelling.fit(outline).is_ok())
                    && edit.needs.iter().all(|&need| check_span(outline, need).is_ok());
                if fits && self.admit(edit, outline).is_ok() {
                    self.add(edit.clone());
                } else {
                    self.next_id += 1;
                }
            }
        }
    }

    /// Keeps the ids of later edits as they were given, although earlier ones have been lost.
    pub fn skip_to(&mut self, id: EditId) {
        self.next_id = self.next_id.max(id);
    }

    /// An edit of the same text may have copied it into its note, so that edit goes.
    pub fn redact(&mut self, redaction: Redaction, outline: &Outline) {
        self.touched.insert(redaction.anchor());
        let near = match &redaction {
            Redaction::Mask { cut, .. } => cut.at,
            other => AnchorSpan { anchor: other.anchor(), start: 0, end: u32::MAX },
        };
        if let Some(hidden) =
            self.recounting(near, |this| Arc::make_mut(&mut this.redactions).apply(redaction, outline))
        {
            let edits: Vec<EditId> = self.touching(hidden).map(|gap| self.gaps[&gap].0).collect();
            edits.into_iter().for_each(|id| self.lift(id));
        }
    }

    /// Whether this very edit is in force, as when a restarted stage proposes it again.
    pub fn holds(&self, edit: &CheckedEdit) -> bool {
        let shows = |cut: &Cut| self.gaps.get(&cut.at).is_some_and(|&place| self.cut(place) == cut);
        if let Some(respelling) = &edit.respelling {
            return self.respellings_of(respelling.anchor).any(|held| held == (&edit.stage, respelling));
        }
        edit.cuts.iter().all(shows)
            && (edit.system.is_empty()
                || self.appends.iter().any(|id| self.edits[id].edit.system == edit.system))
    }

    /// Why the edit cannot join those in force.
    pub fn admit(&self, edit: &CheckedEdit, outline: &Outline) -> Result<(), &'static str> {
        if let Some(respelling) = &edit.respelling {
            return self.admit_respelling(&edit.stage, respelling);
        }
        let named = edit.cuts.iter().map(|cut| &cut.at).chain(&edit.needs);
        if named.into_iter().any(|span| self.redactions.withholding(span.anchor).is_some()) {
            return Err("the result is withheld");
        }
        for cut in &edit.cuts {
            let is_inside_whole =
                self.cuts_of(cut.at.anchor).next().is_some_and(|old| old.reach != Reach::Span);
            if is_inside_whole && cut.reach == Reach::Span
                || self
                    .touching(cut.at)
                    .chain(self.redactions.overlapping(cut.at))
                    .any(|gap| !cut.at.contains(gap))
            {
                return Err("it overlaps part of an earlier edit");
            }
        }
        if edit
            .needs
            .iter()
            .any(|&need| edit.overlaps(need) || self.touching(need).any(|gap| gap.overlaps(need)))
        {
            return Err("text that it needs is hidden");
        }
        for cuts in edit.cuts.chunk_by(|a, b| a.at.anchor == b.at.anchor) {
            let outlives = |id: &EditId| !self.edits[id].edit.cuts.iter().all(|cut| edit.covers(cut.at));
            if self.needs_in(cuts[0].at.anchor).any(|(need, id)| edit.overlaps(*need) && outlives(id)) {
                return Err("it hides text that another edit needs");
            }
            if self.leaves_blank(cuts, outline) {
                return Err("it would leave the text blank");
            }
        }
        Ok(())
    }

    /// `cuts` are one edit's cuts of one anchor.
    fn leaves_blank(&self, cuts: &[Cut], outline: &Outline) -> bool {
        let is_blank = |text: &str| text.trim().is_empty();
        let anchor = cuts[0].at.anchor;
        let text = &outline.part(outline.item_at(anchor)).text;
        cuts.chunk_by(|a, b| text.piece_at(a.at.start) == text.piece_at(b.at.start)).any(|cuts| {
            if cuts.iter().any(|cut| cut.reach != Reach::Span || !is_blank(&cut.note)) {
                return false;
            }
            let piece = text.piece_at(cuts[0].at.start);
            let within = AnchorSpan { anchor, start: piece.start as u32, end: piece.end as u32 };
            let mut old = self.cuts_of(anchor).filter(|old| within.contains(old.at)).peekable();
            let (mut new, mut at) = (cuts.iter().peekable(), piece.start);
            // Walks both lists in order, and stops at the first thing that would still show.
            while let Some(cut) = match (new.peek(), old.peek()) {
                (Some(ours), Some(theirs)) if theirs.at.start < ours.at.start => old.next(),
                _ => new.next().or_else(|| old.next()),
            } {
                if let Some(before) = text.decoded.get(at..cut.at.start as usize) {
                    if !is_blank(before) || !is_blank(&cut.note) {
                        return false;
                    }
                    at = cut.at.end as usize;
                }
            }
            is_blank(&text.decoded[at..piece.end])
        })
    }

    /// Bytes that the edit would save beyond the cuts and respellings that it swallows.
    pub fn gain(&self, edit: &CheckedEdit) -> i64 {
        let swallowed =
            |cut: &Cut| self.touching(cut.at).map(|gap| self.cut(self.gaps[&gap]).saving()).sum::<i64>();
        let respelled = edit.respelling.iter().flat_map(|respelling| self.lines_showing(respelling.lines()));
        edit.cuts.iter().map(|cut| cut.saving() - swallowed(cut) - self.respelled_within(cut.at)).sum::<i64>()
            + respelled.map(|line| line.saving).sum::<i64>()
    }

    /// The edit must have passed [`Self::admit`].
    pub fn add(&mut self, edit: Arc<CheckedEdit>) {
        let id = self.next_id;
        self.next_id += 1;
        if let Some(respelling) = &edit.respelling {
            let gain = self.gain(&edit);
            *self.saved.entry(edit.stage.clone()).or_default() += gain;
            self.touched.insert(respelling.anchor);
            return self.respellings.entry(respelling.anchor).or_default().push(edit);
        }
        for cut in &edit.cuts {
            let region = if cut.reach == Reach::Span {
                self.touching(cut.at).collect()
            } else {
                self.hidden(cut.at.anchor)
            };
            for gap in region {
                self.uncover(gap);
            }
        }
        for (position, cut) in edit.cuts.iter().enumerate() {
            self.recounting(cut.at, |this| this.gaps.insert(cut.at, (id, position)));
        }
        self.needs.extend(edit.needs.iter().map(|&need| (need, id)));
        self.touched.extend(
            edit.cuts.iter().map(|cut| cut.at.anchor).chain(edit.needs.iter().map(|need| need.anchor)),
        );
        *self.saved.entry(edit.stage.clone()).or_default() += edit.cuts.iter().map(Cut::saving).sum::<i64>();
        if !edit.system.is_empty() {
            self.appends.insert(id);
        }
        self.edits.insert(id, Live { showing: edit.cuts.len(), edit });
    }

    pub fn lift(&mut self, id: EditId) {
        let Some(edit) = self.edits.get(&id).map(|live| live.edit.clone()) else { return };
        self.appends.remove(&id);
        for cut in &edit.cuts {
            if self.gaps.get(&cut.at).is_some_and(|place| place.0 == id) {
                self.uncover(cut.at);
            }
        }
    }

    /// Lifts every edit that needs other text.
    pub fn lift_pointers(&mut self) {
        let pointers: BTreeSet<EditId> = self.needs.iter().map(|need| need.1).collect();
        pointers.into_iter().for_each(|id| self.lift(id));
    }

    /// Takes one cut away, and with an edit's last cut its needs.
    fn uncover(&mut self, gap: AnchorSpan) {
        let Some((id, position)) = self.recounting(gap, |this| this.gaps.remove(&gap)) else { return };
        let Some(live) = self.edits.get_mut(&id) else { return };
        *self.saved.entry(live.edit.stage.clone()).or_default() -= live.edit.cuts[position].saving();
        self.touched.insert(gap.anchor);
        live.showing -= 1;
        if live.showing == 0 {
            for &need in &live.edit.needs {
                self.needs.remove(&(need, id));
                self.touched.insert(need.anchor);
            }
            if !self.appends.contains(&id) {
                self.edits.remove(&id);
            }
        }
    }

    /// Those in force, oldest first.
    pub fn edits(&self) -> impl Iterator<Item = &CheckedEdit> {
        self.edits.values().map(|live| &*live.edit)
    }

    /// The edits of this anchor that `stage` made because they were approved.
    pub fn approved(&self, stage: &str, anchor: u32) -> BTreeSet<EditId> {
        let is_approved =
            |id: &EditId| self.edits[id].edit.stage == stage && self.edits[id].edit.timing == Timing::Now;
        self.gaps.range(AnchorSpan::all_of(anchor)).map(|(_, place)| place.0).filter(is_approved).collect()
    }

    fn cut(&self, (id, position): (EditId, usize)) -> &Cut {
        &self.edits[&id].edit.cuts[position]
    }

    pub fn cuts_of(&self, anchor: u32) -> impl Iterator<Item = &Cut> {
        self.gaps.range(AnchorSpan::all_of(anchor)).map(|(_, &place)| self.cut(place))
    }

    /// What is sent in place of text, in order and each with its stage: cuts, and redactions beside them.
    pub fn showing(&self, anchor: u32) -> Vec<(&str, &Cut)> {
        let mut cuts = self.redactions.cuts(anchor);
        cuts.retain(|(_, cut)| !self.touching(cut.at).any(|gap| gap.overlaps(cut.at)));
        cuts.extend(
            self.gaps
                .range(AnchorSpan::all_of(anchor))
                .map(|(_, &place)| (&*self.edits[&place.0].edit.stage, self.cut(place))),
        );
        cuts.sort_by_key(|(_, cut)| cut.at);
        cuts
    }

    fn hidden(&self, anchor: u32) -> Vec<AnchorSpan> {
        self.cuts_of(anchor).map(|cut| cut.at).collect()
    }

    /// The gaps that overlap `span`, and insertions within it.
    fn touching(&self, span: AnchorSpan) -> impl Iterator<Item = AnchorSpan> {
        let candidates = self.gaps.range(
            *AnchorSpan::all_of(span.anchor).start()..=AnchorSpan { start: span.end, end: span.end, ..span },
        );
        candidates
            .rev()
            .map(|(&gap, _)| gap)
            .take_while(move |gap| gap.end >= span.start)
            .filter(move |&gap| gap.overlaps(span) || span.contains(gap))
    }

    fn needs_in(&self, anchor: u32) -> impl Iterator<Item = &(AnchorSpan, EditId)> {
        let (first, last) = AnchorSpan::all_of(anchor).into_inner();
        self.needs.range((first, 0)..=(last, EditId::MAX))
    }

    /// In items, as stages count.
    pub fn marks(&self, anchor: u32, outline: &Outline) -> Marks {
        let need = |&(span, id): &(AnchorSpan, EditId)| {
            let by = self.edits[&id].edit.cuts.first().map_or(span, |cut| cut.at);
            Need { span: span.in_items(outline), by: by.in_items(outline) }
        };
        Marks {
            item: outline.item_at(anchor),
            hidden: self.cuts_of(anchor).map(|cut| cut.at.in_items(outline)).collect(),
            needed: self.needs_in(anchor).map(need).collect(),
        }
    }

    pub fn marked(&self) -> BTreeSet<u32> {
        self.gaps.keys().chain(self.needs.iter().map(|need| &need.0)).map(|span| span.anchor).collect()
    }

    pub fn take_touched(&mut self) -> BTreeSet<u32> {
        std::mem::take(&mut self.touched)
    }

    /// Bytes by stage.
    pub fn saved(&self) -> BTreeMap<String, i64> {
        let mut saved = self.saved.clone();
        for anchor in self.redactions.anchors().collect::<BTreeSet<u32>>() {
            for (stage, cut) in
                self.showing(anchor).into_iter().filter(|(_, cut)| !self.gaps.contains_key(&cut.at))
            {
                *saved.entry(stage.into()).or_default() += cut.saving();
            }
        }
        saved.retain(|_, bytes| *bytes != 0);
        saved
    }

    pub fn system_append(&self) -> Option<String> {
        let texts: Vec<&str> = self.appends.iter().map(|id| &*self.edits[id].edit.system).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }
}
