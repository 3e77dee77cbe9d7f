//! The default policy: an arriving result loses the line runs that the request already holds.

mod index;
mod runs;
mod source;
mod wording;

use std::ops::Range;

use jev_stage::{Change, Conversation, Edit, Index, Proposal, Span, Timing, ToolKind, ToolOutput};

use crate::receipts::Pair;
use index::Library;
use source::{Lead, Source};

#[derive(Default)]
pub struct Pointers {
    library: Library,
    /// Items that the library has been through.
    done: Index,
    /// The results that got pointers in the last turn. The engine may have refused them.
    proposed: Vec<Index>,
}

impl Pointers {
    pub fn advance(&mut self, conversation: &Conversation, receipts: &[Pair], proposal: &mut Proposal) {
        let hidden = |index: Index| -> Vec<Range<usize>> {
            match receipts.binary_search_by_key(&index, |pair| pair.source) {
                Ok(_) => std::iter::once(0..conversation.item(index).size as usize).collect(),
                Err(_) => conversation.hidden(index).iter().map(Span::range).collect(),
            }
        };
        // Going back to the first change keeps the library just as a restart would build it.
        let changed = conversation.remarked.iter().copied().chain(receipts.iter().map(|pair| pair.source));
        let changed = changed.chain(std::mem::take(&mut self.proposed)).filter(|&index| {
            self.library.source_of(index).is_some_and(|source| source.hidden != hidden(index))
        });
        let from = changed.chain([conversation.keep, self.done]).min().unwrap_or(0);
        self.library.truncate(from);
        self.done = conversation.len();

        for index in from..conversation.len() {
            if conversation.call(index).is_some() {
                self.library.add(Source::of_call(conversation, index));
            } else if let Some(output) = conversation.output(index).filter(|output| output.item.editable) {
                let mut source = Source::of_result(conversation, output);
                source.hidden = hidden(index);
                let is_witness = receipts.iter().any(|pair| pair.witness == index);
                if index >= conversation.frontier && !is_witness && may_shorten(conversation, output, &source)
                {
                    source.hidden = self.point(conversation, &source, proposal);
                    self.proposed.push(index);
                }
                self.library.add(source);
            }
        }
    }

    /// Returns what the edits hide.
    fn point(
        &self,
        conversation: &Conversation,
        arriving: &Source,
        proposal: &mut Proposal,
    ) -> Vec<Range<usize>> {
        let pointers = runs::find(&self.library, arriving, |run| wording::note(conversation, arriving, run));
        let propose = |(run, note): (runs::Run, String)| {
            let change = Change::splice(Span::new(arriving.item, run.ours.bytes()), note);
            proposal.edits.push(
                Edit::new(Timing::OnArrival, [change])
                    .needing(Span::new(run.source.item, run.theirs.bytes())),
            );
            run.ours.bytes()
        };
        pointers.into_iter().map(propose).collect()
    }
}

fn may_shorten(conversation: &Conversation, output: ToolOutput, source: &Source) -> bool {
    // A write's acknowledgement is how the model learns that it worked. Only a snippet is a repeat.
    let is_acknowledgement = output.call.kind == ToolKind::Write
        && !source.lines().any(|line| matches!(line.lead, Lead::Number(_)));
    source.hidden.is_empty()
        && conversation.needed(output.index).is_empty()
        && !is_acknowledgement
        && !output.call.is_recall()
        && source.first_note.is_none()
}
