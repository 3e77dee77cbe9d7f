//! One request: outline, ledger, chain, record and patches, in that order.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Conversation;
use crate::Error;
use crate::base::words::tame;
use crate::edit::in_force::InForce;
use crate::edit::in_force::Step;
use crate::edit::ledger::record::Verdict;
use crate::outline::Delta;
use crate::provider::keep_warm::KeepWarm;
use crate::provider::models::Model;
use crate::stage::chain::Setup;
use crate::store::Store;
use crate::turn::approvals::Approvals;
use crate::turn::decide::Decision;
use crate::turn::holdout;
use crate::turn::judging;
use crate::turn::judging::Judge;
use crate::turn::outcome::Action;
use crate::turn::outcome::Outcome;
use crate::turn::request::{MayEdit, Request, check_messages};
use crate::turn::runner::{Runner, Scene};
use crate::turn::schedule::Outlook;

/// What a bus lends a conversation for one request.
#[derive(Clone, Copy)]
pub(crate) struct Means<'a> {
    pub setup: &'a Arc<Setup>,
    /// For approvals.
    pub home: &'a dyn Store,
    /// For the ledger.
    pub records: &'a dyn Store,
    pub saves_copies: bool,
    pub judge: Option<&'a dyn Judge>,
}

impl Conversation {
    pub(crate) fn advance(
        &mut self,
        means: Means,
        request: &Request,
        delta: &Delta,
    ) -> Result<Outcome, Error> {
        let was_seen = !self.outline.is_empty();
        let mut stale = self.take_in(means.setup, request, delta)?;
        // A peek knows less of the model and its tools than the last real request did.
        if !request.peek || !was_seen {
            self.model = self.model.filter(|_| self.request.model == request.model);
            self.request = request.clone();
        }

        let (mut outcome, mut touched) = (Outcome::default(), BTreeSet::new());
        let mut followed = self.ledger.follow(means.records, &request.session, &self.outline);
        if request.cold {
            self.ledger.start_over();
        }
        let is_read_otherwise = !self.outline.leaves_unopened(self.ledger.unopened());
        if followed.has_other_steps || is_read_otherwise || request.cold || self.is_ahead && !request.peek {
            self.replay(&mut stale);
        }
        self.has_loss |= followed.has_loss;
        let model = self.model();
        let is_signed = self.outline.has_signed_thinking() && model.binds_thinking != Some(false);
        let is_bound_for_good = is_signed || self.ledger.head().is_some_and(|head| head.verdict.bound);
        // A gateway may keep a binding model's thinking out of sight.
        self.bound = !request.cold && (is_bound_for_good || model.binds_thinking == Some(true));

        if !request.peek {
            let recorded = self.ledger.head().map(|head| head.verdict.held_out);
            self.held_out = holdout::group(self.setup.config.holdout, request, &self.outline, recorded);
            let outlook = self.outlook(model, was_seen);
            let mut verdict = self.decide(means, outlook, &mut outcome, &mut touched);
            outcome.keep_warm = self.plan_pings(means.records, model);
            verdict.bound = is_bound_for_good;
            verdict.pinged_ms = outcome.keep_warm.map_or(0, KeepWarm::span_ms);
            outcome.warnings.extend(std::mem::take(&mut self.has_loss).then(|| self.loss_warning()));
            if verdict.steps.iter().any(|step| matches!(step, Step::LeaveOutThinking(_))) {
                stale.extend(self.in_force.thinking.messages(&self.outline));
            }
            if !request.compaction {
                let recorded =
                    followed.failure.take().map_or_else(|| self.record(means, &verdict, &mut stale), Err);
                if let Err(error) = recorded {
                    self.take_back(means, verdict, &error, &mut outcome, &mut stale);
                }
            }
            self.begin_exchange(outlook, &outcome);
        }
        // Harnesses cut what they give a summariser, and may keep it in the summary's place.
        if request.compaction && !self.bound {
            self.in_force.lift_pointers();
        }

        touched.append(&mut self.in_force.take_touched());
        let outline = &self.outline;
        stale.extend(
            touched
                .range(..outline.anchor_count())
                .map(|&anchor| outline.message_of(outline.item_at(anchor))),
        );
        Ok(Outcome {
            repatched: self.repatch(stale),
            system_append: self.in_force.system_append(),
            stats: self.stats(),
            ..outcome
        })
    }

    /// Brings the outline and the chain up to date. Returns the messages whose patch may not hold.
    fn take_in(
        &mut self,
        setup: &Arc<Setup>,
        request: &Request,
        delta: &Delta,
    ) -> Result<BTreeSet<u32>, Error> {
        let held = self.outline.len();
        let is_changed = self.outline.is_changed_by(delta, &request.pinned);
        let keep =
            if is_changed { Arc::make_mut(&mut self.outline).update(delta, &request.pinned) } else { held };
        check_messages(&delta.changed, &self.outline)?;
        if !Arc::ptr_eq(&self.setup, setup) {
            (self.setup, self.model) = (setup.clone(), None);
            self.runners = setup.chain.iter().map(Runner::new).collect();
        }
        let kept_anchors = self.outline.anchor_from(keep);
        self.runners.iter_mut().for_each(|runner| runner.rewind(keep, kept_anchors));
        let moved = (keep..self.outline.len()).map(|item| self.outline.message_of(item));
        Ok(delta.changed.iter().map(|&(at, _)| at as u32).chain(moved).collect())
    }

    fn model(&mut self) -> Model {
        *self.model.get_or_insert_with(|| Model::named(&self.request.model, &self.setup.config.models))
    }

    /// Other makers' models want all of their reasoning back.
    pub(crate) fn may_drop_thinking(&self) -> bool {
        let binds = self.model.is_some_and(|model| model.binds_thinking.unwrap_or(model.is_claude));
        binds && self.setup.profile.may_lose_text() && self.setup.config.drop_thinking
    }

    /// Runs the chain. `touched` gets the anchors whose marks it changed.
    fn decide(
        &mut self,
        means: Means,
        outlook: Outlook,
        outcome: &mut Outcome,
        touched: &mut BTreeSet<u32>,
    ) -> Verdict {
        for problem in &self.setup.problems {
            outcome.notes.engine(Action::Skipped, &problem.to_string());
            outcome.warnings.push(format!("jev-wasm: {problem}"));
        }
        outcome.warnings.extend(self.setup.warnings.iter().cloned());
        if !self.setup.config.enabled {
            outcome.notes.engine(
                Action::Off,
                "no new edits are made; `/prune on` or `enabled = true` in config.toml turns it on",
            );
        }
        if self.held_out == Some(true) {
            outcome.notes.engine(Action::Off, "this conversation is in the holdout, so no edits are made");
        }
        let is_on = self.is_switched_on();
        match Approvals::load(means.home, &self.request.session) {
            Ok(approvals) => self.approvals = approvals,
            Err(error) => outcome.notes.engine(Action::Skipped, &error.to_string()),
        }
        let may_edit =
            if self.outline.asks_for_compaction() { MayEdit::Nothing } else { self.request.may_edit };
        let drops_thinking = self.bound
            && self.may_drop_thinking()
            && may_edit == MayEdit::Anything
            && !self.request.compaction
            && self.outline.ends_in_new_prompt();
        let recorded = self.recorded_items().unwrap_or(0);
        let scene = Scene {
            outline: &self.outline,
            request: &self.request,
            frontier: if self.request.cold { 0 } else { recorded.max(self.outline.after_model()) },
            // After a loss, a secret may no longer be masked where it was.
            recorded: if self.has_loss { 0 } else { recorded },
            recall_tool: self.outline.recall_tool(self.request.recall_tool.as_deref()),
            bound: self.bound || may_edit != MayEdit::Anything,
            is_frozen: self.bound && !drops_thinking || self.request.may_edit != MayEdit::Anything,
            drops_thinking,
            deadline_ms: self.setup.config.deadline_ms,
        };
        let judge = means.judge.map(|judge| (judge, self.goal()));
        let mut decision = Decision::new(&scene, &mut self.in_force, &mut outcome.notes);
        let mut spread_marks = |in_force: &mut InForce, runners: &mut [Runner]| {
            let anchors = in_force.take_touched();
            runners.iter_mut().for_each(|runner| runner.stale_marks.extend(&anchors));
            touched.extend(anchors);
        };

        // Redacting stages come first, and run even when the user has switched off.
        let runs = |runner: &&Runner| is_on || runner.stage.manifest.redacts;
        let running = self.runners.iter().take_while(runs).count();
        for at in 0..running {
            spread_marks(decision.in_force, &mut self.runners);
            let runner = &mut self.runners[at];
            let (name, redacts) = (runner.stage.name().to_owned(), runner.stage.manifest.redacts);
            if !redacts {
                runner.rewind(scene.outline.item_at(decision.redacted_from), decision.redacted_from);
                if may_edit == MayEdit::Nothing {
                    continue;
                }
            }
            let answer =
                runner.advance(&scene, decision.in_force, self.approvals.for_stage(&name, scene.request));
            let answer = match (answer, &judge) {
                (Some(Ok(_)), Some((judge, goal))) if name == judging::STAGE => {
                    let seen = (&scene, &*decision.in_force);
                    Some(judging::ask_about_arrivals(*judge, runner, seen, goal, &mut outcome.judging))
                }
                (answer, _) => answer,
            };
            if redacts && !matches!(answer, Some(Ok(_))) {
                decision.withhold(&name, self.ledger.checked_by(&name));
            }
            match answer {
                Some(Ok(proposal)) if redacts => decision.redact(runner, proposal),
                Some(Ok(proposal)) => decision.take(runner, proposal),
                Some(Err(failure)) => {
                    let cause = tame(&failure.to_string());
                    decision.notes.say(&name, Action::Failed, &cause);
                    let effect =
                        if redacts { "New tool results are withheld" } else { "Requests go on without it" };
                    let warning = format!("jev-wasm: the stage {name} is failing: {cause}. {effect}.");
                    outcome.warnings.extend((redacts || runner.is_paused()).then_some(warning));
                }
                None => decision.notes.say(&name, Action::Paused, "it failed, and will be tried again later"),
            }
        }
        if may_edit == MayEdit::Anything && !scene.request.compaction {
            decision.flush(&mut self.runners[..running], outlook);
        }
        decision.finish();
        spread_marks(decision.in_force, &mut self.runners);
        Verdict {
            steps: decision.steps,
            checked: decision.checked,
            held_out: self.held_out,
            ..Verdict::default()
        }
    }
}
