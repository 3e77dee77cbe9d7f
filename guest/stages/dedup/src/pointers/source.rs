//! An item's text as lines that can be compared, whatever numbers or diff signs stand before them.

use std::ops::Range;

use jev_stage::lines::{first_note, lines};
use jev_stage::{Conversation, Index, Origin, ToolOutput};

/// What stands before a line's own text.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    None,
    Number(u32),
    /// In a diff or a patch.
    Context,
    Added,
    Removed,
}

pub struct Source {
    pub item: Index,
    pub call: Index,
    pub text: String,
    pub origin: Origin,
    /// In order.
    pub hidden: Vec<Range<usize>>,
    /// Each line number that shows does so once, so a number names one line.
    pub is_ordered: bool,
    /// The model cannot tell a quoted note from a real one, so it could not count the lines after it.
    pub first_note: Option<usize>,
    /// The model reads its text as string literals, with their escapes.
    pub is_script: bool,
    hunks: Vec<Range<usize>>,
    joins: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Line {
    pub start: u32,
    body: u32,
    pub end: u32,
    /// From 1.
    pub row: u32,
    pub lead: Lead,
}

impl Source {
    pub fn of_result(conversation: &Conversation, output: ToolOutput) -> Source {
        let mut source = Source::new(conversation, output.index, output.call_index);
        source.origin = Origin::of(conversation, output, &source.text);
        source.hunks = hunks(&source.text);
        source
    }

    pub fn of_call(conversation: &Conversation, call: Index) -> Source {
        let mut source = Source::new(conversation, call, call);
        source.is_script = conversation.call(call).is_some_and(|call| call.tool == "exec");
        if source.text.contains("*** Begin Patch") {
            source.hunks.push(0..source.text.len());
        }
        source
    }

    fn new(conversation: &Conversation, item: Index, call: Index) -> Source {
        let text = conversation.text(item);
        Source {
            item,
            call,
            origin: Origin::default(),
            hidden: Vec::new(),
            is_ordered: false,
            first_note: first_note(&text),
            is_script: false,
            hunks: Vec::new(),
            joins: conversation.item(item).joins.clone(),
            text,
        }
    }

    pub fn is_input(&self) -> bool {
        self.item == self.call
    }

    pub fn whole(&self, line: Line) -> &[u8] {
        &self.text.as_bytes()[line.start as usize..line.end as usize]
    }

    /// The line without its lead.
    pub fn body(&self, line: Line) -> &[u8] {
        &self.text.as_bytes()[line.body as usize..line.end as usize]
    }

    /// The lines that a pointer may name.
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        (1..).zip(lines(&self.text)).filter_map(|(row, (range, _))| self.read(range, row))
    }

    pub fn line_at(&self, start: u32, row: u32) -> Option<Line> {
        let rest = &self.text.as_bytes()[start as usize..];
        self.read(start as usize..start as usize + memchr::memchr(b'\n', rest).unwrap_or(rest.len()), row)
    }

    fn read(&self, range: Range<usize>, row: u32) -> Option<Line> {
        let text = &self.text[range.clone()];
        let is_in = |stretches: &[Range<usize>]| {
            let next = stretches.partition_point(|stretch| stretch.end < range.start);
            stretches.get(next).is_some_and(|stretch| stretch.start <= range.end)
        };
        // The two newlines between a JSON envelope and the text after it have to stay.
        let is_separator = text.is_empty()
            && self
                .joins
                .last()
                .is_some_and(|&join| (1..=2).contains(&range.start.wrapping_sub(join as usize)));
        if is_separator || self.first_note.is_some_and(|note| note <= range.start) || is_in(&self.hidden) {
            return None;
        }
        let (lead, length) = match (self.origin.gutter(range.start, text), sign(text)) {
            (Some(gutter), _) => (Lead::Number(gutter.number), gutter.length),
            (None, Some(sign)) if is_in(&self.hunks) => (sign, 1),
            _ => (Lead::None, 0),
        };
        let [start, body, end] = [range.start, range.start + length, range.end].map(|offset| offset as u32);
        Some(Line { start, body, end, row, lead })
    }

    /// Whether the newline at `offset` is a real one, not the join between two strings.
    fn continues_at(&self, offset: u32) -> bool {
        self.joins.binary_search(&offset).is_err()
    }

    pub fn after(&self, line: Line) -> Option<Line> {
        (line.end as usize + 1 < self.text.len() && self.continues_at(line.end))
            .then(|| self.line_at(line.end + 1, line.row + 1))?
    }

    pub fn before(&self, line: Line) -> Option<Line> {
        let end = line.start.checked_sub(1).filter(|&end| self.continues_at(end))? as usize;
        let start = memchr::memrchr(b'\n', &self.text.as_bytes()[..end]).map_or(0, |newline| newline + 1);
        self.read(start..end, line.row - 1)
    }
}

fn sign(line: &str) -> Option<Lead> {
    match line.as_bytes().first()? {
        b' ' => Some(Lead::Context),
        b'+' => Some(Lead::Added),
        b'-' => Some(Lead::Removed),
        _ => None,
    }
}

/// Each stretch from a hunk's header to the last signed line after it.
fn hunks(text: &str) -> Vec<Range<usize>> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), "@@ -");
    let hunk = |start: usize| {
        let signed = lines(&text[start..]).skip(1).take_while(|(_, line)| sign(line).is_some());
        Some(start..start + signed.last()?.0.end)
    };
    starts.filter(|&start| start == 0 || text.as_bytes()[start - 1] == b'\n').filter_map(hunk).collect()
}
