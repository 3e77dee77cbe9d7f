//! JSON that was laid out for people, or quoted inside other JSON.

use std::ops::Range;

use jev_stage::lines::lines;
use serde::de::IgnoredAny;

use crate::Deletions;

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Only a whole, valid document is touched: in anything else, indentation may have a meaning.
pub fn shorten(text: &str, deletions: &mut Deletions) {
    let mut opened = None;
    for (range, line) in lines(text).filter(|(_, line)| !line.starts_with([' ', '\t'])) {
        let start = match (line.trim_end(), opened.take()) {
            ("{" | "[", _) => {
                opened = Some(range.start);
                continue;
            }
            ("}" | "]", Some(start)) => start,
            _ if line.starts_with(['{', '[']) && line.contains("\\\"") => range.start,
            _ => continue,
        };
        let document = &text[start..range.end];
        if is_json(document) {
            let shifted = |range: Range<usize>| start + range.start..start + range.end;
            deletions.extend(indentation(document).map(shifted));
            deletions
                .extend(strings(document).flat_map(|string| second_layer(document, string)).map(shifted));
        }
    }
}

fn indentation(document: &str) -> impl Iterator<Item = Range<usize>> {
    let indents = lines(document).map(|(range, line)| range.start..range.end - line.trim_ascii_start().len());
    indents.filter(|indent| !indent.is_empty())
}

/// The string literals of a valid document, with their quotes.
fn strings(document: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (document.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + memchr::memchr(b'"', &bytes[at..])?;
        at = start + 1;
        loop {
            at += memchr::memchr2(b'"', b'\\', &bytes[at..])? + 1;
            if bytes[at - 1] == b'"' {
                return Some(start..at);
            }
            at += 1;
        }
    })
}

/// Of a string that holds a document: `"{\"a\": 1}"` becomes `"{"a": 1}"`. Its own quotes stay, because
/// that it came as a string may be the very fault that the agent is looking for.
fn second_layer(document: &str, string: Range<usize>) -> Deletions {
    let literal = &document[string.clone()];
    let holds_document = literal[1..].starts_with(['{', '['])
        && serde_json::from_str::<String>(literal).is_ok_and(|inner| is_json(&inner));
    let (mut deletions, mut at) = (Deletions::new(), string.start);
    while holds_document && let Some(offset) = document[at..string.end].find('\\') {
        let escape = at + offset;
        at = escape + 2;
        match document.as_bytes()[escape + 1] {
            b'"' | b'\\' => deletions.push(escape..escape + 1),
            // Valid JSON has these only between its values.
            b'n' | b'r' | b't' => {
                at += document[at..].bytes().take_while(|&byte| byte == b' ').count();
                deletions.push(escape..at);
            }
            _ => {}
        }
    }
    deletions
}
