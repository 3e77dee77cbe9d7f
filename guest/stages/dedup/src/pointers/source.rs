//! An item's text as lines that can be compared, whatever their numbering.

use std::ops::Range;
use std::rc::Rc;

use jev_stage::lines::{gutter, is_note, lines, lines_behind};
use jev_stage::{Conversation, Index};

#[derive(Clone, Copy, PartialEq)]
pub enum Lens {
    Output {
        from_read: bool,
    },
    Input,
    /// A patch as the lines that it leaves in the file.
    Patched,
}

pub struct Source {
    pub item: Index,
    pub call: Index,
    pub text: Rc<str>,
    pub lens: Lens,
    /// In order.
    pub hidden: Vec<Range<usize>>,
    /// Each line number that shows does so once, so a number names one line.
    pub is_ordered: bool,
    joins: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub start: u32,
    body: u32,
    pub end: u32,
    /// From 1, with a note counted as the lines that it stands for.
    pub row: u32,
    pub number: Option<u32>,
}

impl Source {
    pub fn new(conversation: &Conversation, item: Index, call: Index, text: Rc<str>, lens: Lens) -> Source {
        let joins = conversation.item(item).joins.clone();
        Source { item, call, text, lens, hidden: Vec::new(), is_ordered: false, joins }
    }

    pub fn whole(&self, line: Line) -> &[u8] {
        &self.text.as_bytes()[line.start as usize..line.end as usize]
    }

    /// The line without its number.
    pub fn body(&self, line: Line) -> &[u8] {
        &self.text.as_bytes()[line.body as usize..line.end as usize]
    }

    /// The lines that a pointer may name.
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        let mut next_row = 1u32;
        lines(&self.text).filter_map(move |(range, text)| {
            let row = next_row;
            next_row = row.saturating_add(lines_behind(text));
            self.read(range, row)
        })
    }

    pub fn line_at(&self, start: u32, row: u32) -> Option<Line> {
        self.read(self.range_from(start as usize), row)
    }

    fn range_from(&self, start: usize) -> Range<usize> {
        start
            ..memchr::memchr(b'\n', &self.text.as_bytes()[start..])
                .map_or(self.text.len(), |length| start + length)
    }

    fn read(&self, range: Range<usize>, row: u32) -> Option<Line> {
        let text = &self.text[range.clone()];
        let gap = self.hidden.partition_point(|gap| gap.end < range.start);
        // The two newlines between a JSON envelope and the text after it have to stay.
        let is_separator = text.is_empty()
            && self
                .joins
                .last()
                .is_some_and(|&join| (1..=2).contains(&range.start.wrapping_sub(join as usize)));
        if is_separator || is_note(text) || self.hidden.get(gap).is_some_and(|gap| gap.start <= range.end) {
            return None;
        }
        let sign = usize::from(self.lens == Lens::Patched);
        if sign == 1 && !text.starts_with(['+', ' ']) {
            return None;
        }
        let gutter = gutter(&text[sign..], self.lens == Lens::Output { from_read: true });
        let body = range.start + sign + gutter.map_or(0, |(_, length)| length);
        Some(Line {
            start: range.start as u32,
            body: body as u32,
            end: range.end as u32,
            row,
            number: gutter.map(|(number, _)| number),
        })
    }

    /// Whether the newline at `offset` is a real one, not the join between two strings.
    pub fn continues_at(&self, offset: u32) -> bool {
        self.joins.binary_search(&offset).is_err()
    }

    fn is_deleted(&self, start: usize) -> bool {
        self.lens == Lens::Patched && self.text.as_bytes().get(start) == Some(&b'-')
    }

    pub fn after(&self, line: Line) -> Option<Line> {
        let (mut end, mut row) = (line.end as usize, line.row);
        while end + 1 < self.text.len() && self.continues_at(end as u32) {
            let range = self.range_from(end + 1);
            (end, row) = (range.end, row.checked_add(1)?);
            if !self.is_deleted(range.start) {
                return self.read(range, row);
            }
        }
        None
    }

    pub fn before(&self, line: Line) -> Option<Line> {
        let (mut start, mut row) = (line.start as usize, line.row);
        while let Some(end) = start.checked_sub(1).filter(|&end| self.continues_at(end as u32)) {
            start = memchr::memrchr(b'\n', &self.text.as_bytes()[..end]).map_or(0, |newline| newline + 1);
            row = row.checked_sub(1)?;
            if !self.is_deleted(start) {
                return self.read(start..end, row);
            }
        }
        None
    }
}
