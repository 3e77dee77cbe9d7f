//! A shorter spelling of a result's lines. It hides nothing and moves no line, so other edits may point
//! at it, cover it or cross it. A line that a gap touches or follows is then sent as it came, which lets a
//! respelling rely on the line above.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::edit::checked::{Cut, Reach, fit};
use crate::edit::span::AnchorSpan;
use crate::outline::Outline;
use crate::outline::text::Splice;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Respelling {
    #[serde(rename = "item")]
    pub anchor: u32,
    /// For each splice, the bytes kept before it and the bytes that it takes. A result may have thousands.
    steps: Vec<u32>,
    /// By the splice's position, where it does not just delete.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<(usize, String)>,
    /// Known once it has been fitted to its text.
    #[serde(skip)]
    lines: OnceLock<Vec<RespelledLine>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RespelledLine {
    /// A gap that overlaps this undoes the line's splices.
    pub reach: AnchorSpan,
    pub saving: i64,
    /// The position of its first splice, and the end of the splice before that.
    first: (usize, usize),
    splices: usize,
}

impl Respelling {
    /// `cuts` are splices of one anchor, in order and apart.
    pub fn new(anchor: u32, cuts: Vec<Cut>) -> Respelling {
        let (mut steps, mut notes, mut end) = (Vec::with_capacity(2 * cuts.len()), Vec::new(), 0);
        for (position, Cut { at, note, .. }) in cuts.into_iter().enumerate() {
            steps.extend([at.start - std::mem::replace(&mut end, at.end), at.size()]);
            notes.extend((!note.is_empty()).then_some((position, note)));
        }
        Respelling { anchor, steps, notes, lines: OnceLock::new() }
    }

    fn splices_from(&self, (first, mut end): (usize, usize)) -> impl Iterator<Item = Splice<'_>> {
        (first..).zip(&self.steps.as_chunks::<2>().0[first..]).map(move |(position, &[kept, taken])| {
            let start = end.saturating_add(kept as usize);
            end = start.saturating_add(taken as usize);
            let note = self.notes.binary_search_by_key(&position, |note| note.0);
            (start..end, note.map_or("", |at| &self.notes[at].1))
        })
    }

    pub fn splices_of(&self, line: &RespelledLine) -> impl Iterator<Item = Splice<'_>> {
        self.splices_from(line.first).take(line.splices)
    }

    /// Why the result cannot take it, whoever asks.
    pub fn fit(&self, outline: &Outline) -> Result<(), &'static str> {
        let span = |range: Range<usize>| {
            let [start, end] =
                [range.start, range.end].map(|offset| u32::try_from(offset).unwrap_or(u32::MAX));
            AnchorSpan { anchor: self.anchor, start, end }
        };
        let (mut lines, mut line_end, mut done) = (Vec::<RespelledLine>::new(), 0, 0);
        for (position, (at, note)) in self.splices_from((0, 0)).enumerate() {
            fit(span(at.clone()), note, Reach::Span, outline)?;
            if lines.is_empty() || at.start > line_end {
                let text = outline.text(outline.item_at(self.anchor)).as_bytes();
                let newline_above = memchr::memrchr(b'\n', &text[..at.start]).unwrap_or(0);
                line_end =
                    memchr::memchr(b'\n', &text[at.start..]).map_or(text.len(), |length| at.start + length);
                let reach = span(newline_above.saturating_sub(1)..line_end + 1);
                lines.push(RespelledLine { reach, saving: 0, first: (position, done), splices: 0 });
            }
            if at.end > line_end || note.contains('\n') {
                return Err("a respelling may not take or add a newline");
            }
            if let Some(line) = lines.last_mut() {
                line.saving += at.len() as i64 - note.len() as i64;
                line.splices += 1;
            }
            done = at.end;
        }
        self.lines.get_or_init(|| lines);
        Ok(())
    }

    pub fn lines(&self) -> &[RespelledLine] {
        self.lines.get().map_or(&[], Vec::as_slice)
    }

    /// The lines that a gap at `span` could undo.
    pub fn lines_near(&self, span: AnchorSpan) -> &[RespelledLine] {
        let lines = &self.lines()[self.lines().partition_point(|line| line.reach.end < span.start)..];
        &lines[..lines.partition_point(|line| line.reach.start <= span.end)]
    }

    pub fn shares_a_line_with(&self, other: &Respelling) -> bool {
        let has = |line: &RespelledLine| {
            other.lines().binary_search_by_key(&line.reach.end, |its| its.reach.end).is_ok()
        };
        self.lines().iter().any(has)
    }
}
