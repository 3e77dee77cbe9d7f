//! How likely the agent is to use a line later.

use rustc_hash::{FxBuildHasher, FxHashSet};

const ERROR_WORDS: [&str; 12] = [
    "error",
    "errors",
    "exception",
    "fail",
    "failed",
    "failure",
    "fatal",
    "panic",
    "panicked",
    "denied",
    "traceback",
    "assertionerror",
];
const DEFINITION_WORDS: [&str; 13] = [
    "class",
    "def",
    "enum",
    "export",
    "fn",
    "func",
    "function",
    "impl",
    "interface",
    "pub",
    "struct",
    "trait",
    "type",
];

const ERROR: f32 = 6.0;
const PATH: f32 = 4.0;
const DEFINITION: f32 = 1.0;
const ID: f32 = 2.0;
const NAME: f32 = 1.0;
/// A count, a date or a version. Output is full of them, and few are used again.
const NUMBER: f32 = 0.3;

const IN_TOKEN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'/' | b'-');
        byte += 1;
    }
    table
};

pub fn reports_error(line: &str) -> bool {
    let is_error = |word: &str| {
        ERROR_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)) || word.ends_with("Error")
    };
    line.split(|character: char| !character.is_ascii_alphabetic())
        .any(|word| word.len() >= 4 && is_error(word))
}

/// Values the lines of one result. A fact counts only where it first appears.
pub struct Facts<'a> {
    seen: FxHashSet<&'a [u8]>,
    /// In source code `error` is a word like any other.
    is_code: bool,
}

impl<'a> Facts<'a> {
    pub fn new(lines: usize, is_code: bool) -> Self {
        Facts { seen: FxHashSet::with_capacity_and_hasher(3 * lines, FxBuildHasher), is_code }
    }

    /// `line` is without its line number.
    pub fn value(&mut self, line: &'a str) -> f32 {
        let tokens = line
            .as_bytes()
            .split(|&byte| !IN_TOKEN[usize::from(byte)])
            .filter_map(|token| Some((token, token_value(token)?)));
        let value: f32 = tokens.filter(|(token, _)| self.seen.insert(token)).map(|(_, value)| value).sum();
        let defines =
            line.split_ascii_whitespace().next().is_some_and(|word| DEFINITION_WORDS.contains(&word));
        let fails = !self.is_code && reports_error(line) && self.seen.insert(line.as_bytes());
        value + if defines { DEFINITION } else { 0.0 } + if fails { ERROR } else { 0.0 }
    }
}

fn token_value(token: &[u8]) -> Option<f32> {
    let before_full_stops = || token.iter().rev().skip_while(|&&byte| byte == b'.');
    match token.len() {
        8.. if token.contains(&b'/') => Some(PATH),
        4.. if token.iter().any(u8::is_ascii_digit) => {
            Some(if token.iter().any(u8::is_ascii_alphabetic) { ID } else { NUMBER })
        }
        8.. if before_full_stops().any(|byte| matches!(byte, b'_' | b'.')) => Some(NAME),
        _ => None,
    }
}
