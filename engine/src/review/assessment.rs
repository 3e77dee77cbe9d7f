//! Puts the stages' inquiries to the evaluator, one call at a time. The host carries each call.

use std::collections::{BTreeSet, VecDeque};

use serde_json::{Value, json};

use crate::Error;
use crate::base::words::counted;
use crate::bus::Bus;
use crate::contract::{Answer, Inquiry};
use crate::evaluator::{Evaluator, Fault, Permit, Post, Reply};
use crate::review::plan::StagePlan;
use crate::turn::approvals::Approvals;
use crate::turn::conversation::Conversation;

/// Bounds what one command can spend.
const CALL_LIMIT: usize = 100;

/// It works on a copy of the conversation, so the real one can go on while a call is out.
pub struct Assessment {
    permit: Permit,
    goal: String,
    /// With the verdicts so far in force.
    pub(crate) rehearsed: Conversation,
    pub(crate) approvals: Approvals,
    stores_verdicts: bool,
    /// This round's plans. The first is being asked, and `answers` are for its first `asked` inquiries.
    plans: VecDeque<StagePlan>,
    asked: usize,
    answers: Vec<Answer>,
    /// Stages that get no further round: one that left a question open would only repeat it.
    finished: BTreeSet<String>,
    pub calls: usize,
    /// Why it ended early.
    pub fault: Option<Fault>,
}

fn inquiring(conversation: &mut Conversation, goal: &str) -> VecDeque<StagePlan> {
    conversation.plan_each(goal).into_iter().flatten().filter(|plan| !plan.inquiries.is_empty()).collect()
}

/// The address and the bodies of the calls for these plans.
pub fn outgoing<'a>(
    evaluator: &Evaluator,
    plans: impl IntoIterator<Item = &'a StagePlan>,
) -> Result<Value, Error> {
    let body = |inquiry| serde_json::from_str(&evaluator.body(inquiry)?).map_err(|_| Error::Engine);
    let bodies: Result<Vec<Value>, Error> =
        plans.into_iter().flat_map(|plan| &plan.inquiries).map(body).collect();
    Ok(json!({"url": evaluator.url(), "requests": bodies?}))
}

impl<Mirror: Default> Bus<Mirror> {
    /// Each verdict is stored as it comes, for [`Bus::preview`] to show. None takes effect unapproved.
    pub fn assess(
        &self,
        conversation: &Conversation,
        goal: &str,
        permit: Permit,
    ) -> Result<Assessment, Error> {
        let approvals = Approvals::load(self.home(), &conversation.request.session)?;
        Ok(Assessment {
            stores_verdicts: true,
            ..Assessment::new(self, conversation, goal, permit, approvals)?
        })
    }

    /// What the first round of an assessment would send.
    pub fn assess_dry(
        &self,
        conversation: &Conversation,
        goal: &str,
        evaluator: &Evaluator,
    ) -> Result<Value, Error> {
        let approvals = Approvals::load(self.home(), &conversation.request.session)?;
        outgoing(evaluator, &inquiring(&mut self.rehearse(conversation, &approvals.with_verdicts())?, goal))
    }
}

impl Assessment {
    pub(crate) fn new<Mirror: Default>(
        bus: &Bus<Mirror>,
        conversation: &Conversation,
        goal: &str,
        permit: Permit,
        approvals: Approvals,
    ) -> Result<Assessment, Error> {
        let mut rehearsed = bus.rehearse(conversation, &approvals.with_verdicts())?;
        if rehearsed.bound {
            return Err(Error::Review(
                "nothing was sent: this model binds its thinking to what it has seen, so no old text could go".into(),
            ));
        }
        Ok(Assessment {
            permit,
            goal: goal.into(),
            plans: inquiring(&mut rehearsed, goal),
            rehearsed,
            approvals,
            stores_verdicts: false,
            asked: 0,
            answers: Vec::new(),
            finished: BTreeSet::new(),
            calls: 0,
            fault: None,
        })
    }

    /// Takes the reply to the last post, and gives the next. None is the end.
    pub fn next<Mirror: Default>(
        &mut self,
        bus: &Bus<Mirror>,
        reply: Option<Reply>,
    ) -> Result<Option<Post>, Error> {
        if let Some((inquiry, reply)) = self.current().zip(reply) {
            match self.permit.read(inquiry, &reply) {
                Ok(answers) => {
                    self.answers.extend(answers);
                    self.asked += 1;
                }
                Err(fault) => self.fault = Some(fault),
            }
        }
        while !self.plans.is_empty() {
            let Some(inquiry) = self.current().filter(|_| self.fault.is_none()) else {
                self.settle(bus)?;
                continue;
            };
            match self.permit.post(inquiry) {
                Ok(post) if self.calls < CALL_LIMIT => {
                    self.calls += 1;
                    return Ok(Some(post));
                }
                Ok(_) => {
                    self.fault = Some(Fault::invalid(format!(
                        "one run makes at most {CALL_LIMIT} calls; run it again for the rest"
                    )))
                }
                Err(fault) => self.fault = Some(fault),
            }
        }
        Ok(None)
    }

    /// For a host that can wait.
    pub fn run<Mirror: Default>(
        &mut self,
        bus: &Bus<Mirror>,
        carry: impl Fn(&Post) -> Reply,
    ) -> Result<(), Error> {
        let mut reply = None;
        while let Some(post) = self.next(bus, reply)? {
            reply = Some(carry(&post));
        }
        Ok(())
    }

    fn current(&self) -> Option<&Inquiry> {
        self.plans.front()?.inquiries.get(self.asked)
    }

    /// Hands the first plan's answers to its stage, and after the last plan starts the next round.
    fn settle<Mirror: Default>(&mut self, bus: &Bus<Mirror>) -> Result<(), Error> {
        let Some(plan) = self.plans.pop_front() else { return Ok(()) };
        let (asked, mut answers) = (std::mem::take(&mut self.asked), std::mem::take(&mut self.answers));
        let is_unreachable = self.fault.as_ref().is_some_and(|fault| fault.is_unreachable);
        // A question with no probability is a doubt. One that is absent lets a stage use its own rules.
        if !is_unreachable {
            let open = plan.inquiries[asked..].iter().flat_map(|inquiry| &inquiry.questions);
            answers.extend(open.map(|question| Answer { name: question.name.clone(), probability: None }));
        }
        if answers.iter().any(|answer| answer.probability.is_none()) {
            self.finished.insert(plan.stage.clone());
        }
        if asked > 0 || is_unreachable {
            let verdicts = self.rehearsed.approve_plan(&plan.stage, &plan.plan, answers)?;
            if self.stores_verdicts {
                let session = &self.rehearsed.request.session;
                let mut stored = Approvals::load(bus.home(), session)?;
                stored.judged.insert(plan.stage.clone(), verdicts.clone());
                stored.save(bus.home(), session)?;
            }
            self.approvals.judged.insert(plan.stage, verdicts);
        }
        if self.plans.is_empty() {
            self.rehearsed = bus.rehearse(&self.rehearsed, &self.approvals.with_verdicts())?;
            if self.fault.is_none() {
                self.plans = inquiring(&mut self.rehearsed, &self.goal);
                self.plans.retain(|plan| !self.finished.contains(&plan.stage));
            }
        }
        Ok(())
    }
}

/// How it went, for the user.
impl std::fmt::Display for Assessment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.fault {
            Some(fault) if fault.is_unreachable => {
                write!(
                    formatter,
                    "Stopped: {fault}. Judged trimming falls back on its local rules, and all else stays."
                )
            }
            Some(fault) => write!(formatter, "Stopped: {fault}. What was not judged stays."),
            None if self.calls == 0 => {
                write!(formatter, "There is nothing new to ask the evaluator, so nothing was sent.")?;
                let hint =
                    " Judged trimming needs the model to have jev_recall; `jev-wasm compact` does not.";
                let has_trim = self.rehearsed.runners.iter().any(|runner| runner.stage.name() == "trim");
                let is_inactive = has_trim && self.rehearsed.request.recall_tool.is_none();
                formatter.write_str(if is_inactive { hint } else { "" })
            }
            None => write!(
                formatter,
                "{} answered {}.",
                self.permit.evaluator().model(),
                counted(self.calls, "call")
            ),
        }
    }
}
