//! Decides, for one request, which proposed edits go out now, which wait and which are refused.

mod batch;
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

pub struct Decision<'a> {
    pub scene: &'a Scene<'a>,
    pub in_force: &'a mut InForce,
    pub notes: &'a mut Notes,
    pub steps: Vec<Step>,
    /// The redacting stages that passed the request.
    pub checked: Vec<String>,
    /// The first anchor whose redactions changed.
    pub redacted_from: u32,
    /// The first anchor whose text changed.
    changed_from: u32,
}

impl<'a> Decision<'a> {
    pub fn new(scene: &'a Scene, in_force: &'a mut InForce, notes: &'a mut Notes) -> Self {
        Decision {
            scene,
            in_force,
            notes,
            steps: Vec::new(),
            checked: Vec::new(),
            redacted_from: u32::MAX,
            changed_from: u32::MAX,
        }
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
        let approved = runner.approved.take(|edit| !self.scene.is_frozen || self.is_arriving(edit));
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

    fn note_change(&mut self, anchor: u32) {
        self.changed_from = self.changed_from.min(anchor);
    }

    fn restore(&mut self, runner: &mut Runner) {
        let stage = runner.stage.clone();
        runner.restores.retain(|&anchor| {
            let edits = self.in_force.approved(stage.name(), anchor);
            if self.scene.is_frozen {
                return !edits.is_empty();
            }
            for id in edits {
                self.note_change(anchor);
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
        if let Some(reason) = self.reason_to_spare(&edit) {
            self.notes.count(&edit.stage, Action::Spared, Some(reason));
            return Ok(());
        }
        let outline = self.scene.outline;
        if !edit.needs.iter().all(|need| outline.is_read_by_model(outline.item_at(need.anchor))) {
            return Err("the model does not see the text that it needs");
        }
        self.in_force.admit(&edit, outline)?;
        self.note_change(edit.first_anchor());
        self.notes.count_applied(&edit.stage, self.in_force.gain(&edit));
        self.in_force.add(edit.clone());
        self.steps.push(Step::Add(edit));
        Ok(())
    }

    /// The one place that says which arriving results go in full. Stages need not know.
    fn reason_to_spare(&self, edit: &CheckedEdit) -> Option<&'static str> {
        let cuts = || edit.cuts.iter().filter(|_| edit.timing == Timing::OnArrival);
        if cuts().any(|cut| cut.at.size() > 0 && self.was_asked_again(cut.at.anchor)) {
            return Some("the model asked again for a shortened result, so this one goes in full");
        }
        cuts().any(|cut| self.was_recalled(cut.at.anchor)).then_some("what recall returned goes in full")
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
                || jev_rules::holds_note(outline.text(earlier))
        })
    }
}
