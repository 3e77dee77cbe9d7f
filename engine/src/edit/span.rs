//! A span that counts anchors, not items, so it holds when a harness drops reasoning or system text.

use serde::{Deserialize, Serialize};

use crate::contract::Span;
use crate::outline::Outline;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AnchorSpan {
    #[serde(rename = "item")]
    pub anchor: u32,
    pub start: u32,
    pub end: u32,
}

impl AnchorSpan {
    /// The bounds of every span of this anchor, in their order.
    pub fn all_of(anchor: u32) -> std::ops::RangeInclusive<AnchorSpan> {
        AnchorSpan { anchor, start: 0, end: 0 }..=AnchorSpan { anchor, start: u32::MAX, end: u32::MAX }
    }

    pub fn size(self) -> u32 {
        self.end - self.start
    }

    pub fn overlaps(self, other: AnchorSpan) -> bool {
        self.anchor == other.anchor && self.start < other.end && other.start < self.end
    }

    pub fn contains(self, other: AnchorSpan) -> bool {
        self.anchor == other.anchor && self.start <= other.start && other.end <= self.end
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// As stages count.
    pub fn in_items(self, outline: &Outline) -> Span {
        Span { item: outline.item_at(self.anchor), start: self.start, end: self.end }
    }
}

pub fn check_span(outline: &Outline, span: AnchorSpan) -> Result<(), &'static str> {
    if span.anchor >= outline.anchor_count() {
        return Err("it names an item that does not exist");
    }
    let text = outline.text(outline.item_at(span.anchor));
    match text.get(span.range()) {
        Some(_) => Ok(()),
        None if span.start > span.end || span.end as usize > text.len() => {
            Err("a span lies outside its item")
        }
        None => Err("a span splits a character"),
    }
}
