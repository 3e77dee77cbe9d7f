//! Decides, for one request, which proposed edits go out now, which wait and which are refused.

mod hiding;

use std::sync::Arc;

use crate::contract::{Body, Note, Proposal, Timing};
use crate::edit::checked::CheckedEdit;
use crate::edit::claims;
use crate::edit::in_force::InForce;
use crate::edit::in_force::Step;
use crate::turn::outcome::Action;
use crate::turn::outcome::Notes;
use crate::turn::request::is_recall_tool;
use crate::turn::runner::{Runner, Scene};
use crate::turn::schedule;
use crate::turn::schedule::Cache;

/// How the notes of the built-in stages and of jev-prune-kit begin.
const MARKERS: [&str; 2] = ["[jev: ", "[Jev prune: "];

pub struct Decision<'a> {
    pub scene: &'a Scene<'a>,
    pub in_force: &'a mut InForce,
    pub notes: &'a mut Notes,
    pub steps: Vec<Step>,
    /// The redacting stages that passed the request.
    pub checked: Vec<String>,
    /// The first anchor whose redactions changed.
    pub redacted_from: u32,
}

impl<'a> Decision<'a> {
    pub fn new(scene: &'a Scene, in_force: &'a mut InForce, notes: &'a mut Notes) -> Self {
        Decision { scene, in_force, notes, steps: Vec::new(), checked: Vec::new(), redacted_from: u32::MAX }
    }

    pub fn take(&mut self, runner: &mut Runner, proposal: Proposal) {
        let (outline, stage) = (self.scene.outline, runner.stage.clone());
        let anchors = |items: Vec<u32>| items.into_iter().filter_map(|item| outline.anchor_of(item));
        for anchor in anchors(proposal.withdraw) {
            runner.approved.withdraw(anchor);
            runner.deferred.withdraw(anchor);
        }
        runner.restores.extend(anchors(proposal.restore));
        self.notes.relay(stage.name(), proposal.notes);

        let mut at_once = Vec::new();
        for edit in proposal.edits {
            match claims::check(edit, &stage.manifest, outline) {
                Err(reason) => self.notes.count(stage.name(), Action::Refused, Some(reason)),
                Ok(edit) if edit.timing == Timing::OnArrival => {
                    at_once.extend(self.is_arriving(&edit).then(|| Arc::new(edit)))
                }
                Ok(edit) => {
                    for cut in &edit.cuts {
                        runner.restores.remove(&cut.at.anchor);
                    }
                    let (gain, is_approved) = (self.in_force.gain(&edit), edit.timing == Timing::Now);
                    let pending = if is_approved { &mut runner.approved } else { &mut runner.deferred };
                    pending.add(Arc::new(edit), gain);
                }
            }
        }

        self.restore(runner);
        let approved = runner.approved.take(|edit| !self.scene.bound || self.is_arriving(edit));
        for edit in approved.into_iter().chain(at_once) {
            if let Err(reason) = self.add(edit) {
                self.notes.count(stage.name(), Action::Refused, Some(reason));
            }
        }
        let held = runner.restores.len() + runner.approved.count();
        if held > 0 {
            let detail = "this model binds its thinking to what was sent, so earlier text cannot change";
            self.notes.add(
                stage.name(),
                Action::Waiting,
                Note { count: Some(held as u32), detail: Some(detail.into()), ..Note::default() },
            );
        }
    }

    fn is_arriving(&self, edit: &CheckedEdit) -> bool {
        let frontier = self.scene.outline.anchor_from(self.scene.frontier);
        edit.first_anchor() >= frontier
    }

    fn restore(&mut self, runner: &mut Runner) {
        let stage = runner.stage.clone();
        runner.restores.retain(|&anchor| {
            let edits = self.in_force.approved(stage.name(), anchor);
            if self.scene.bound {
                return !edits.is_empty();
            }
            for id in edits {
                self.in_force.lift(id);
                self.steps.push(Step::Lift(id));
            }
            false
        });
    }

    fn add(&mut self, edit: Arc<CheckedEdit>) -> Result<(), &'static str> {
        if self.in_force.holds(&edit) {
            return Ok(());
        }
        if edit.timing == Timing::OnArrival
            && edit.cuts.iter().any(|cut| cut.at.size() > 0 && self.was_asked_again(cut.at.anchor))
        {
            return Err("the model asked again for a shortened result, so this one goes in full");
        }
        if edit.timing == Timing::OnArrival && edit.cuts.iter().any(|cut| self.was_recalled(cut.at.anchor)) {
            return Err("what recall returned goes in full");
        }
        self.in_force.admit(&edit, self.scene.outline)?;
        self.notes.count_applied(&edit.stage, self.in_force.gain(&edit));
        self.in_force.add(edit.clone());
        self.steps.push(Step::Add(edit));
        Ok(())
    }

    fn was_recalled(&self, anchor: u32) -> bool {
        let outline = self.scene.outline;
        outline.call_of(outline.item_at(anchor)).is_some_and(|call| is_recall_tool(&call.tool))
    }

    fn was_asked_again(&self, anchor: u32) -> bool {
        let outline = self.scene.outline;
        let item = outline.item_at(anchor);
        let earlier =
            matches!(outline.body(item), Body::Result(_)).then(|| outline.repeated_result(item)).flatten();
        earlier.is_some_and(|earlier| {
            self.in_force.cuts_of(outline.anchor_from(earlier)).next().is_some()
                || outline
                    .text(earlier)
                    .split('\n')
                    .any(|line| MARKERS.iter().any(|marker| line.starts_with(marker)))
        })
    }

    /// Applies the `when-it-pays` edits in one batch, if the time has come.
    pub fn flush(&mut self, runners: &mut [Runner], cache: Cache) {
        let (outline, request) = (self.scene.outline, self.scene.request);
        let pays = |saving| request.cold || cache.reason_to_rewrite(saving).is_some();
        if self.scene.bound || !pays(runners.iter().map(|runner| runner.deferred.most_gain()).sum()) {
            return;
        }
        let recent = if request.cold { u32::MAX } else { schedule::recent_from(outline) };
        let is_due = |edit: &CheckedEdit| edit.last_anchor() < recent;
        if !pays(runners.iter().map(|runner| runner.deferred.gain(is_due)).sum()) {
            return;
        }

        // Newest first: cutting a pointer frees the text that it needed.
        let mut batch: Vec<_> = runners.iter_mut().flat_map(|runner| runner.deferred.take(is_due)).collect();
        batch.sort_by_key(|edit| std::cmp::Reverse(edit.first_anchor()));
        // The estimate counted edits that may no longer fit, so the real saving has to pay too.
        let mut trial = self.in_force.clone();
        let total = |in_force: &InForce| in_force.saved().values().sum::<i64>();
        batch.retain(|edit| {
            !trial.holds(edit) && trial.admit(edit, outline).map(|()| trial.add(edit.clone())).is_ok()
        });
        let reason = cache.reason_to_rewrite(total(&trial) - total(self.in_force));
        for edit in batch {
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
}
