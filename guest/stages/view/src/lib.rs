//! Removes old assistant prose that the user approved, and appends evidence that the host retrieved.

mod words;

use std::collections::{BTreeMap, BTreeSet};

use jev_stage::{
    Answer, Body, Change, Claim, Conversation, Edit, Index, Manifest, Note, Preview, Proposal, Readable,
    Result, Stage, Timing, export_stage,
};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct View {
    /// The newest messages, which always stay.
    recent: u32,
    /// How many characters of messages a plan aims to remove.
    target: i64,
    #[serde(skip)]
    approved: BTreeSet<String>,
    /// Prose that is approved or hidden, and whether its words allow removing it.
    #[serde(skip)]
    watched: BTreeMap<Index, bool>,
}

impl Default for View {
    fn default() -> Self {
        View { recent: 8, target: 12_000, approved: BTreeSet::new(), watched: BTreeMap::new() }
    }
}

#[derive(Serialize, Deserialize)]
struct Candidate {
    key: String,
    index: u32,
    characters: usize,
    overlap: f64,
}

#[derive(Serialize, Deserialize)]
struct Plan {
    /// The keys approved before.
    approved: BTreeSet<String>,
    candidates: Vec<Candidate>,
    estimated_removed_characters: usize,
    requested_characters: usize,
    sufficient: bool,
}

fn removal(message: u32) -> Edit {
    Edit::new(Timing::Now, [Change::RemoveMessage(message)])
}

impl View {
    fn is_old_prose(&self, conversation: &Conversation, index: Index) -> bool {
        let (item, count) =
            (conversation.item(index), conversation.items.last().map_or(0, |last| last.message + 1));
        item.body == Body::Prose && item.editable && item.message + self.recent < count
    }
}

impl Stage for View {
    fn manifest() -> Manifest {
        Manifest {
            name: "view".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            priority: 200,
            claims: vec![Claim::AssistantProse, Claim::MessageRemove, Claim::SystemAppend],
            shares: true,
            redacts: false,
            reads: Readable::PROSE | Readable::NATIVE,
        }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        if !(2..=10_000).contains(&self.recent) {
            return Err("bad settings: recent must be from 2 to 10000".into());
        }
        if conversation.approvals_changed {
            let stored = conversation.approvals.first().map(|keys| serde_json::from_str(keys)).transpose();
            self.approved = stored.map_err(|_| "its approvals are damaged; reset them")?.unwrap_or_default();
        }
        // Once a request is sent, this would move the cached prefix. The engine replays the first choice.
        if let Some(evidence) = conversation.approvals.get(1) {
            proposal.edits.push(Edit::new(Timing::OnArrival, [Change::AppendSystem(evidence.clone())]));
        }
        proposal.withdraw.extend(self.watched.keys().filter(|&&index| index < conversation.keep));
        let from = if conversation.approvals_changed { 0 } else { conversation.keep };
        self.watched.split_off(&from);
        for index in (from..conversation.len()).filter(|&index| conversation.item(index).body == Body::Prose)
        {
            let is_approved = self.approved.contains(&conversation.item(index).key);
            if is_approved || !conversation.hidden(index).is_empty() {
                self.watched.insert(index, is_approved && !words::is_guarded(&conversation.text(index)));
            }
        }
        for (&index, &is_allowed) in &self.watched {
            if is_allowed && self.is_old_prose(conversation, index) {
                proposal.edits.push(removal(conversation.item(index).message));
            } else {
                proposal.restore.push(index);
            }
        }
        Ok(())
    }

    fn plan(&mut self, conversation: &Conversation, goal: &str, _arrivals_only: bool) -> Result<Preview> {
        if !(1..=2_000_000).contains(&self.target) {
            return Err("bad_target: the target must be from 1 to 2000000 characters".into());
        }
        let goal = words::words(goal);
        let candidate = |index| {
            let (item, text) = (conversation.item(index), conversation.text(index));
            if self.approved.contains(&item.key) || words::is_blank(&text) || words::is_guarded(&text) {
                return None;
            }
            let overlap = words::words(&text).intersection(&goal).count() as f64 / goal.len().max(1) as f64;
            let characters = conversation.native(item.message)?.chars().count();
            Some(Candidate { key: item.key.clone(), index: item.message, characters, overlap })
        };
        let old_prose = (0..conversation.len()).filter(|&index| self.is_old_prose(conversation, index));
        let mut candidates: Vec<Candidate> = old_prose.filter_map(candidate).collect();
        candidates.sort_by(|a, b| a.overlap.total_cmp(&b.overlap));

        let (target, mut total) = (self.target as usize, 0);
        candidates.retain(|candidate| {
            let is_wanted = total < target;
            total += if is_wanted { candidate.characters } else { 0 };
            is_wanted
        });
        let edits = candidates.iter().map(|candidate| removal(candidate.index)).collect();
        let notes = vec![Note::new("old prose").count(candidates.len())];
        let plan = Plan {
            approved: self.approved.clone(),
            candidates,
            estimated_removed_characters: total,
            requested_characters: target,
            sufficient: total >= target,
        };
        Ok(Preview {
            plan: serde_json::to_string(&plan).map_err(|error| error.to_string())?,
            edits,
            notes,
            inquiries: Vec::new(),
        })
    }

    fn approve(&mut self, plan: &str, _answers: &[Answer]) -> Result<String> {
        let Plan { mut approved, candidates, .. } =
            serde_json::from_str(plan).map_err(|_| "this is not a plan of view's")?;
        approved.extend(candidates.into_iter().map(|candidate| candidate.key));
        serde_json::to_string(&approved).map_err(|error| error.to_string())
    }
}

export_stage!(View);
