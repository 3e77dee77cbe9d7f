//! Private keys in PEM and OpenPGP armour.

use std::ops::Range;

use memchr::memmem::find_iter;

use crate::{run, scan, values};

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
/// A key's lines have 64 characters or more, and no word is this long.
const LEAST_LINE: usize = 32;
/// What may stand before a key's first line: the fields of an encrypted key.
const PREAMBLE_BYTES: usize = 256;
/// What may stand between its lines: line numbers, a file's name, quotes, or a short last line.
const GAP_BYTES: usize = 128;

/// Keys with a body. One may have lost its start or its end.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let from_header = |at| Some(at..body_end(text, marker_end(text, at, BEGIN)?)?);
    let from_footer = |at| Some(body_start(text, at)?..marker_end(text, at, END)?);
    scan(text, BEGIN, from_header).chain(find_iter(text.as_bytes(), END).filter_map(from_footer)).collect()
}

/// Everything from a header to its footer, or to the end of the text.
pub fn announced(lower: &str) -> impl Iterator<Item = Range<usize>> {
    const TAIL: &str = "private key-----";
    scan(lower, "-----begin ", |at| {
        let title = run(lower, at + BEGIN.len(), |character| character != '-' && character != '\n');
        let is_private = lower[..title.end].ends_with("private key");
        let body = lower.ceil_char_boundary(title.end + 1);
        is_private.then(|| at..lower[body..].find(TAIL).map_or(lower.len(), |end| body + end + TAIL.len()))
    })
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/=".contains(character)
}

/// Where the header or footer at `at` ends, if it is a private key's.
fn marker_end(text: &str, at: usize, opening: &str) -> Option<usize> {
    text[at..].starts_with(opening).then_some(())?;
    let title =
        run(text, at + opening.len(), |character| character.is_ascii_alphanumeric() || character == ' ');
    let is_private = text[title.clone()].trim_end_matches(" BLOCK").ends_with("PRIVATE KEY");
    (is_private && text[title.end..].starts_with(DASHES)).then_some(title.end + DASHES.len())
}

fn body_end(text: &str, start: usize) -> Option<usize> {
    let (mut at, mut last_line) = (start, None);
    let mut is_bare = text[start..].starts_with(['\n', '\r']);
    while at < last_line.map_or(start + PREAMBLE_BYTES, |end| end + GAP_BYTES) {
        let footer = marker_end(text, at, END);
        let Some(next) = text[at..].chars().next().filter(|_| footer.is_none()) else {
            // However short it is, nothing but base64 on lines of its own is a body.
            let is_body = is_bare && !values::is_placeholder(text[start..at].trim());
            return if is_body { footer.or(Some(at)) } else { last_line.map(|end| footer.unwrap_or(end)) };
        };
        if text[at..].starts_with(BEGIN) {
            break;
        }
        let word = run(text, at, is_base64);
        if word.len() >= LEAST_LINE && values::is_encoded(&text[word.clone()]) {
            last_line = Some(word.end);
        }
        is_bare &= !word.is_empty() || next == '\n' || next == '\r';
        at = word.end.max(at + next.len_utf8());
    }
    last_line
}

/// The start of the lines of base64 that stand before a footer, as `tail` prints them.
fn body_start(text: &str, footer: usize) -> Option<usize> {
    let before =
        text[..footer].trim_end_matches(|character| is_base64(character) || "\r\n".contains(character));
    let lines = &text[before.len()..footer];
    let first = lines.lines().find(|line| line.len() >= LEAST_LINE && values::is_encoded(line))?;
    Some(before.len() + lines.find(first)?)
}
