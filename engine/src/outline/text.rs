//! An item's decoded text, and the way back from a span of it to the native message.

use std::ops::Range;

use crate::base::json::{Json, quote};
use crate::contract::Status;
use crate::outline::envelope::{self, Contents, Place, SEPARATOR};

/// A part of the text and what takes its place.
pub type Splice<'a> = (Range<usize>, &'a str);
/// A JSON value in the native message and the JSON that takes its place.
pub type Replacement = (Range<usize>, String);

#[derive(Debug, Clone, Default)]
pub struct Text {
    pub decoded: String,
    /// Offsets of the newlines that join separate strings.
    pub joins: Vec<u32>,
    /// The string literals in the message. Empty if the text cannot be written back.
    literals: Vec<Range<usize>>,
    /// The block list that holds the literals, if they are in one.
    blocks: Option<Range<usize>>,
    /// Of text in envelopes, each piece's literal and its place there. Otherwise each literal is a piece.
    places: Vec<(usize, Place)>,
    /// An envelope that holds no string has no place for a note.
    pub is_bare_envelope: bool,
    /// Writing it back would replace a lone surrogate, which only a redaction may do.
    pub is_lossy: bool,
    /// Where the text that follows the envelope starts.
    appended_at: Option<usize>,
}

impl Text {
    /// For text that is only ever read.
    pub fn read_only<S: AsRef<str> + Into<String>>(strings: impl IntoIterator<Item = S>) -> Text {
        let mut text = Text::default();
        for (position, string) in strings.into_iter().enumerate() {
            if position == 0 {
                text.decoded = string.into();
            } else {
                text.joins.push(text.decoded.len() as u32);
                text.decoded.extend(["\n", string.as_ref()]);
            }
        }
        text
    }

    /// The text of `strings`, which lie in `message`, within the list `blocks` if that is an array.
    pub fn of<'a>(message: &str, blocks: Json, strings: &[Json<'a>]) -> Text {
        let mut is_lossy = false;
        let decode = |string: &Json<'a>| {
            let exact = string.exact_string();
            is_lossy |= exact.is_none();
            exact.or_else(|| string.string())
        };
        let decoded = Text::read_only(strings.iter().filter_map(decode));
        Text {
            is_lossy,
            literals: strings.iter().map(|string| string.range_in(message)).collect(),
            blocks: blocks.is_array().then(|| blocks.range_in(message)),
            ..decoded
        }
    }

    /// Looks through a JSON envelope, if the text is one. Also says whether that reports a failure.
    pub fn unwrapped(mut self) -> (Text, bool) {
        let Some(contents) = envelope::find_around(&self.decoded).filter(|_| self.literals.len() == 1) else {
            return (self, false);
        };
        let status = self.enter(vec![contents]);
        if let Some((_, Place::Plain(appended))) = self.places.last() {
            self.appended_at = Some(self.decoded.len() - appended.len());
        }
        (self, status == Status::Error)
    }

    /// Looks through the envelopes that `find` sees in each string. Gives the worst that they report.
    pub fn open(&mut self, find: impl Fn(&str) -> Contents) -> Status {
        let found: Vec<_> = (0..self.literals.len()).map(|at| find(&self.decoded[self.piece(at)])).collect();
        let holds_none = found.iter().all(|contents| contents.statuses.is_empty());
        if holds_none || !self.places.is_empty() { Status::Unknown } else { self.enter(found) }
    }

    /// `found` is what each literal holds.
    fn enter(&mut self, found: Vec<Contents>) -> Status {
        let (mut places, mut statuses) = (Vec::new(), Vec::new());
        for (literal, contents) in found.into_iter().enumerate() {
            places.extend(contents.places.into_iter().map(|place| (literal, place)));
            statuses.extend(contents.statuses);
        }
        let read = |(literal, place): &(usize, Place)| place.read(&self.decoded[self.piece(*literal)]);
        let Some(pieces) = places.iter().map(read).collect::<Option<Vec<_>>>() else {
            self.is_lossy = true;
            return Status::Unknown;
        };
        Text { decoded: self.decoded, joins: self.joins, .. } = Text::read_only(pieces);
        (self.is_bare_envelope, self.places) = (places.is_empty(), places);
        [Status::Error, Status::Unknown]
            .into_iter()
            .find(|status| statuses.contains(status))
            .unwrap_or(Status::Ok)
    }

    pub fn is_writable(&self) -> bool {
        !self.literals.is_empty()
    }

    /// Whether `offset` lies in the blank line that parts a JSON envelope from the text after it.
    pub fn is_separator(&self, offset: u32) -> bool {
        self.appended_at.is_some_and(|start| (start..start + SEPARATOR.len()).contains(&(offset as usize)))
    }

    /// The separate string that holds `offset`.
    pub fn piece_at(&self, offset: u32) -> Range<usize> {
        self.piece(self.joins.partition_point(|&join| join < offset))
    }

    fn piece(&self, number: usize) -> Range<usize> {
        let start = number.checked_sub(1).map_or(0, |before| self.joins[before] as usize + 1);
        start..self.joins.get(number).map_or(self.decoded.len(), |&join| join as usize)
    }

    /// `splices` are in order, and each lies within one piece.
    pub fn splice(&self, message: &str, splices: &[Splice]) -> Vec<Replacement> {
        let piece_of = |splice: &Splice| self.joins.partition_point(|&join| (join as usize) < splice.0.start);
        let by_piece = splices.chunk_by(|a, b| piece_of(a) == piece_of(b)).map(|group| {
            let number = piece_of(&group[0]);
            let start = self.piece(number).start;
            (
                number,
                group.iter().map(|(at, note)| (at.start - start..at.end - start, *note)).collect::<Vec<_>>(),
            )
        });
        if self.places.is_empty() {
            let rewrite = |(number, splices): (usize, Vec<Splice>)| {
                (self.literals[number].clone(), quote(&apply(&self.decoded[self.piece(number)], splices)))
            };
            return by_piece.map(rewrite).collect();
        }
        let (mut by_piece, mut replacements) = (by_piece.peekable(), Vec::new());
        while let Some(literal) = by_piece.peek().map(|(number, _)| self.places[*number].0) {
            let whole = Json::trusted(&message[self.literals[literal].clone()]).string().unwrap_or_default();
            let inside =
                std::iter::from_fn(|| by_piece.next_if(|(number, _)| self.places[*number].0 == literal));
            let outer = inside.flat_map(|(number, splices)| self.places[number].1.outward(&whole, splices));
            replacements.push((self.literals[literal].clone(), quote(&apply(&whole, outer))));
        }
        replacements
    }

    /// Puts `note` in the place of the whole content.
    pub fn replace(&self, message: &str, note: &str) -> Vec<Replacement> {
        let blocks = self.blocks.clone().filter(|_| self.literals.len() > 1);
        let elements =
            blocks.clone().map(|blocks| Json::trusted(&message[blocks]).elements()).unwrap_or_default();
        // A block with media, a cache marker or an unknown field has to stay, and none may be blank.
        let is_plain =
            elements.len() == self.literals.len() && elements.iter().all(|block| block.fields().0.len() == 2);
        let Some(blocks) = blocks.filter(|_| is_plain) else {
            return self.literals.iter().map(|literal| (literal.clone(), quote(note))).collect();
        };
        let (first, literal) = (elements[0].range_in(message), &self.literals[0]);
        let (before, after) = (&message[first.start..literal.start], &message[literal.end..first.end]);
        vec![(blocks, format!("[{before}{}{after}]", quote(note)))]
    }
}

/// `text` with each range, in order, replaced.
pub fn apply<S: AsRef<str>>(text: &str, splices: impl IntoIterator<Item = (Range<usize>, S)>) -> String {
    let (mut out, mut at) = (String::new(), 0);
    for (range, note) in splices {
        out.extend([&text[at..range.start], note.as_ref()]);
        at = range.end;
    }
    out + &text[at..]
}
