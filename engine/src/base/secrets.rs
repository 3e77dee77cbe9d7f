//! Masks credentials in text that may hold JSON, where escapes would hide them.

use jev_secrets::cautious;
pub use jev_secrets::{MASK, is_credential_name};

/// JSON inside JSON is read this deep.
const DEPTH_LIMIT: usize = 8;
/// Enough for the longest label and its punctuation.
const LABEL_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum InDoubt {
    Keep,
    Mask,
}

/// Changes only credentials, and every line keeps its number.
pub fn mask(text: &str) -> String {
    mask_at(text, InDoubt::Keep, 0)
}

/// For text that leaves the machine: it also masks whatever follows a label such as `password`.
pub fn mask_cautiously(text: &str) -> String {
    mask_at(text, InDoubt::Mask, 0)
}

fn mask_at(text: &str, in_doubt: InDoubt, depth: usize) -> String {
    let opened = if text.contains('\\') { &mask_literals(text, in_doubt, depth) } else { text };
    match in_doubt {
        InDoubt::Keep => jev_secrets::mask(opened),
        InDoubt::Mask => cautious::mask(opened),
    }
}

/// Masks what escapes hide in quoted strings.
fn mask_literals(text: &str, in_doubt: InDoubt, depth: usize) -> String {
    let mut out = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let mut rest = line;
        while let Some((before, literal)) = next_literal(rest) {
            out.push_str(before);
            let masked =
                literal.contains('\\').then(|| mask_literal(literal, &out, in_doubt, depth)).flatten();
            out.push_str(masked.as_deref().unwrap_or(literal));
            rest = &rest[before.len() + literal.len()..];
        }
        out.push_str(rest);
    }
    out
}

/// What comes before the first quoted string, and that string with its quotes.
fn next_literal(line: &str) -> Option<(&str, &str)> {
    let start = line.find('"')?;
    let mut is_escaped = false;
    let closes = |byte: u8| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    };
    let length = line[start + 1..].bytes().position(closes)?;
    Some((&line[..start], &line[start..start + length + 2]))
}

/// None if it holds no credential.
fn mask_literal(literal: &str, before: &str, in_doubt: InDoubt, depth: usize) -> Option<String> {
    if in_doubt == InDoubt::Mask && (depth == DEPTH_LIMIT || ends_with_label(before)) {
        return Some(format!("\"{MASK}\""));
    }
    let decoded: String = serde_json::from_str(literal).ok().filter(|_| depth < DEPTH_LIMIT)?;
    let masked = mask_at(&decoded, in_doubt, depth + 1);
    (masked != decoded).then(|| crate::base::json::quote(&masked))
}

/// Whether a quoted value after `text` may be a credential.
pub fn ends_with_label(text: &str) -> bool {
    let tail = &text[text.ceil_char_boundary(text.len().saturating_sub(LABEL_BYTES))..];
    cautious::find(&format!("{tail}\"x\"")).last().is_some_and(|found| found.start == tail.len() + 1)
}
