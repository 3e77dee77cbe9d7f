//! The respellings in force, and which of their lines show between the gaps.

use super::InForce;
use crate::edit::respelling::{RespelledLine, Respelling};
use crate::edit::span::AnchorSpan;
use crate::outline::text::{Splice, Text};

impl InForce {
    /// Each with its stage.
    pub(super) fn respellings_of(&self, anchor: u32) -> impl Iterator<Item = (&String, &Respelling)> {
        let edits = self.respellings.get(&anchor).into_iter().flatten();
        edits.filter_map(|edit| Some((&edit.stage, edit.respelling.as_ref()?)))
    }

    pub(super) fn admit_respelling(&self, stage: &str, respelling: &Respelling) -> Result<(), &'static str> {
        self.respellings_of(respelling.anchor).try_for_each(|(earlier_stage, earlier)| match () {
            () if earlier_stage == stage => Err("the stage has respelled this item already"),
            () if earlier.shares_a_line_with(respelling) => {
                Err("it overlaps a line that is respelled already")
            }
            () => Ok(()),
        })
    }

    pub(super) fn lines_showing<'a>(
        &self,
        lines: &'a [RespelledLine],
    ) -> impl Iterator<Item = &'a RespelledLine> {
        lines.iter().filter(|line| {
            self.touching(line.reach).chain(self.redactions.overlapping(line.reach)).next().is_none()
                && self.redactions.withholding(line.reach.anchor).is_none()
        })
    }

    /// What each stage's respelling saves in the lines that a gap at `span` could undo.
    fn savings_near(&self, span: AnchorSpan) -> impl Iterator<Item = (&String, i64)> {
        self.respellings_of(span.anchor).map(move |(stage, respelling)| {
            (stage, self.lines_showing(respelling.lines_near(span)).map(|line| line.saving).sum())
        })
    }

    pub(super) fn respelled_within(&self, span: AnchorSpan) -> i64 {
        self.savings_near(span).map(|(_, saving)| saving).sum()
    }

    /// Makes a change to the gaps at `span`, and keeps the savings of the respellings there true.
    pub(super) fn recounting<T>(&mut self, span: AnchorSpan, change: impl FnOnce(&mut Self) -> T) -> T {
        let count = |this: &mut Self, sign: i64| {
            let savings =
                Vec::from_iter(this.savings_near(span).map(|(stage, saving)| (stage.clone(), saving)));
            for (stage, saving) in savings {
                *this.saved.entry(stage).or_default() += sign * saving;
            }
        };
        count(self, -1);
        let outcome = change(self);
        count(self, 1);
        outcome
    }

    /// The splices of an anchor's `cuts` together with those that respell the rest of it, in order.
    pub fn respell<'a>(&'a self, anchor: u32, text: &Text, cuts: Vec<Splice<'a>>) -> Vec<Splice<'a>> {
        if !self.respellings.contains_key(&anchor) {
            return cuts;
        }
        let mut all = cuts.clone();
        for (_, respelling) in self.respellings_of(anchor) {
            all.extend(self.lines_showing(respelling.lines()).flat_map(|line| respelling.splices_of(line)));
        }
        all.sort_by_key(|(at, _)| (at.start, at.end));
        let piece_of = |splice: &Splice| text.piece_at(splice.0.start as u32);
        let goes_blank = |splices: &[Splice]| {
            let (piece, is_blank) = (piece_of(&splices[0]), |text: &str| text.trim_start().is_empty());
            let starts = std::iter::once(piece.start).chain(splices.iter().map(|(at, _)| at.end));
            let ends = splices.iter().map(|(at, _)| at.start).chain([piece.end]);
            starts.zip(ends).all(|(start, end)| is_blank(&text.decoded[start..end]))
                && splices.iter().all(|(_, note)| is_blank(note))
        };
        // A provider refuses a blank string, such as one that held nothing but colour codes.
        if all.chunk_by(|a, b| piece_of(a) == piece_of(b)).any(goes_blank) { cuts } else { all }
    }
}
