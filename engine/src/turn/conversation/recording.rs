//! Keeps the edits in force and the ledger in step.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Conversation, Means};
use crate::Error;
use crate::edit::in_force::{InForce, Step};
use crate::edit::ledger::record::Verdict;
use crate::turn::outcome::{Action, Outcome};
use crate::turn::recall;

impl Conversation {
    /// Starts again from what the ledger has for this request, and has the stages do so too. `stale` gets
    /// the messages whose patch may not hold.
    pub(super) fn replay(&mut self, stale: &mut BTreeSet<u32>) {
        if !self.outline.leaves_unopened(self.ledger.unopened()) {
            Arc::make_mut(&mut self.outline).leave_unopened(self.ledger.unopened());
        }
        (self.is_ahead, self.in_force) = (false, InForce::default());
        for record in self.ledger.records() {
            self.in_force.skip_to(record.past.edits);
            record.verdict.steps.iter().for_each(|step| self.in_force.replay(step, &self.outline));
        }
        stale.extend(self.patches.keys().copied().chain(self.in_force.thinking.messages(&self.outline)));
        self.runners.iter_mut().for_each(|runner| runner.rewind(0, 0));
    }

    /// The end of the recorded request that this one continues.
    pub(super) fn recorded_items(&self) -> Option<u32> {
        self.ledger.head().map(|head| self.outline.item_at(head.anchors))
    }

    pub(super) fn record(
        &mut self,
        means: Means,
        verdict: &Verdict,
        stale: &mut BTreeSet<u32>,
    ) -> Result<(), Error> {
        let (outline, anchors) = (&self.outline, self.outline.anchor_count());
        if anchors == 0 || outline.replies() == 0 && verdict.steps.is_empty() && !self.ledger.needs_opening()
        {
            return Ok(());
        }
        for step in verdict.steps.iter().filter(|_| means.saves_copies) {
            if let Step::Add(edit) = step {
                recall::save_copies(means.records, self, edit)?;
            }
        }
        // A harness may end a request with a reminder that the next one lacks. All that does not rely on
        // that text gets a record of its own, so that it outlives it.
        let before_reminder = outline.anchors_before_trailing_user_text().max(self.ledger.anchors());
        let relies_on_it =
            |step: &Step| matches!(step, Step::Add(edit) if !edit.lies_within(before_reminder));
        let is_split = (1..anchors).contains(&before_reminder);
        let (late, early) = verdict.steps.iter().cloned().partition(|step| !is_split || relies_on_it(step));
        let with = |steps| Verdict { steps, checked: verdict.checked.clone(), ..*verdict };
        let mut requests = Vec::from_iter(is_split.then(|| (before_reminder, with(early))));
        requests.push((anchors, with(late)));
        self.ledger.append(means.records, outline, self.request.now, requests)?;
        // Edits are numbered in the order of their records.
        if is_split && !verdict.steps.is_sorted_by_key(relies_on_it) {
            self.replay(stale);
        }
        Ok(())
    }

    /// An edit that a restart would forget is worse than none, because it would change what was sent. So
    /// only what reached the file stays, and redactions.
    pub(super) fn take_back(
        &mut self,
        means: Means,
        verdict: Verdict,
        error: &Error,
        outcome: &mut Outcome,
        stale: &mut BTreeSet<u32>,
    ) {
        let is_recorded =
            self.ledger.follow(means.records, &self.request.session, &self.outline).has_other_steps;
        if !is_recorded {
            outcome.notes.0.retain(|held| !matches!(held.action, Some(Action::Applied | Action::Rewrote)));
        }
        outcome.notes.engine(Action::Unrecorded, &error.to_string());
        // By its folder, so that it is said once and not for each file.
        let mut error = error.clone();
        if let Error::Store { name, .. } = &mut error {
            name.truncate(name.rfind('/').map_or(name.len(), |last| last + 1));
        }
        outcome.warnings.push(format!("jev-wasm makes no new edits: {error}"));
        self.replay(stale);
        for step in verdict.steps.iter().filter(|step| matches!(step, Step::Redact(_))) {
            self.in_force.replay(step, &self.outline);
            self.is_ahead = true;
        }
    }

    pub(super) fn loss_warning(&self) -> String {
        let cost = match self.bound {
            true => "the prompt cache is lost once, and the provider may refuse the earlier thinking",
            false => "the prompt cache is lost once",
        };
        format!(
            "jev-wasm: a conversation's ledger was damaged or swept, so some text that went out shortened may now go in full: {cost}"
        )
    }
}
