//! A result as the parts that stay or go whole: its lines, and stretches of the very long ones.

use std::ops::Range;

use jev_stage::lines::lines;

/// A longer line, such as a whole JSON document, is cut within itself.
const LONGEST_LINE: usize = 700;
const STRETCH_BYTES: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Open,
    Kept,
    /// An earlier edit hides it already.
    Hidden,
}

pub struct Part<'a> {
    pub range: Range<usize>,
    pub text: &'a str,
    /// Of its line, from 1.
    pub row: u32,
    pub fate: Fate,
}

pub fn of(text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for (row, (Range { mut start, end }, line)) in (1..).zip(lines(text)) {
        while line.len() > LONGEST_LINE && end - start > STRETCH_BYTES {
            let room = &text[start..text.floor_char_boundary(start + STRETCH_BYTES)];
            let stretch = room.rfind([' ', ',', ';']).map_or(room, |last| &room[..=last]);
            parts.push(Part { range: start..start + stretch.len(), text: stretch, row, fate: Fate::Open });
            start += stretch.len();
        }
        parts.push(Part { range: start..end, text: &text[start..end], row, fate: Fate::Open });
    }
    parts
}

/// The parts that `range` overlaps or touches.
pub fn around<'p, 'a>(parts: &'p mut [Part<'a>], range: Range<usize>) -> &'p mut [Part<'a>] {
    let first = parts.partition_point(|part| part.range.end < range.start);
    let count = parts[first..].partition_point(|part| part.range.start <= range.end);
    &mut parts[first..first + count]
}

/// Keeps the first of these parts, and then the others for as long as they fit.
pub fn keep<'p, 'a: 'p>(parts: impl Iterator<Item = &'p mut Part<'a>>, room: usize) {
    let mut taken = 0;
    for part in parts.filter(|part| part.fate != Fate::Hidden) {
        let is_first = taken == 0;
        taken += part.text.len() + 1;
        if taken > room && !is_first {
            return;
        }
        part.fate = Fate::Kept;
    }
}
