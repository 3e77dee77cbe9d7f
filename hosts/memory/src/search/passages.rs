//! Cuts text into the pieces that are indexed and quoted.

use std::ops::Range;

use crate::search::terms::is_in_word;

/// A longer line is cut between words.
const SEGMENT_BYTES: usize = 400;
const PASSAGE_BYTES: usize = 1200;

/// Lines, or parts of long ones. Together they are the whole text.
pub(crate) fn segments(text: &str) -> impl Iterator<Item = Range<usize>> {
    let after = move |start: usize| {
        let rest = &text[start..];
        let head = &rest[..rest.floor_char_boundary(SEGMENT_BYTES)];
        let length = match head.find('\n') {
            Some(newline) => newline + 1,
            None if head.len() == rest.len() => head.len(),
            None => {
                Some(head.trim_end_matches(is_in_word).len()).filter(|&end| end > 0).unwrap_or(head.len())
            }
        };
        (length > 0).then_some(start..start + length)
    };
    std::iter::successors(after(0), move |last| after(last.end))
}

/// Runs of segments. Together they are the whole text.
pub(crate) fn passages(text: &str) -> Vec<Range<usize>> {
    let mut passages: Vec<Range<usize>> = Vec::new();
    for segment in segments(text) {
        match passages.last_mut() {
            Some(last) if segment.end - last.start <= PASSAGE_BYTES => last.end = segment.end,
            _ => passages.push(segment),
        }
    }
    passages
}
