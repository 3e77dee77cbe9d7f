//! What the user could approve now, and what that would cost in prompt cache.

use serde::Serialize;

use crate::Error;
use crate::base::words::size;
use crate::bus::Bus;
use crate::contract::Timing;
use crate::edit::checked::{CheckedEdit, Cut};
use crate::review::plan::StagePlan;
use crate::turn::approvals::Approvals;
use crate::turn::conversation::Conversation;

pub struct PrunePreview {
    /// In the chain's order, and then what the evaluator has passed.
    pub plans: Vec<StagePlan>,
    /// Of stages that could not make a plan.
    pub problems: Vec<Error>,
    /// None if no plan is ready.
    pub cost: Option<CacheCost>,
}

/// Changing old text makes the provider write all that follows into its cache again.
#[derive(Serialize)]
pub struct CacheCost {
    pub saved_bytes: i64,
    pub rewritten_bytes: i64,
    /// None where cached text is free, so that sending less of it saves no money.
    pub repaid_after_requests: Option<u64>,
}

impl std::fmt::Display for CacheCost {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "Applying now rewrites {} of the prompt cache, which the saving ",
            size(self.rewritten_bytes)
        )?;
        match self.repaid_after_requests {
            None => write!(formatter, "never repays."),
            Some(0 | 1) => write!(formatter, "repays at once."),
            Some(requests) => write!(formatter, "repays after about {requests} requests."),
        }
    }
}

impl PrunePreview {
    pub fn ready(&self) -> impl Iterator<Item = &StagePlan> {
        self.plans.iter().filter(|plan| plan.is_ready())
    }
}

impl<Mirror: Default> Bus<Mirror> {
    /// Previews every stage, and keeps the plans for [`Bus::apply`]. No evaluator is asked.
    pub fn preview(&self, conversation: &Conversation, goal: &str) -> Result<PrunePreview, Error> {
        let approvals = Approvals::load(self.home(), &conversation.request.session)?;
        let mut next = self.rehearse(conversation, &approvals.with_verdicts())?;
        let mut preview = PrunePreview { plans: Vec::new(), problems: Vec::new(), cost: None };
        for plan in next.plan_each(goal) {
            match plan {
                Ok(plan) => preview.plans.push(plan),
                Err(problem) => preview.problems.push(problem),
            }
        }
        let without =
            (!approvals.judged.is_empty()).then(|| self.rehearse(conversation, &approvals)).transpose()?;
        let now = without.as_ref().unwrap_or(&next);
        for (stage, verdicts) in &approvals.judged {
            let is_new = |edit: &&CheckedEdit| {
                edit.stage == *stage
                    && edit.timing == Timing::Now
                    && !edit.cuts.is_empty()
                    && !now.in_force.holds(edit)
            };
            let edits: Vec<_> = next.in_force.edits().filter(is_new).cloned().collect();
            if !edits.is_empty() {
                // A stage has one approval at a time, so its own plan waits for the next preview.
                preview.plans.retain(|plan| plan.stage != *stage || !plan.is_ready());
                let mut plan = now.describe(stage, verdicts.clone(), &edits);
                plan.is_judged = true;
                preview.plans.push(plan);
            }
        }
        preview.cost = cost(now, &preview);
        conversation.keep_plans(self.home(), &preview.plans)?;
        Ok(preview)
    }

    /// Approves exactly what was last offered, and returns the number of edits.
    pub fn apply(&self, conversation: &Conversation) -> Result<usize, Error> {
        let approvals = Approvals::load(self.home(), &conversation.request.session)?;
        self.rehearse(conversation, &approvals.with_verdicts())?.approve(self.home())
    }
}

fn cost(conversation: &Conversation, preview: &PrunePreview) -> Option<CacheCost> {
    let Conversation { outline, in_force, .. } = conversation;
    let first =
        outline.items_of(preview.ready().flat_map(|plan| &plan.edits).map(|edit| edit.message).min()?).start;
    let later_cuts =
        (outline.anchor_from(first)..outline.anchor_count()).flat_map(|anchor| in_force.cuts_of(anchor));
    let cached = (outline.billed_before(outline.len()) - outline.billed_before(first)) as i64
        - later_cuts.map(Cut::saving).sum::<i64>();
    let saved_bytes: i64 = preview.ready().map(StagePlan::bytes).sum();
    let rewritten_bytes = (cached - saved_bytes).max(0);
    let terms = conversation.cache_terms();
    let (extra, gain) =
        (terms.rewrite(cached as f64, saved_bytes as f64, 1.0), terms.read * saved_bytes as f64);
    let repaid_after_requests = (gain > 0.0).then(|| (extra / gain).ceil() as u64);
    Some(CacheCost { saved_bytes, rewritten_bytes, repaid_after_requests })
}
