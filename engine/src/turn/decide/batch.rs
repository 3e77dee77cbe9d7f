//! Changes to text that was sent before: the batch of waiting edits, and the thinking that goes with it.

use std::sync::Arc;

use super::Decision;
use crate::edit::checked::CheckedEdit;
use crate::edit::in_force::{InForce, Step};
use crate::edit::thinking::Stretch;
use crate::turn::outcome::Action;
use crate::turn::request::RECALL_TOOL;
use crate::turn::runner::Runner;
use crate::turn::schedule::{self, Batch, Outlook};

impl Decision<'_> {
    /// Applies the `when-it-pays` edits in one batch, if the time has come.
    pub fn flush(&mut self, runners: &mut [Runner], mut outlook: Outlook) {
        let (outline, request) = (self.scene.outline, self.scene.request);
        if self.scene.is_frozen {
            return;
        }
        if self.changes_what_was_sent() {
            outlook.warmth = 0.0;
        }
        let pays = |batch| request.cold || outlook.reason_to_rewrite(batch).is_some();
        // Hopeful estimates first, since most requests get no further.
        let thinking = self.thinking_gain(0);
        let at_best = |text| Batch { text, thinking, ..Batch::default() };
        if !pays(at_best(runners.iter().map(|runner| runner.deferred.most_gain()).sum())) {
            return;
        }
        let recent = if request.cold { u32::MAX } else { schedule::recent_from(outline) };
        let is_due = |edit: &CheckedEdit| edit.last_anchor() < recent;
        let due =
            || runners.iter().flat_map(|runner| runner.deferred.iter()).filter(|(edit, _)| is_due(edit));
        if !pays(self.batch_of(due().map(|(edit, _)| edit), due().map(|(_, gain)| gain).sum())) {
            return;
        }

        // Newest first: cutting a pointer frees the text that it needed.
        let mut edits: Vec<Arc<CheckedEdit>> =
            runners.iter_mut().flat_map(|runner| runner.deferred.take(is_due)).collect();
        edits.sort_by_key(|edit| std::cmp::Reverse(edit.first_anchor()));
        // The estimate counted edits that may no longer fit, so the real saving has to pay too.
        let mut trial = self.in_force.clone();
        let total = |in_force: &InForce| in_force.saved().values().sum::<i64>();
        edits.retain(|edit| {
            !trial.holds(edit) && trial.admit(edit, outline).map(|()| trial.add(edit.clone())).is_ok()
        });
        let batch = self.batch_of(edits.iter().map(|edit| &**edit), total(&trial) - total(self.in_force));
        let reason = outlook.reason_to_rewrite(batch);
        for edit in edits {
            if request.cold || reason.is_some() {
                let _ = self.add(edit);
            } else if let Some(runner) = runners.iter_mut().find(|runner| runner.stage.name() == edit.stage) {
                let gain = self.in_force.gain(&edit);
                runner.deferred.add(edit, gain);
            }
        }
        if let Some(reason) = reason.filter(|_| !request.cold) {
            self.notes.engine(Action::Rewrote, reason);
        }
    }

    fn batch_of<'e>(&self, edits: impl Iterator<Item = &'e CheckedEdit>, text: i64) -> Batch {
        let (mut first, mut recallable) = (u32::MAX, 0);
        for edit in edits {
            first = first.min(edit.first_anchor());
            recallable += usize::from(edit.cuts.iter().any(|cut| cut.note.contains(RECALL_TOOL)));
        }
        let is_first_to_drop_thinking = self.scene.drops_thinking && self.in_force.thinking.is_empty();
        Batch { text, thinking: self.thinking_gain(first), recallable, is_first_to_drop_thinking }
    }

    fn thinking_gain(&self, anchor: u32) -> u64 {
        let outline = self.scene.outline;
        if self.scene.drops_thinking {
            self.in_force.thinking.gain(Stretch::since(anchor, outline), outline)
        } else {
            0
        }
    }

    fn changes_what_was_sent(&self) -> bool {
        self.changed_from < self.scene.outline.anchor_from(self.scene.frontier)
    }

    /// Whatever changed old text is a rewrite, and takes along the thinking that was bound to that text.
    pub fn finish(&mut self) {
        if !self.changes_what_was_sent() {
            return;
        }
        if self.notes.of(Action::Rewrote).next().is_none() {
            self.notes.engine(Action::Rewrote, "an approval, a reset or a redaction changed earlier text");
        }
        if self.scene.drops_thinking {
            let stretch = Stretch::since(self.changed_from, self.scene.outline);
            self.in_force.thinking.add(stretch);
            self.steps.push(Step::LeaveOutThinking(stretch));
        }
    }
}
