//! What a program writes for a terminal, and a person would not see as text.

use jev_stage::lines::lines;

use crate::Deletions;

/// Colours and styles, erasing the line, and hiding the cursor. Other codes move text, and stay.
pub fn drop_colours(text: &str, deletions: &mut Deletions) {
    for start in memchr::memchr_iter(0x1b, text.as_bytes()) {
        let Some(rest) = text.as_bytes()[start + 1..].strip_prefix(b"[") else { continue };
        let length = rest.iter().take_while(|byte| byte.is_ascii_digit() || b";:?".contains(byte)).count();
        if let (_, [b'm' | b'K', ..]) | (b"?25", [b'l' | b'h', ..]) = rest.split_at(length) {
            deletions.push(start..start + length + "\x1b[m".len());
        }
    }
}

/// A frame of a progress line goes if the next one differs from it only in its figures and its bar, and
/// counts on towards the same end. A line that never gets there may be rows of data.
pub fn drop_redrawn_frames(text: &str, deletions: &mut Deletions) {
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        return;
    }
    for (range, line) in lines(text) {
        let is_finished = line.split('\r').filter_map(progress).any(|(done, total)| done == total);
        let (mut frames, mut start) = (line.trim_end_matches('\r').split('\r').peekable(), range.start);
        while let (Some(frame), Some(next)) = (frames.next(), frames.peek()) {
            let end = start + frame.len() + 1;
            let counts_on =
                progress(frame).zip(progress(next)).is_some_and(|(a, b)| a.0 <= b.0 && a.1 == b.1);
            if frame.trim().is_empty() || is_finished && counts_on && letters(frame).eq(letters(next)) {
                deletions.push(start..end);
            }
            start = end;
        }
    }
}

/// How much is done and of how much, from `40%` or `4/10`.
fn progress(frame: &str) -> Option<(u32, u32)> {
    frame.split(|character: char| character.is_whitespace() || "()[]|".contains(character)).find_map(|word| {
        let (done, total) = word.strip_suffix('%').map(|done| (done, "100")).or(word.split_once('/'))?;
        Some((done.split('.').next()?.parse().ok()?, total.parse().ok()?))
    })
}

fn letters(frame: &str) -> impl Iterator<Item = char> {
    frame.chars().filter(|character| character.is_alphabetic())
}
