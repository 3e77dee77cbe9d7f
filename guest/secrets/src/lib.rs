//! Finds credentials in text. The engine and the stages share it, so they agree on what one is.
//!
//! [`find`] leaves code, prose and placeholders alone, and cannot find a password that nothing names.
//! Text that leaves the machine goes through [`cautious`] instead. Both take linear time.

mod assignments;
pub mod cautious;
mod commands;
mod http;
mod names;
mod private_keys;
mod tokens;
mod values;

use std::ops::Range;

use memchr::memmem::find_iter;

pub const MASK: &str = "[REDACTED]";

/// The secret parts of `text`, in order and apart.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let mut found = private_keys::find(text);
    found.extend(tokens::find(text).chain(http::find(text, &lower)).chain(assignments::find(text, &lower)));
    found.extend(commands::find(text));
    merged(text, found)
}

/// `text` with [`MASK`] for each credential. Every line keeps its number.
pub fn mask(text: &str) -> String {
    replace(text, find(text))
}

/// Whether a field of this name is meant to hold a credential.
pub fn is_credential_name(name: &str) -> bool {
    names::holds(name).is_some_and(|holds| holds != names::Holds::Perhaps)
}

fn merged(text: &str, mut found: Vec<Range<usize>>) -> Vec<Range<usize>> {
    found.retain(|range| !range.is_empty() && !text[range.clone()].starts_with(MASK));
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

fn replace(text: &str, secrets: Vec<Range<usize>>) -> String {
    let (mut out, mut at) = (String::with_capacity(text.len()), 0);
    for range in secrets {
        out.extend([&text[at..range.start], MASK]);
        out.extend(text[range.clone()].matches('\n'));
        at = range.end;
    }
    out + &text[at..]
}

/// The run of accepted characters from `start`.
fn run(text: &str, start: usize, accepts: impl Fn(char) -> bool) -> Range<usize> {
    start..text.len() - text[start..].trim_start_matches(accepts).len()
}

fn is_blank(character: char) -> bool {
    character == ' ' || character == '\t'
}

/// Each match with what `read` makes of it, skipping matches inside the last one so that time is linear.
fn scan<'a>(
    text: &'a str,
    needle: &'a str,
    read: impl Fn(usize) -> Option<Range<usize>> + 'a,
) -> impl Iterator<Item = Range<usize>> + 'a {
    let mut done = 0;
    find_iter(text.as_bytes(), needle)
        .filter_map(move |at| (at >= done).then(|| read(at))?.inspect(|range| done = range.end))
}

fn starts_word(text: &str, at: usize) -> bool {
    match text.as_bytes()[..at] {
        // An escaped line end or tab ends a word too.
        [.., b'\\', b'n' | b'r' | b't'] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
