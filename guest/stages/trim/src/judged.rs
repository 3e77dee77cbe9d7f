//! Judged trimming: an evaluator says which old results go, and the local rules only how they are cut.

use std::collections::{BTreeMap, HashMap};

use jev_stage::{
    Answer, Change, Conversation, Edit, Index, Preview, Proposal, Result, Status, Timing, ToolOutput,
};
use serde::{Deserialize, Serialize};

use crate::history::Nature;
use crate::inquiry::{self, Disclosure};
use crate::{Terms, Trim, hidden_bytes};

const KEEP_THRESHOLD: f64 = 0.5;
/// For fact lines, of a result whose call still matters.
const GENEROUS_SHARE: f32 = 0.3;

/// By the result's key.
pub type Verdicts = BTreeMap<String, Verdict>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fate {
    Keep,
    DropResult,
    /// The call itself always stays. Its result keeps the least.
    DropCall,
    /// The evaluator was unreachable. It is asked again about what these rules leave whole.
    Local,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Verdict {
    fate: Fate,
    /// For fact lines. None leaves the result whole.
    share: Option<f32>,
    /// The share when `free_bytes` is not reached otherwise.
    least_share: Option<f32>,
    /// Bytes that were hidden before this verdict. More than that means that its cut is made.
    hidden: usize,
}

#[derive(Serialize, Deserialize)]
struct Candidate {
    key: String,
    number: usize,
    is_error: bool,
    fallback: Verdict,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    disclosure: Disclosure,
    keep_threshold: f64,
    /// Calls with a result that are out of reach, and the others. Only large ones are candidates.
    pinned: usize,
    open: usize,
    candidates: Vec<Candidate>,
    verdicts: Verdicts,
}

fn cut(conversation: &Conversation, index: Index, share: f32) -> Option<Edit> {
    let terms = Terms::as_things_stand(conversation, index, share);
    crate::edit(conversation, index, &terms, conversation.recall_tool.as_ref()?, Timing::Now)
}

fn saving(edit: &Edit) -> usize {
    let saved = |change: &Change| match change {
        Change::Splice(splice) => splice.at.range().len().saturating_sub(splice.note.len()),
        _ => 0,
    };
    edit.changes.iter().map(saved).sum()
}

impl Trim {
    /// Proposes the cuts that the approved verdicts call for, and takes back those that have lost theirs.
    pub(crate) fn follow_verdicts(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        let key = |index| &conversation.item(index).key;
        if conversation.approvals_changed {
            let stored =
                conversation.approvals.first().map(|verdicts| serde_json::from_str(verdicts)).transpose();
            let before = std::mem::replace(
                &mut self.verdicts,
                stored.map_err(|_| "its approvals are damaged; reset them")?.unwrap_or_default(),
            );
            let is_cut =
                |index| self.verdicts.get(key(index)).is_some_and(|verdict| verdict.fate != Fate::Keep);
            proposal.withdraw.extend((0..conversation.keep).filter(|&index| before.contains_key(key(index))));
            proposal.restore.extend(
                (0..conversation.len())
                    .filter(|&index| !conversation.hidden(index).is_empty() && !is_cut(index)),
            );
        }
        if self.verdicts.is_empty() {
            return Ok(());
        }
        let is_all_new = conversation.approvals_changed || self.recall_tool != conversation.recall_tool;
        let due = |index| {
            let verdict = self.verdicts.get(key(index)).filter(|_| self.history.nature(index).is_some())?;
            (hidden_bytes(conversation, index) <= verdict.hidden).then_some((index, verdict))
        };
        let due: Vec<_> =
            (if is_all_new { 0 } else { conversation.keep }..conversation.len()).filter_map(due).collect();

        // Oldest first, and harder only if one pass does not free what was asked for.
        let gentle = due.iter().map(|&(index, verdict)| (index, verdict.share));
        let hard = due
            .iter()
            .filter(|_| self.settings.free_bytes.is_some())
            .map(|&(index, verdict)| (index, verdict.least_share));
        let (mut edits, mut freed) = (BTreeMap::new(), 0);
        for (index, share) in gentle.chain(hard) {
            if self.settings.free_bytes.is_some_and(|wanted| freed >= wanted) {
                break;
            }
            let Some(edit) = share.and_then(|share| cut(conversation, index, share)) else { continue };
            if let Some(more) = saving(&edit).checked_sub(edits.get(&index).map_or(0, saving)) {
                freed += more;
                edits.insert(index, edit);
            }
        }
        proposal.edits.extend(edits.into_values());
        Ok(())
    }

    pub(crate) fn plan_judgement(
        &self,
        conversation: &Conversation,
        goal: &str,
        arrivals_only: bool,
    ) -> Result<Preview> {
        let (settings, limits) = (&self.settings, self.settings.limits());
        let mut preview =
            Preview { plan: "null".into(), edits: Vec::new(), notes: Vec::new(), inquiries: Vec::new() };
        if settings.judge == Disclosure::Off || arrivals_only {
            return Ok(preview);
        }
        let keep_threshold = settings.keep_threshold.unwrap_or(KEEP_THRESHOLD);
        if !(0.0..=1.0).contains(&keep_threshold) {
            return Err("bad settings: keep_threshold must be from 0 to 1".into());
        }
        let count = conversation.items.last().map_or(0, |last| last.message + 1);
        let recent = count.saturating_sub(settings.preserve_recent.unwrap_or(jev_stage::RECENT as u32));
        let is_open = |output: &ToolOutput| {
            conversation.item(output.call_index).message > 0 && output.item.message < recent
        };
        let (open, pinned): (Vec<_>, Vec<_>) =
            (0..conversation.len()).filter_map(|index| conversation.output(index)).partition(is_open);
        let local: HashMap<Index, Option<f32>> = self.history.stale(conversation, &limits).collect();

        let (mut asked, mut candidates) = (Vec::new(), Vec::new());
        for &output in open.iter().filter(|output| output.item.size >= limits.least_bytes) {
            let least_share = match self.history.nature(output.index) {
                Some(Nature::Read) => limits.read_share,
                Some(Nature::Search) => limits.search_share,
                Some(Nature::Observation) => limits.output_share,
                None => continue,
            };
            let hidden = hidden_bytes(conversation, output.index);
            let is_settled = |old: &Verdict| old.fate != Fate::Local || hidden > old.hidden;
            if self.verdicts.get(&output.item.key).is_some_and(is_settled) {
                continue;
            }
            let edit = cut(conversation, output.index, least_share);
            if edit.as_ref().map_or(0, saving) <= hidden {
                continue;
            }
            let fallback = Verdict {
                fate: Fate::Local,
                share: local.get(&output.index).copied().flatten(),
                least_share: Some(least_share),
                hidden,
            };
            let (key, number) = (output.item.key.clone(), conversation.calls_before(output.call_index) + 1);
            candidates.push(Candidate { key, number, is_error: output.status == Status::Error, fallback });
            asked.push(output);
            preview.edits.extend(edit);
        }
        let goal = settings.goal.as_deref().or((settings.judge == Disclosure::Text).then_some(goal));
        preview.inquiries = inquiry::about(conversation, &asked, settings.judge, goal);
        let (pinned, open, verdicts) = (pinned.len(), open.len(), self.verdicts.clone());
        let plan = Plan { disclosure: settings.judge, keep_threshold, pinned, open, candidates, verdicts };
        preview.plan = serde_json::to_string(&plan).map_err(|error| error.to_string())?;
        Ok(preview)
    }
}

/// A question that is absent from `answers` never reached the evaluator.
pub fn approve(plan: &str, answers: &[Answer]) -> Result<String> {
    let Plan { keep_threshold, candidates, mut verdicts, .. } =
        serde_json::from_str(plan).map_err(|_| "this is not a plan of trim's")?;
    let answers: HashMap<&str, Option<f64>> =
        answers.iter().map(|answer| (&*answer.name, answer.probability)).collect();
    for Candidate { key, number, is_error, fallback } in candidates {
        let is_needed = |name: String| {
            answers.get(&*name).map(|probability| probability.map(|number| number >= keep_threshold))
        };
        let verdict = match inquiry::names(number).map(is_needed) {
            [None, None] => fallback,
            [_, Some(Some(true))] => Verdict { fate: Fate::Keep, share: None, least_share: None, ..fallback },
            [Some(Some(false)), Some(Some(false))] if !is_error => {
                Verdict { fate: Fate::DropCall, share: fallback.least_share, ..fallback }
            }
            [Some(Some(_)), Some(Some(false))] => {
                Verdict { fate: Fate::DropResult, share: Some(GENEROUS_SHARE), ..fallback }
            }
            _ => continue,
        };
        verdicts.insert(key, verdict);
    }
    serde_json::to_string(&verdicts).map_err(|error| error.to_string())
}
