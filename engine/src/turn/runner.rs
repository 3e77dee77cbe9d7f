//! One stage in one conversation: its instance, what it has been told, and its edits that wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::contract::{Manifest, Proposal, Session, Turn};
use crate::edit::in_force::InForce;
use crate::edit::pending::Pending;
use crate::outline::Outline;
use crate::stage::chain::{Link, Stage};
use crate::stage::runtime::{Call, Failure, Instance};
use crate::stage::transcript::Transcript;
use crate::turn::request::Request;

const DEADLINE_MS_PER_NEW_MB: u64 = 100;
/// Failures in a row before a stage sits out. One missed deadline is enough: the user felt that.
const STRIKES: u32 = 3;
const FIRST_PAUSE_REQUESTS: u32 = 50;

/// What every stage of one request works from.
pub struct Scene<'a> {
    pub outline: &'a Arc<Outline>,
    pub request: &'a Request,
    /// The first arriving item.
    pub frontier: u32,
    /// The first item that is in no recorded request.
    pub recorded: u32,
    pub recall_tool: Option<&'a str>,
    /// Chances to change old text are rare, or there are none.
    pub bound: bool,
    /// This request is not one of them.
    pub is_frozen: bool,
    /// If old text changes, the thinking after it has to go.
    pub drops_thinking: bool,
    pub deadline_ms: u64,
}

pub struct Runner {
    pub stage: Arc<Stage>,
    settings: String,
    instance: Option<Box<dyn Instance>>,
    /// Items that the instance knows as they are now.
    told: u32,
    /// Where the items that the model reads began, when it was told of them.
    after_compaction: u32,
    /// Anchors whose marks it has yet to hear of.
    pub stale_marks: BTreeSet<u32>,
    approvals: Option<Vec<String>>,
    /// Its `now` edits, which wait only where the model binds its thinking.
    pub approved: Pending,
    /// Its `when-it-pays` edits.
    pub deferred: Pending,
    /// Anchors whose approved edits are to be undone.
    pub restores: BTreeSet<u32>,
    strikes: u32,
    pauses: u32,
    paused_requests: u32,
    pub last_failure: Option<Failure>,
}

impl Runner {
    pub fn new(link: &Link) -> Runner {
        Runner {
            stage: link.stage.clone(),
            settings: link.settings.clone(),
            instance: None,
            told: 0,
            after_compaction: 0,
            stale_marks: BTreeSet::new(),
            approvals: None,
            approved: Pending::default(),
            deferred: Pending::default(),
            restores: BTreeSet::new(),
            strikes: 0,
            pauses: 0,
            paused_requests: 0,
            last_failure: None,
        }
    }

    /// Only the first `items` items, which hold `anchors` anchors, are as the stage knew them.
    pub fn rewind(&mut self, items: u32, anchors: u32) {
        if items >= self.told {
            return;
        }
        self.told = items;
        self.approvals = None;
        self.restores.split_off(&anchors);
        for pending in [&mut self.approved, &mut self.deferred] {
            pending.take(|edit| !edit.lies_within(anchors));
        }
    }

    pub fn is_paused(&self) -> bool {
        self.paused_requests > 0
    }

    /// None while the stage sits out.
    pub fn advance(
        &mut self,
        scene: &Scene,
        in_force: &InForce,
        approvals: Vec<String>,
    ) -> Option<Result<Proposal, Failure>> {
        if self.is_paused() {
            self.paused_requests -= 1;
            return None;
        }
        let result = self.feed(scene, in_force, approvals);
        self.last_failure = result.as_ref().err().cloned();
        match &result {
            Ok(_) => self.strikes = 0,
            Err(failure) => self.strike(failure),
        }
        Some(result)
    }

    fn strike(&mut self, failure: &Failure) {
        self.discard();
        self.strikes += if *failure == Failure::Deadline { STRIKES } else { 1 };
        if self.strikes >= STRIKES {
            self.paused_requests = FIRST_PAUSE_REQUESTS << self.pauses.min(10);
            self.pauses += 1;
        }
    }

    fn discard(&mut self) {
        self.instance = None;
        self.rewind(0, 0);
        self.approvals = None;
    }

    fn feed(
        &mut self,
        scene: &Scene,
        in_force: &InForce,
        approvals: Vec<String>,
    ) -> Result<Proposal, Failure> {
        let outline = scene.outline;
        if std::mem::replace(&mut self.after_compaction, outline.after_compaction())
            != outline.after_compaction()
        {
            self.rewind(0, 0);
        }
        let new_bytes = outline.bytes_before(outline.len()) - outline.bytes_before(self.told);
        let call = self.call(outline, in_force, scene.deadline_ms, new_bytes);
        let mut marked = std::mem::take(&mut self.stale_marks);
        if self.approvals.is_none() {
            marked.extend(in_force.marked());
        }
        marked.split_off(&outline.anchor_count());
        marked.retain(|&anchor| call.transcript.shows(outline.item_at(anchor)));
        let turn = Turn {
            keep: self.told,
            items: (self.told..outline.len()).map(|item| call.transcript.item(item)).collect(),
            frontier: scene.frontier,
            marks: marked.into_iter().map(|anchor| in_force.marks(anchor, outline)).collect(),
            approvals: (self.approvals.as_ref() != Some(&approvals)).then(|| approvals.clone()),
            recall_tool: scene.recall_tool.map(Into::into),
            bound: scene.bound,
        };
        (self.told, self.approvals) = (outline.len(), Some(approvals));

        let instance = match &mut self.instance {
            Some(instance) => instance,
            None => {
                let mut instance = self.stage.component.instantiate(call.clone())?;
                let (id, format) = (scene.request.session.clone(), outline.format().name().into());
                instance.open(call.clone(), Session { id, format, settings: self.settings.clone() })?;
                self.instance.insert(instance)
            }
        };
        instance.advance(call, turn)
    }

    fn call(&self, outline: &Arc<Outline>, in_force: &InForce, deadline_ms: u64, bytes: u64) -> Call {
        let Manifest { reads, redacts, .. } = self.stage.manifest;
        let redactions = if redacts { Arc::default() } else { in_force.redactions.clone() };
        Call {
            transcript: Transcript { outline: outline.clone(), redactions, reads, redacts },
            deadline_ms: deadline_ms.saturating_add(bytes * DEADLINE_MS_PER_NEW_MB / 1_000_000),
        }
    }

    /// Calls the instance between turns, with time to read the whole conversation.
    pub fn consult<T>(
        &mut self,
        outline: &Arc<Outline>,
        in_force: &InForce,
        deadline_ms: u64,
        ask: impl FnOnce(&mut dyn Instance, Call) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let call = self.call(outline, in_force, deadline_ms, outline.raw_bytes() as u64);
        let Some(instance) = &mut self.instance else {
            return Err(self.last_failure.clone().unwrap_or(Failure::Declined("it has not run yet".into())));
        };
        let result = ask(instance.as_mut(), call);
        if result.as_ref().is_err_and(|failure| !matches!(failure, Failure::Declined(_))) {
            self.discard();
        }
        result
    }
}
