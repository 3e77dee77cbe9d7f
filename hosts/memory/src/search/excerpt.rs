//! Chooses the part of a source to quote.

use std::ops::Range;

use crate::search::bm25::Weights;
use crate::search::passages::segments;

/// Of a source that no word led to, only this much is searched for a match.
const SCANNED_BYTES: usize = 64 << 10;

/// At most `width` characters of whole lines around the one that matches best, as a range of bytes.
/// With no match, that is the start.
pub(crate) fn choose(
    text: &str,
    passage: Option<Range<usize>>,
    weights: &Weights,
    width: usize,
) -> Range<usize> {
    let searched = passage.unwrap_or(0..SCANNED_BYTES);
    let reach = searched.end + width * char::MAX_LEN_UTF8;
    let lines: Vec<_> = segments(text).take_while(|line| line.start < reach).collect();
    let (mut score, mut best, mut best_score) = (weights.scorer(), 0, -1.0);
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| searched.contains(&line.start)) {
        let score = score(&[&text[line.clone()]]);
        if score > best_score {
            (best, best_score) = (at, score);
        }
    }

    let size = |line: &Range<usize>| text[line.clone()].chars().count();
    let mut range = lines[best].clone();
    let Some(mut room) = width.checked_sub(size(&range)) else {
        return narrow(text, range, width, score);
    };
    let (mut earlier, mut later) =
        (lines[..best].iter().rev().peekable(), lines[best + 1..].iter().peekable());
    loop {
        // What follows a match explains it more often than what comes before.
        let wants_earlier = 2 * (lines[best].start - range.start) < range.end - lines[best].end;
        let mut before = || earlier.next_if(|line| size(line) <= room);
        let mut after = || later.next_if(|line| size(line) <= room);
        let next = if wants_earlier { before().or_else(after) } else { after().or_else(before) };
        let Some(line) = next else { return range };
        room -= size(line);
        range = range.start.min(line.start)..range.end.max(line.end);
    }
}

/// The best `width` characters of one line.
fn narrow(
    text: &str,
    line: Range<usize>,
    width: usize,
    mut score: impl FnMut(&[&str]) -> f64,
) -> Range<usize> {
    let edges: Vec<usize> = line.clone().chain([line.end]).filter(|&at| text.is_char_boundary(at)).collect();
    let windows = edges.windows(width + 1).map(|window| window[0]..window[width]);
    let scored: Vec<_> = windows.map(|window| (score(&[&text[window.clone()]]), window)).collect();
    scored.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(line, |(_, window)| window)
}
