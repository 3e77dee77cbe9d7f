//! Cuts a stale result to its head, its fact lines and its tail. The engine decides when.

mod facts;
mod failure;
mod gaps;
mod history;
mod inquiry;
mod judged;
mod parts;
mod settings;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jev_stage::lines::holds_note;
use jev_stage::{Answer, Need, Origin, Preview, Readable, ToolKind, ToolOutput};
use jev_stage::{
    Change, Conversation, Edit, Index, Manifest, Note, Proposal, Result, Span, Stage, Timing, export_stage,
};
use serde::Deserialize;

use history::{History, Nature};
use inquiry::Disclosure;
use settings::Settings;

/// Of a diff, whether or not JSON has escaped the newline before it.
const HUNK_START: &str = "@@ -";

#[derive(Deserialize)]
#[serde(from = "Settings")]
pub struct Trim {
    settings: Settings,
    history: History,
    /// What each stale result's latest proposal was made from.
    proposed: BTreeMap<Index, Terms>,
    /// By the result that holds a pointer, the items that it has relied on.
    targets: BTreeMap<Index, BTreeSet<Index>>,
    recall_tool: Option<String>,
    verdicts: judged::Verdicts,
}

impl From<Settings> for Trim {
    fn from(settings: Settings) -> Self {
        let (history, proposed, targets, verdicts) = Default::default();
        Trim { settings, history, proposed, targets, recall_tool: None, verdicts }
    }
}

#[derive(PartialEq)]
pub struct Terms {
    /// Of the result's size, for fact lines.
    share: f32,
    /// Text that pointers in results that stay rely on.
    needed: Vec<Range<usize>>,
    /// Bytes that pointers stand for, which do not count towards its size.
    replaced: usize,
}

impl Terms {
    /// For a cut that is made at once, beside all that is in force.
    fn as_things_stand(conversation: &Conversation, index: Index, share: f32) -> Terms {
        let needed = conversation.needed(index).iter().map(|need| need.span.range()).collect();
        Terms { share, needed, replaced: hidden_bytes(conversation, index) }
    }
}

fn hidden_bytes(conversation: &Conversation, index: Index) -> usize {
    conversation.hidden(index).iter().map(|span| span.range().len()).sum()
}

fn shows_file(conversation: &Conversation, output: ToolOutput) -> bool {
    let text = conversation.text(output.index);
    let origin = Origin::of(conversation, output, &text);
    !output.call.paths.is_empty() || text.contains(HUNK_START) || origin.is_quotable && !origin.searches
}

impl Stage for Trim {
    fn manifest() -> Manifest {
        // Words that name a file show that it is still being worked on.
        let reads = Readable::RESULTS | Readable::USER | Readable::PROSE | Readable::CALLS;
        Manifest { priority: 150, reads, ..Manifest::for_results("trim", env!("CARGO_PKG_VERSION")) }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        self.history.advance(conversation);
        self.proposed.split_off(&conversation.keep);
        self.targets.split_off(&conversation.keep);
        for &index in &conversation.remarked {
            for need in conversation.needed(index).iter().filter(|need| need.by.item > index) {
                self.targets.entry(need.by.item).or_default().insert(index);
            }
        }
        self.follow_verdicts(conversation, proposal)?;
        if self.recall_tool != conversation.recall_tool {
            self.recall_tool.clone_from(&conversation.recall_tool);
            proposal.withdraw.extend(std::mem::take(&mut self.proposed).into_keys());
            self.history.unsettle_all();
        }
        let Some(tool) = &conversation.recall_tool else {
            proposal
                .notes
                .push(Note::new("inactive").detail("the model has no jev_recall tool to get cut text back"));
            return Ok(());
        };
        self.cut_arrivals(conversation, tool, proposal);
        if self.settings.judge == Disclosure::Off {
            self.cut_stale(conversation, tool, proposal);
        }
        Ok(())
    }

    fn plan(&mut self, conversation: &Conversation, goal: &str, arrivals_only: bool) -> Result<Preview> {
        self.plan_judgement(conversation, goal, arrivals_only)
    }

    fn approve(&mut self, plan: &str, answers: &[Answer]) -> Result<String> {
        judged::approve(plan, answers)
    }
}

impl Trim {
    fn cut_arrivals(&self, conversation: &Conversation, tool: &str, proposal: &mut Proposal) {
        let limits = self.settings.limits();
        for output in conversation.arrivals() {
            if let Some(target) = self.history.stub_target(output.index) {
                if !conversation.hidden(target).is_empty() && !holds_note(&conversation.text(output.index)) {
                    proposal.splice(output.span(0..0), gaps::stub_note(tool, &conversation.item(target).key));
                }
                continue;
            }
            let is_command =
                matches!(self.history.nature(output.index), Some(Nature::Observation | Nature::Search))
                    && output.call.kind != ToolKind::Read;
            let threshold =
                if conversation.bound { limits.bound_arrival_bytes } else { limits.arrival_bytes };
            let size = output.item.size.saturating_sub(hidden_bytes(conversation, output.index) as u32);
            if !is_command
                || size < threshold
                || size < limits.file_arrival_bytes && shows_file(conversation, output)
                || output.call.is_recall()
                || self.history.is_pointed_at(conversation, output.index)
            {
                continue;
            }
            let terms = Terms::as_things_stand(conversation, output.index, limits.arrival_share);
            proposal.edits.extend(edit(conversation, output.index, &terms, tool, Timing::OnArrival));
        }
    }

    /// The bytes of this result that its pointers stand for.
    fn replaced(&self, conversation: &Conversation, index: Index) -> usize {
        let needs =
            self.targets.get(&index).into_iter().flatten().flat_map(|&target| conversation.needed(target));
        let pointers: BTreeSet<_> =
            needs.filter(|need| need.by.item == index).map(|need| (need.by.start, need.by.end)).collect();
        pointers.into_iter().map(|(start, end)| (end - start) as usize).sum()
    }

    fn cut_stale(&mut self, conversation: &Conversation, tool: &str, proposal: &mut Proposal) {
        let limits = self.settings.limits();
        // Newest first, so that it is known by then whether a pointer to this result is cut too.
        let mut unsettled = self.history.take_unsettled(conversation);
        while let Some(index) = unsettled.pop_last() {
            let stays = |need: &&Need| need.by.item <= index || !self.proposed.contains_key(&need.by.item);
            let (share, replaced) =
                (self.history.settle(conversation, &limits, index), self.replaced(conversation, index));
            // To cut a result again would cost a second copy and a second look, for a few lines.
            let is_cut =
                2 * hidden_bytes(conversation, index) > conversation.item(index).size as usize + replaced;
            let terms = share.filter(|_| !is_cut).map(|share| Terms {
                share,
                needed: conversation
                    .needed(index)
                    .iter()
                    .filter(stays)
                    .map(|need| need.span.range())
                    .collect(),
                replaced,
            });
            let is_remarked = || conversation.remarked.binary_search(&index).is_ok();
            if terms.as_ref() == self.proposed.get(&index) && (terms.is_none() || !is_remarked()) {
                continue;
            }
            unsettled.extend(self.targets.get(&index).into_iter().flatten());
            proposal.withdraw.push(index);
            self.proposed.remove(&index);
            if let Some(terms) = terms {
                proposal.edits.extend(edit(conversation, index, &terms, tool, Timing::WhenItPays));
                self.proposed.insert(index, terms);
            }
        }
    }
}

fn edit(
    conversation: &Conversation,
    index: Index,
    terms: &Terms,
    tool: &str,
    timing: Timing,
) -> Option<Edit> {
    let gaps = gaps::choose(conversation, index, terms, tool, timing);
    (!gaps.is_empty()).then(|| {
        Edit::new(timing, gaps.into_iter().map(|(range, note)| Change::splice(Span::new(index, range), note)))
    })
}

export_stage!(Trim);
