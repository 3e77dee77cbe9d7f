//! Lines with their places, the numbers that read tools put before them, and the notes between them.

use std::fmt;
use std::ops::Range;

pub use jev_rules::{KIT_MARKER_START, NOTE_START, first_note, holds_note, is_note};

/// Each line's place, without its newline, and its text.
pub fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]).filter_map(move |end| {
        let range = std::mem::replace(&mut start, end + 1)..end;
        (range.start < text.len()).then(|| (range.clone(), &text[range]))
    })
}

/// Splits `12→x`, `12|x`, `12:x` or `12<tab>x` into its number and the length of that prefix. A read
/// tool writes `12: x`, but in a search's output that space belongs to the line. The digits may be data:
/// [`crate::Origin::gutter`] tells.
pub fn gutter(line: &str, from_read: bool) -> Option<(u32, usize)> {
    let bytes = line.as_bytes();
    let digits =
        bytes.iter().position(|byte| !byte.is_ascii_whitespace()).filter(|&at| bytes[at].is_ascii_digit())?;
    let end = digits + bytes[digits..].iter().position(|byte| !byte.is_ascii_digit())?;
    let separator = match &bytes[end..] {
        [b':', b' ', ..] if from_read => 2,
        [b'\t' | b'|' | b':', ..] => 1,
        rest if rest.starts_with("→".as_bytes()) => "→".len(),
        _ => return None,
    };
    Some((line[digits..end].parse().unwrap_or(u32::MAX), end + separator))
}

/// Codex reports a command's status only in the first lines of its output.
pub fn exits_badly(text: &str) -> bool {
    let code = |(_, line): (_, &str)| {
        ["Exit code: ", "Process exited with code "]
            .iter()
            .find_map(|words| line.strip_prefix(words).map(|code| code != "0"))
    };
    lines(text).take(6).find_map(code).unwrap_or(false)
}

/// If this line is a pointer to another call's text, how many calls back that call is.
pub fn calls_back(line: &str) -> Option<usize> {
    let (_, distance) = line.strip_prefix(NOTE_START)?.strip_suffix(" back]")?.rsplit_once(", ")?;
    distance.split(' ').next()?.parse().ok()
}

/// Shows as `line 3` or `lines 3-9`.
#[derive(Debug, Clone, Copy)]
pub struct LineRange(pub u32, pub u32);

impl fmt::Display for LineRange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            LineRange(first, last) if first == last => write!(formatter, "line {first}"),
            LineRange(first, last) => write!(formatter, "lines {first}-{last}"),
        }
    }
}

/// A tool's name or a path, made safe to stand in a note: it cannot end the note or start a line.
pub fn label(name: &str) -> String {
    let start = name.floor_char_boundary(name.len().saturating_sub(60));
    name[start..]
        .replace(|character: char| character.is_control() || "\u{2028}\u{2029}".contains(character), "?")
        .replace('[', "(")
        .replace(']', ")")
}
