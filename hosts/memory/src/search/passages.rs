//! Cuts text into the pieces that are indexed and quoted.

use std::collections::HashSet;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::search::terms::is_in_word;

/// A longer line is cut between words.
const SEGMENT_BYTES: usize = 400;
const PASSAGE_BYTES: usize = 1200;
/// A shorter line, such as a closing brace, says nothing of where it is from.
const LEAST_LINE: usize = 8;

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

/// The same for a line with and without its number and its indentation.
pub(crate) fn line_hash(line: &str) -> u64 {
    xxh3_64(unnumbered(line).as_bytes())
}

fn unnumbered(line: &str) -> &str {
    line.trim_start_matches(|character: char| character.is_ascii_digit() || " \t:|→".contains(character))
        .trim_end()
}

/// Of the lines by which a text can be recognised.
pub(crate) fn line_hashes(text: &str) -> HashSet<u64> {
    text.lines().filter(|line| unnumbered(line).len() >= LEAST_LINE).map(line_hash).collect()
}
