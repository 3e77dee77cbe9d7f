//! jev-prune-kit's policy: an older read gives way to an identical later one, once a receipt says so.

mod candidates;
mod format;
mod reads;
mod veto;

use jev_stage::lines::KIT_MARKER_START;
use jev_stage::{Change, Conversation, Edit, Index, Note, Preview, Proposal, Result, Span, Timing};

pub use candidates::approve;
use format::{Approved, Receipt};
use reads::Reads;

/// A receipt that holds.
#[derive(Clone, Copy)]
pub struct Pair {
    pub source: Index,
    pub witness: Index,
}

impl Pair {
    fn marker(self, conversation: &Conversation) -> String {
        let id = conversation.item(self.witness).id.as_deref().unwrap_or_default();
        format!("{KIT_MARKER_START}repeated read-result body omitted; retained witness: {id}]")
    }

    fn saving(self, conversation: &Conversation) -> usize {
        (conversation.item(self.source).size as usize).saturating_sub(self.marker(conversation).len())
    }

    fn edit(self, conversation: &Conversation) -> Edit {
        let witness = Span::new(self.witness, 0..conversation.item(self.witness).size as usize);
        Edit::new(Timing::Now, [Change::replace(self.source, self.marker(conversation))]).needing(witness)
    }
}

enum Verdict {
    Holds(Pair),
    /// Its source is not in the conversation.
    Inactive,
    Invalid,
}

#[derive(Default)]
pub struct Receipts {
    approved: Approved,
    refusal: Option<String>,
    reads: Reads,
}

impl Receipts {
    /// Proposes the edits of the receipts that hold, and returns those in order of their sources.
    pub fn project(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Vec<Pair> {
        self.reads.advance(conversation);
        if conversation.approvals_changed {
            let approved = Approved::parse(&conversation.approvals);
            self.refusal = approved.as_ref().err().cloned();
            self.approved = approved.unwrap_or_default();
            // The engine undoes only what receipts did, and not what is proposed again below.
            proposal
                .restore
                .extend((0..conversation.len()).filter(|&index| !conversation.hidden(index).is_empty()));
            proposal.withdraw.extend(0..conversation.keep);
        }
        let is_foreign = |receipt: &Receipt| {
            receipt.session != conversation.session.id || receipt.format != conversation.session.format
        };
        let foreign = self
            .approved
            .receipts
            .iter()
            .any(is_foreign)
            .then(|| "foreign_receipt: one is for another session or format".into());
        if let Some(problem) = self.refusal.clone().or(foreign) {
            proposal.notes.push(Note::new("receipts refused").detail(problem));
            return Vec::new();
        }

        let (mut pairs, mut inactive, mut invalid) = (Vec::new(), 0, 0);
        for receipt in &self.approved.receipts {
            match judge(&mut self.reads, conversation, receipt) {
                Verdict::Holds(pair) => pairs.push(pair),
                Verdict::Inactive => inactive += 1,
                Verdict::Invalid => invalid += 1,
            }
        }
        pairs.sort_by_key(|pair| pair.source);
        proposal.withdraw.extend(pairs.iter().map(|pair| pair.source));
        proposal.edits.extend(pairs.iter().map(|pair| pair.edit(conversation)));
        let bytes = pairs.iter().map(|pair| pair.saving(conversation)).sum();
        let notes = [
            Note::new("receipts honoured").count(pairs.len()).bytes(bytes),
            Note::new("receipts inactive").count(inactive),
            Note::new("receipts invalid").count(invalid),
        ];
        proposal.notes.extend(notes.into_iter().filter(|note| note.count != Some(0)));
        pairs
    }

    pub fn plan(&mut self, conversation: &Conversation) -> Result<Preview> {
        if let Some(problem) = &self.refusal {
            return Err(problem.clone());
        }
        let holds = |receipt| {
            if let Verdict::Holds(pair) = judge(&mut self.reads, conversation, receipt) {
                Some(pair)
            } else {
                None
            }
        };
        let sources: Vec<Index> =
            self.approved.receipts.iter().filter_map(holds).map(|pair| pair.source).collect();
        Ok(candidates::plan(conversation, &mut self.reads, &self.approved, &sources))
    }
}

fn judge(reads: &mut Reads, conversation: &Conversation, receipt: &Receipt) -> Verdict {
    let Some(source) = reads.by_id(conversation, &receipt.source.id) else {
        return Verdict::Inactive;
    };
    let Some(witness) = reads.by_id(conversation, &receipt.witness.id) else {
        return Verdict::Invalid;
    };
    let pair = Pair { source: source.index, witness: witness.index };
    let is_proven = source.proof == receipt.source && witness.proof == receipt.witness;
    if is_proven && source.is_repeated_by(&witness) && pair.saving(conversation) > 0 {
        Verdict::Holds(pair)
    } else {
        Verdict::Invalid
    }
}
