//! The numbers before the lines of a listing.

use jev_stage::lines::lines;
use jev_stage::{Gutter, GutterStyle, Origin};

use crate::Deletions;

/// With no numbers at all, models get line references wrong.
const KEPT_EVERY: u32 = 10;

pub fn shorten(text: &str, origin: &Origin, thins: bool, deletions: &mut Deletions) {
    if !origin.numbers_lines() {
        return;
    }
    let numbered = lines(text).map(|(range, line)| (range.start, line, origin.gutter(range.start, line)));
    let (mut numbered, mut before) = (numbered.peekable(), None);
    while let Some((start, line, gutter)) = numbered.next() {
        let previous = std::mem::replace(&mut before, gutter);
        let Some(gutter) = gutter.filter(|gutter| gutter.style != GutterStyle::SearchHit) else { continue };
        let next = numbered.peek().and_then(|&(_, _, next)| next);
        let is_inner = counts_on(previous, Some(gutter)) && counts_on(Some(gutter), next);
        // Digits that start the text itself would be taken for its number.
        let has_digits = line[gutter.length..].trim_start().starts_with(|first: char| first.is_ascii_digit());
        if thins && is_inner && !has_digits && !gutter.number.is_multiple_of(KEPT_EVERY) {
            deletions.push(start..start + gutter.length);
        } else if gutter.padding > 0 && (thins || gutter.style == GutterStyle::Listing) {
            // Unless it is thinned anyway, a read tool's gutter stays as the tool's description promises it.
            deletions.push(start..start + gutter.padding);
        }
    }
}

fn counts_on(line: Option<Gutter>, next: Option<Gutter>) -> bool {
    line.zip(next).is_some_and(|(line, next)| line.number.checked_add(1) == Some(next.number))
}
