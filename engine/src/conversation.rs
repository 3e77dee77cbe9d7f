//! One conversation from request to request: outline, ledger, chain and patches, in that order.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;

use crate::Error;
use crate::applied::Applied;
use crate::approvals::Approvals;
use crate::chain::{Runner, Scene};
use crate::contract::{Span, Timing};
use crate::decide::Decision;
use crate::format::Format;
use crate::host::Store;
use crate::ledger::{Ledger, RecordId, Step};
use crate::models::Model;
use crate::outcome::{Outcome, StageStats, Stats, tame};
use crate::outline::{Delta, Outline};
use crate::patch::{Patch, write_messages};
use crate::recall;
use crate::schedule::{self, Cache};
use crate::setup::Setup;
use crate::snapshot::{Request, check_messages};

/// What a bus lends a conversation for one request.
#[derive(Clone, Copy)]
pub(crate) struct Means<'a> {
    pub setup: &'a Arc<Setup>,
    /// For approvals.
    pub home: &'a dyn Store,
    /// For the ledger.
    pub records: &'a dyn Store,
    pub saves_copies: bool,
}

#[derive(Default)]
pub struct Conversation {
    pub(crate) outline: Arc<Outline>,
    pub(crate) applied: Applied,
    pub(crate) runners: Vec<Runner>,
    pub(crate) setup: Arc<Setup>,
    pub(crate) request: Request,
    pub(crate) bound: bool,
    approvals: Approvals,
    ledger: Ledger,
    /// The record that `applied` stands for.
    head: Option<RecordId>,
    patches: BTreeMap<u32, Patch>,
}

/// A part of an item that is not sent.
pub struct Gap<'a> {
    pub stage: &'a str,
    pub at: Span,
    pub note: &'a str,
}

impl Conversation {
    pub fn new(format: Format) -> Self {
        Conversation { outline: Arc::new(Outline::new(format)), ..Conversation::default() }
    }

    /// The same messages, with no past.
    pub(crate) fn without_past(&self) -> Self {
        Conversation { outline: self.outline.clone(), ..Conversation::default() }
    }

    pub fn outline(&self) -> &Arc<Outline> {
        &self.outline
    }

    /// The latest one.
    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn patches(&self) -> &BTreeMap<u32, Patch> {
        &self.patches
    }

    /// In order.
    pub fn gaps(&self, item: u32) -> impl Iterator<Item = Gap<'_>> {
        let cuts =
            self.outline.anchor_of(item).into_iter().flat_map(|anchor| self.applied.cuts_by_stage(anchor));
        cuts.map(move |(stage, cut)| Gap { stage, at: Span { item, ..cut.at }, note: &cut.note })
    }

    /// Writes the result of the latest request as one JSON object.
    pub fn write_result(&self, outcome: &Outcome, out: &mut impl Write) -> io::Result<()> {
        let patched = |at| Some((self.outline.raw(at)?, self.patches.get(&(at as u32))));
        out.write_all(b"{\"messages\":")?;
        write_messages((0..).map_while(patched), out)?;
        write!(out, ",{}", &serde_json::to_string(outcome)?[1..])
    }

    pub(crate) fn advance(
        &mut self,
        means: Means,
        request: &Request,
        delta: &Delta,
    ) -> Result<Outcome, Error> {
        let held = self.outline.len();
        let keep = if delta.changed.is_empty()
            && delta.len == self.outline.message_count()
            && request.pinned == self.outline.pinned()
        {
            held
        } else {
            Arc::make_mut(&mut self.outline).update(delta, &request.pinned)
        };
        check_messages(&delta.changed, &self.outline)?;
        if !Arc::ptr_eq(&self.setup, means.setup) {
            self.setup = means.setup.clone();
            self.runners = self.setup.chain.iter().map(Runner::new).collect();
        }
        let kept_anchors = self.outline.anchor_from(keep);
        self.runners.iter_mut().for_each(|runner| runner.rewind(keep, kept_anchors));

        let mut outcome = Outcome::default();
        let mut touched = BTreeSet::new();
        let mut stale: BTreeSet<u32> = delta.changed.iter().map(|&(at, _)| at as u32).collect();
        if keep < held {
            stale.extend((keep..self.outline.len()).map(|item| self.outline.message_of(item)));
        }
        let synced = self.ledger.sync(means.records, &request.session, &self.outline);
        let parent = self.ledger.longest_prefix(&self.outline).filter(|_| !request.cold);
        if parent != self.head {
            stale.extend(self.patches.keys());
            self.replay(parent);
        }

        // A peek knows less of the model and its tools than the last real request did.
        if !request.peek || held == 0 {
            self.request = request.clone();
        }
        let cache = self.cache(parent, held > 0);
        self.bound =
            !request.cold && cache.model.binds_thinking.unwrap_or(self.outline.has_signed_thinking());
        let steps = if request.peek {
            Vec::new()
        } else {
            self.decide(means, parent, cache, &mut outcome, &mut touched)
        };
        let is_sent = !request.peek && !request.compaction;
        if let Err(error) =
            synced.and_then(|()| if is_sent { self.record(means, parent, steps) } else { Ok(()) })
        {
            // An edit that a restart would forget is worse than none: it would change what was sent.
            outcome.notes.0.retain(|held| !matches!(&*held.note.action, "applied" | "rewrote"));
            outcome.notes.engine("unrecorded", &error.to_string());
            outcome.warnings.push(format!("jev-wasm makes no new edits: {error}"));
            self.replay(parent);
        }

        // Harnesses cut what they give a summariser, and may keep it in the summary's place.
        if request.compaction && !self.bound {
            self.applied.lift_pointers();
        }
        touched.append(&mut self.applied.take_touched());
        let exists = |anchor: &u32| *anchor < self.outline.anchor_count();
        stale.extend(
            touched
                .into_iter()
                .filter(exists)
                .map(|anchor| self.outline.message_of(self.outline.item_at(anchor))),
        );
        outcome.repatched = self.repatch(stale);
        outcome.system_append = self.applied.system_append();
        outcome.stats = self.stats();
        Ok(outcome)
    }

    /// Starts again from what the ledger has for this request, and has the stages do so too.
    fn replay(&mut self, head: Option<RecordId>) {
        (self.head, self.applied) = (head, Applied::default());
        self.ledger.steps(head).for_each(|step| self.applied.replay(step, &self.outline));
        self.runners.iter_mut().for_each(|runner| runner.rewind(0, 0));
    }

    fn cache(&self, parent: Option<RecordId>, was_seen: bool) -> Cache {
        let request = &self.request;
        let parent = parent.map(|id| self.ledger.record(id));
        let cached_items = match parent {
            _ if request.compaction => 0,
            Some(parent) => self.outline.item_at(parent.anchors),
            // The harness rewrote the history.
            None if was_seen => 0,
            // It was going on before we came, so the provider may well hold it.
            None => self.outline.after_model(),
        };
        let saved: i64 = self.applied.saved().values().sum();
        Cache {
            model: Model::named(&request.model, &self.setup.config.models),
            bytes: self.outline.billed_before(cached_items).saturating_add_signed(if cached_items == 0 {
                0
            } else {
                -saved
            }),
            idle_ms: parent.map_or(0, |parent| request.now.saturating_sub(parent.at)),
            near_limit: request.near_limit,
            horizon: schedule::horizon(&self.outline, &self.setup.config),
        }
    }

    fn decide(
        &mut self,
        means: Means,
        parent: Option<RecordId>,
        cache: Cache,
        outcome: &mut Outcome,
        touched: &mut BTreeSet<u32>,
    ) -> Vec<Step> {
        for problem in &self.setup.problems {
            outcome.notes.engine("skipped", &problem.to_string());
            outcome.warnings.push(format!("jev-wasm: {problem}"));
        }
        if !self.setup.config.enabled {
            outcome.notes.engine(
                "off",
                "no new edits are made; `/prune on` or `enabled = true` in config.toml turns it on",
            );
            return Vec::new();
        }
        match Approvals::load(means.home, &self.request.session) {
            Ok(approvals) => self.approvals = approvals,
            Err(error) => outcome.notes.engine("skipped", &error.to_string()),
        }
        let recorded = parent.map_or(0, |id| self.outline.item_at(self.ledger.record(id).anchors));
        let scene = Scene {
            outline: &self.outline,
            request: &self.request,
            frontier: if self.request.cold { 0 } else { recorded.max(self.outline.after_model()) },
            bound: self.bound,
            deadline_ms: self.setup.config.deadline_ms,
        };
        let mut decision = Decision {
            scene: &scene,
            applied: &mut self.applied,
            notes: &mut outcome.notes,
            steps: Vec::new(),
        };
        let mut spread_marks = |applied: &mut Applied, runners: &mut [Runner]| {
            let anchors = applied.take_touched();
            runners.iter_mut().for_each(|runner| runner.stale_marks.extend(&anchors));
            touched.extend(anchors);
        };
        for at in 0..self.runners.len() {
            spread_marks(decision.applied, &mut self.runners);
            let runner = &mut self.runners[at];
            let name = runner.stage.name().to_owned();
            match runner.advance(&scene, decision.applied, self.approvals.for_stage(&name, scene.request)) {
                Some(Ok(proposal)) => decision.take(runner, proposal),
                Some(Err(failure)) => {
                    let cause = tame(&failure.to_string());
                    decision.notes.say(&name, "failed", &cause);
                    if runner.is_paused() {
                        outcome.warnings.push(format!(
                            "jev-wasm: the stage {name} is paused: {cause}. Requests go on without it."
                        ));
                    }
                }
                None => decision.notes.say(&name, "paused", "it failed, and will be tried again later"),
            }
        }
        decision.flush(&mut self.runners, cache);
        spread_marks(decision.applied, &mut self.runners);
        decision.steps
    }

    fn record(
        &mut self,
        means: Means,
        mut parent: Option<RecordId>,
        mut steps: Vec<Step>,
    ) -> Result<(), Error> {
        let (store, outline, now) = (means.records, &*self.outline, self.request.now);
        let anchors = outline.anchor_count();
        let is_retry =
            parent.is_some_and(|id| self.ledger.is_own(id) && self.ledger.record(id).anchors == anchors);
        if anchors == 0 || is_retry && steps.is_empty() {
            return Ok(());
        }
        for step in steps.iter().filter(|_| means.saves_copies) {
            if let Step::Add(edit) = step {
                recall::save_copies(store, outline, edit)?;
            }
        }
        // A harness may end a request with a reminder that the next one lacks. Edits of the results
        // before it get a record of their own, so that they outlive it.
        let before_reminder = outline.anchors_before_trailing_user_text();
        let is_arrival = |step: &Step| matches!(step, Step::Add(edit) if edit.timing == Timing::OnArrival && edit.lies_within(before_reminder));
        if before_reminder < anchors
            && before_reminder > 0
            && !steps.is_empty()
            && steps.iter().all(is_arrival)
        {
            parent = Some(self.ledger.append(
                store,
                (outline, before_reminder),
                parent,
                now,
                std::mem::take(&mut steps),
            )?);
        }
        self.head = Some(self.ledger.append(store, (outline, anchors), parent, now, steps)?);
        Ok(())
    }

    /// Returns the messages whose patch is new or gone.
    fn repatch(&mut self, mut stale: BTreeSet<u32>) -> Vec<u32> {
        stale.extend(self.patches.range(self.outline.message_count() as u32..).map(|(&at, _)| at));
        let changes = |at: &u32| match Patch::of(*at, &self.outline, &self.applied) {
            Some(patch) => {
                self.patches.insert(*at, patch);
                true
            }
            None => self.patches.remove(at).is_some(),
        };
        stale.into_iter().filter(changes).collect()
    }

    pub(crate) fn stats(&self) -> Stats {
        let bytes_before = self.outline.bytes_before(self.outline.len());
        let mut saved = self.applied.saved().clone();
        saved.retain(|_, bytes| *bytes != 0);
        let describe = |runner: &Runner| StageStats {
            name: runner.stage.name().into(),
            sha256: runner.stage.component.sha256().into(),
        };
        Stats {
            bytes_before,
            bytes_after: bytes_before.saturating_add_signed(-saved.values().sum::<i64>()),
            stages: self.runners.iter().map(describe).collect(),
            saved,
        }
    }
}
