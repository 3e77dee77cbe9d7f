//! Plan, approve and reset, for stages whose edits need someone's consent.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::Error;
use crate::base::words::tame;
use crate::contract::{Answer, Body, Inquiry};
use crate::edit::checked::CheckedEdit;
use crate::edit::claims;
use crate::stage::runtime::Failure;
use crate::store::Store;
use crate::turn::approvals::{Approvals, PendingPlan};
use crate::turn::conversation::Conversation;
use crate::turn::outcome::Notes;

const PREVIEW_CHARACTERS: usize = 160;

/// What one stage would do if approved.
pub struct StagePlan {
    pub stage: String,
    /// The stage's own account, as JSON.
    pub plan: String,
    pub edits: Vec<PlannedEdit>,
    pub notes: Notes,
    /// What an evaluator has to answer first. None means that the user's word is enough.
    pub inquiries: Vec<Inquiry>,
    /// The evaluator has passed these edits.
    pub is_judged: bool,
    keys: BTreeSet<String>,
}

impl StagePlan {
    /// Whether the user's word is all that it lacks.
    pub fn is_ready(&self) -> bool {
        !self.edits.is_empty() && self.inquiries.is_empty()
    }

    pub fn bytes(&self) -> i64 {
        self.edits.iter().map(|edit| edit.bytes).sum()
    }
}

#[derive(Serialize)]
pub struct PlannedEdit {
    pub message: u32,
    pub bytes: i64,
    /// How the text begins, with credentials masked before it is cut.
    pub preview: String,
}

fn failed(stage: &str, failure: &Failure) -> Error {
    Error::Review(format!("{stage}: {}", tame(&failure.to_string())))
}

impl Conversation {
    /// What the user last asked for, less what is redacted.
    pub fn goal(&self) -> String {
        let last = (0..self.outline.len()).rfind(|&item| *self.outline.body(item) == Body::User);
        last.map(|item| self.in_force.redactions.text(&self.outline, item).into()).unwrap_or_default()
    }

    /// Previews the latest request. Nothing changes, and nothing is stored.
    pub fn plan(&mut self, goal: &str) -> Result<Vec<StagePlan>, Error> {
        self.plan_each(goal).into_iter().collect()
    }

    /// The same, where one stage's failure leaves the others' plans.
    pub(crate) fn plan_each(&mut self, goal: &str) -> Vec<Result<StagePlan, Error>> {
        (0..self.runners.len()).filter_map(|at| self.plan_of(at, goal).transpose()).collect()
    }

    fn plan_of(&mut self, at: usize, goal: &str) -> Result<Option<StagePlan>, Error> {
        let (outline, runner) = (&self.outline, &mut self.runners[at]);
        let stage = runner.stage.clone();
        let preview =
            runner.consult(outline, &self.in_force, self.setup.config.deadline_ms, |instance, call| {
                instance.plan(call, goal, false)
            });
        let Some(preview) = preview.map_err(|failure| failed(stage.name(), &failure))? else {
            return Ok(None);
        };
        let checked =
            preview.edits.into_iter().filter_map(|edit| claims::check(edit, &stage.manifest, outline).ok());
        let edits: Vec<_> = checked.filter(|edit| !edit.cuts.is_empty()).collect();
        let mut plan = self.describe(stage.name(), preview.plan, &edits);
        plan.notes.relay(stage.name(), preview.notes);
        Ok(Some(StagePlan { inquiries: preview.inquiries, ..plan }))
    }

    /// A plan of edits that are not yet made.
    pub(crate) fn describe(&self, stage: &str, plan: String, edits: &[CheckedEdit]) -> StagePlan {
        let outline = &self.outline;
        let named = edits.iter().flat_map(|edit| edit.cuts.iter().map(|cut| &cut.at).chain(&edit.needs));
        let describe = |edit: &CheckedEdit| {
            let item = outline.item_at(edit.first_anchor());
            let preview = crate::base::secrets::mask(&self.in_force.redactions.text(outline, item))
                .chars()
                .take(PREVIEW_CHARACTERS)
                .collect();
            PlannedEdit { message: outline.message_of(item), bytes: self.in_force.gain(edit), preview }
        };
        StagePlan {
            stage: stage.into(),
            plan,
            edits: edits.iter().map(describe).collect(),
            notes: Notes::default(),
            inquiries: Vec::new(),
            is_judged: false,
            keys: named.map(|span| outline.key(outline.item_at(span.anchor))).collect(),
        }
    }

    /// Keeps the plans that the user was shown, so that `approve` approves exactly those.
    pub fn keep_plans(&self, home: &dyn Store, plans: &[StagePlan]) -> Result<(), Error> {
        let mut approvals = Approvals::load(home, &self.request.session)?;
        let pending = |plan: &StagePlan| {
            let StagePlan { stage, plan, keys, edits, is_judged, .. } = plan;
            let keys = keys.iter().cloned().collect();
            (
                stage.clone(),
                PendingPlan { plan: plan.clone(), keys, edits: edits.len(), is_judged: *is_judged },
            )
        };
        if approvals.pending.is_empty() && !plans.iter().any(StagePlan::is_ready) {
            return Ok(());
        }
        approvals.pending = plans.iter().filter(|plan| plan.is_ready()).map(pending).collect();
        approvals.save(home, &self.request.session)
    }

    /// Approves the plans last offered, and returns how many edits they hold. The edits go with the
    /// next request.
    pub fn approve(&mut self, home: &dyn Store) -> Result<usize, Error> {
        let mut approvals = Approvals::load(home, &self.request.session)?;
        let pending = std::mem::take(&mut approvals.pending);
        if pending.is_empty() {
            return Err(Error::Review("there is no plan to apply; make one first".into()));
        }
        let editable = (0..self.outline.len()).filter(|&item| self.outline.is_editable(item));
        let present: std::collections::HashSet<String> =
            editable.map(|item| self.outline.key(item)).collect();
        if !pending.values().flat_map(|plan| &plan.keys).all(|key| present.contains(key)) {
            return Err(Error::Review(
                "the plan is stale: a message that it names has changed; make a new one".into(),
            ));
        }
        for (stage, plan) in &pending {
            let approved = if plan.is_judged {
                plan.plan.clone()
            } else {
                self.approve_plan(stage, &plan.plan, Vec::new())?
            };
            // Verdicts that came after the offer stay, to be offered next.
            approvals.judged.retain(|name, judged| name != stage || plan.is_judged && *judged != approved);
            approvals.approved.insert(stage.clone(), approved);
        }
        approvals.save(home, &self.request.session)?;
        Ok(pending.values().map(|plan| plan.edits).sum())
    }

    /// What the stage makes of its plan and the answers. Nothing is stored.
    pub fn approve_plan(&mut self, stage: &str, plan: &str, answers: Vec<Answer>) -> Result<String, Error> {
        let runner = self.runners.iter_mut().find(|runner| runner.stage.name() == stage);
        let runner = runner.ok_or_else(|| {
            Error::Review(format!("the plan needs the stage {stage}, which is not in the chain"))
        })?;
        runner
            .consult(&self.outline, &self.in_force, self.setup.config.deadline_ms, |instance, call| {
                instance.approve(call, plan, answers)
            })
            .map_err(|failure| failed(stage, &failure))
    }
}

/// Takes back every approval of the session. The text returns with the next request.
pub fn reset(home: &dyn Store, session: &str) -> Result<(), Error> {
    Approvals::clear(home, session)
}

/// Adds items, by key, to those that the user approved view to remove in another program.
pub fn adopt_view(home: &dyn Store, session: &str, keys: Vec<String>) -> Result<(), Error> {
    let mut approvals = Approvals::load(home, session)?;
    let stored = approvals.approved.entry("view".into()).or_default();
    let mut approved: std::collections::BTreeSet<String> = serde_json::from_str(stored).unwrap_or_default();
    approved.extend(keys);
    *stored = serde_json::to_string(&approved).expect("keys always serialise");
    approvals.save(home, session)
}
