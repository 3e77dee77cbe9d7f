//! Spells an arriving result more briefly. It only deletes, and only within lines, so its edits hold no
//! text and every line stays where it was.

mod hits;
mod json;
mod numbers;
mod terminal;

use std::ops::Range;

use jev_stage::lines::holds_note;
use jev_stage::{Conversation, Manifest, Origin, Proposal, Readable, Result, Stage, export_stage};
use serde::Deserialize;

/// A smaller saving is not worth its place in the ledger.
const LEAST_SAVING: usize = 24;

/// The parts of one result that go, in any order. They may overlap.
type Deletions = Vec<Range<usize>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tidy {
    /// Leaves a listing only every tenth line number.
    thin_numbers: bool,
}

impl Stage for Tidy {
    fn manifest() -> Manifest {
        let reads = Readable::RESULTS | Readable::CALLS;
        Manifest { priority: 50, reads, ..Manifest::for_results("tidy", env!("CARGO_PKG_VERSION")) }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        for output in conversation.arrivals() {
            if output.call.is_recall() || (output.item.size as usize) < LEAST_SAVING {
                continue;
            }
            let text = conversation.text(output.index);
            // It has been through jev-wasm before, as when a plugin sends to the proxy.
            if holds_note(&text) {
                continue;
            }
            let deletions = self.choose(&text, &output.item.joins, &Origin::of(conversation, output, &text));
            if deletions.iter().map(Range::len).sum::<usize>() >= LEAST_SAVING {
                proposal.respell(output, deletions.into_iter().map(|range| (range, "")));
            }
        }
        Ok(())
    }
}

impl Tidy {
    /// In order and apart.
    fn choose(&self, text: &str, joins: &[u32], origin: &Origin) -> Deletions {
        let mut deletions = Deletions::new();
        numbers::shorten(text, origin, self.thin_numbers, &mut deletions);
        if origin.searches || !origin.is_quotable {
            hits::name_files_once(text, joins, &mut deletions);
        }
        if origin.may_be_respelled {
            terminal::drop_colours(text, &mut deletions);
            terminal::drop_redrawn_frames(text, &mut deletions);
            json::shorten(text, &mut deletions);
        }
        deletions.sort_by_key(|range| range.start);
        deletions.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        deletions
    }
}

export_stage!(Tidy);
