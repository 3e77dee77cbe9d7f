//! One request: outline, ledger, chain, record and patches, in that order.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Conversation;
use crate::Error;
use crate::base::words::tame;
use crate::contract::Timing;
use crate::edit::in_force::InForce;
use crate::edit::in_force::Step;
use crate::edit::ledger::{RecordId, Verdict};
use crate::outline::Delta;
use crate::provider::models::Model;
use crate::stage::chain::Setup;
use crate::store::Store;
use crate::turn::approvals::Approvals;
use crate::turn::decide::Decision;
use crate::turn::judging;
use crate::turn::judging::Judge;
use crate::turn::outcome::Action;
use crate::turn::outcome::Outcome;
use crate::turn::recall;
use crate::turn::request::{MayEdit, Request, check_messages};
use crate::turn::runner::{Runner, Scene};
use crate::turn::schedule;
use crate::turn::schedule::Cache;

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

        let synced = self.ledger.sync(means.records, &request.session, &self.outline);
        let parent = self.ledger.longest_prefix(&self.outline);
        let parent = parent.filter(|&id| !request.cold && !self.chooses_own_evidence(id, request));
        if parent != self.head || self.is_ahead && !request.peek {
            stale.extend(self.patches.keys());
            self.replay(parent);
        }
        let cache = self.cache(was_seen);
        self.bound =
            !request.cold && cache.model.binds_thinking.unwrap_or(self.outline.has_signed_thinking());
        self.bound |= request.may_edit != MayEdit::Anything;

        let (mut outcome, mut touched) = (Outcome::default(), BTreeSet::new());
        if !request.peek {
            let verdict = self.decide(means, cache, &mut outcome, &mut touched);
            let recorded =
                if request.compaction { Ok(()) } else { synced.and_then(|()| self.record(means, &verdict)) };
            if let Err(error) = recorded {
                self.take_back(verdict, &error, &mut outcome);
            }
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

    /// A new conversation that opens with another's words is no fork of it, and may be in another workspace.
    fn chooses_own_evidence(&self, recorded: RecordId, request: &Request) -> bool {
        let appends = |step: &Step| matches!(step, Step::Add(edit) if !edit.system.is_empty());
        self.outline.after_model() == 0
            && !self.ledger.is_own(recorded)
            && (request.evidence.is_some() || self.ledger.steps(Some(recorded)).any(appends))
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

    /// Starts again from what the ledger has for this request, and has the stages do so too.
    fn replay(&mut self, head: Option<RecordId>) {
        (self.head, self.is_ahead, self.in_force) = (head, false, InForce::default());
        self.ledger.steps(head).for_each(|step| self.in_force.replay(step, &self.outline));
        self.runners.iter_mut().for_each(|runner| runner.rewind(0, 0));
    }

    /// The end of the recorded request that this one continues.
    fn recorded_items(&self) -> Option<u32> {
        self.head.map(|id| self.outline.item_at(self.ledger.record(id).anchors))
    }

    fn cache(&mut self, was_seen: bool) -> Cache {
        let cached_items = match self.recorded_items() {
            _ if self.request.compaction => 0,
            Some(items) => items,
            // The harness rewrote the history.
            None if was_seen => 0,
            // It was going on before we came, so the provider may well hold it.
            None => self.outline.after_model(),
        };
        let saved: i64 = if cached_items == 0 { 0 } else { self.in_force.saved().values().sum() };
        Cache {
            model: *self
                .model
                .get_or_insert_with(|| Model::named(&self.request.model, &self.setup.config.models)),
            bytes: self.outline.billed_before(cached_items).saturating_add_signed(-saved),
            idle_ms: self.head.map_or(0, |id| self.request.now.saturating_sub(self.ledger.record(id).at)),
            near_limit: self.request.near_limit,
            horizon: schedule::horizon(&self.outline, &self.setup.config),
        }
    }

    /// Runs the chain. `touched` gets the anchors whose marks it changed.
    fn decide(
        &mut self,
        means: Means,
        cache: Cache,
        outcome: &mut Outcome,
        touched: &mut BTreeSet<u32>,
    ) -> Verdict {
        for problem in &self.setup.problems {
            outcome.notes.engine(Action::Skipped, &problem.to_string());
            outcome.warnings.push(format!("jev-wasm: {problem}"));
        }
        if !self.setup.config.enabled {
            outcome.notes.engine(
                Action::Off,
                "no new edits are made; `/prune on` or `enabled = true` in config.toml turns it on",
            );
        }
        match Approvals::load(means.home, &self.request.session) {
            Ok(approvals) => self.approvals = approvals,
            Err(error) => outcome.notes.engine(Action::Skipped, &error.to_string()),
        }
        let recorded = self.recorded_items().unwrap_or(0);
        let scene = Scene {
            outline: &self.outline,
            request: &self.request,
            frontier: if self.request.cold { 0 } else { recorded.max(self.outline.after_model()) },
            recorded,
            bound: self.bound,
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
        let runs = |runner: &&Runner| self.setup.config.enabled || runner.stage.manifest.redacts;
        let running = self.runners.iter().take_while(runs).count();
        for at in 0..running {
            spread_marks(decision.in_force, &mut self.runners);
            let runner = &mut self.runners[at];
            let (name, redacts) = (runner.stage.name().to_owned(), runner.stage.manifest.redacts);
            if !redacts {
                runner.rewind(scene.outline.item_at(decision.redacted_from), decision.redacted_from);
                if scene.request.may_edit == MayEdit::Nothing {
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
                decision.withhold(&name, self.ledger.checked_by(&name, self.head));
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
        decision.flush(&mut self.runners[..running], cache);
        spread_marks(decision.in_force, &mut self.runners);
        Verdict { steps: decision.steps, checked: decision.checked }
    }

    fn record(&mut self, means: Means, verdict: &Verdict) -> Result<(), Error> {
        let (store, anchors, now) = (means.records, self.outline.anchor_count(), self.request.now);
        let is_retry =
            self.head.is_some_and(|id| self.ledger.is_own(id) && self.ledger.record(id).anchors == anchors);
        if anchors == 0 || is_retry && verdict.steps.is_empty() {
            return Ok(());
        }
        for step in verdict.steps.iter().filter(|_| means.saves_copies) {
            if let Step::Add(edit) = step {
                recall::save_copies(store, self, edit)?;
            }
        }
        // A harness may end a request with a reminder that the next one lacks. Edits of the results
        // before it get a record of their own, so that they outlive it.
        let before_reminder = self.outline.anchors_before_trailing_user_text();
        let is_of_a_result = |step: &Step| match step {
            Step::Add(edit) => edit.timing == Timing::OnArrival && edit.lies_within(before_reminder),
            Step::Redact(_) => true,
            Step::Lift(_) => false,
        };
        let (mut parent, mut verdict) = (self.head, verdict.clone());
        if (1..anchors).contains(&before_reminder)
            && !verdict.steps.is_empty()
            && verdict.steps.iter().all(is_of_a_result)
        {
            parent = Some(self.ledger.append(
                store,
                (&self.outline, before_reminder),
                parent,
                now,
                verdict.clone(),
            )?);
            verdict.steps.clear();
        }
        self.head = Some(self.ledger.append(store, (&self.outline, anchors), parent, now, verdict)?);
        Ok(())
    }

    /// An edit that a restart would forget is worse than none, because it would change what was sent.
    /// Only redactions stay.
    fn take_back(&mut self, verdict: Verdict, error: &Error, outcome: &mut Outcome) {
        outcome.notes.0.retain(|held| !matches!(held.action, Some(Action::Applied | Action::Rewrote)));
        outcome.notes.engine(Action::Unrecorded, &error.to_string());
        outcome.warnings.push(format!("jev-wasm makes no new edits: {error}"));
        self.replay(self.head);
        for step in verdict.steps.iter().filter(|step| matches!(step, Step::Redact(_))) {
            self.in_force.replay(step, &self.outline);
            self.is_ahead = true;
        }
    }
}
