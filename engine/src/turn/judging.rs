//! Judging on arrival: an evaluator is asked before a request is recorded, so the ledger freezes the outcome.

use crate::contract::{Answer, Inquiry, Proposal};
use crate::edit::in_force::InForce;
use crate::stage::runtime::Failure;
use crate::turn::outcome::Judging;
use crate::turn::runner::{Runner, Scene};

/// The stage that words the questions. Only the native host has it built in.
pub const STAGE: &str = jev_rules::JUDGE;

pub trait Judge: Send + Sync {
    /// It returns by a deadline, with no answers if need be.
    fn ask(&self, inquiry: Inquiry) -> Ruling;
}

pub struct Ruling {
    pub answers: Vec<Answer>,
    pub ms: u64,
}

/// What the stage, which has seen this request, proposes once its questions are answered.
pub(crate) fn ask_about_arrivals(
    judge: &dyn Judge,
    runner: &mut Runner,
    (scene, in_force): (&Scene, &InForce),
    goal: &str,
    counts: &mut Judging,
) -> Result<Proposal, Failure> {
    let (outline, deadline_ms) = (scene.outline, scene.deadline_ms);
    let preview =
        runner.consult(outline, in_force, deadline_ms, |instance, call| instance.plan(call, goal, true))?;
    let Some((plan, inquiry)) =
        preview.and_then(|mut preview| Some((preview.plan, preview.inquiries.pop()?)))
    else {
        return Ok(Proposal::default());
    };
    counts.asked = inquiry.questions.len() as u64;
    let Ruling { answers, ms } = judge.ask(inquiry);
    (counts.answered, counts.ms) =
        (answers.iter().filter_map(|answer| answer.probability).count() as u64, ms);
    let approval = runner
        .consult(outline, in_force, deadline_ms, |instance, call| instance.approve(call, &plan, answers))?;
    runner.advance(scene, in_force, vec![approval]).unwrap_or(Ok(Proposal::default()))
}
