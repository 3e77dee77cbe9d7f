//! The words that text is indexed and searched by. They hold only letters, digits and `_`.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const TERM_BYTES: usize = 64;

pub(crate) fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || !character.is_ascii() && is_combining_mark(character)
}

pub(crate) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character| !is_in_word(character)).filter(|word| !word.is_empty())
}

/// Text repeats its words, so what `derive` makes of each word's terms is kept.
pub(crate) struct Lexicon<T, Derive> {
    known: HashMap<Box<str>, T>,
    derive: Derive,
}

impl<T, Derive: Fn(Vec<String>) -> T> Lexicon<T, Derive> {
    pub fn new(derive: Derive) -> Self {
        Lexicon { known: HashMap::new(), derive }
    }

    pub fn visit<'a>(&mut self, words: impl Iterator<Item = &'a str>, mut visit: impl FnMut(&T)) {
        for word in words {
            match self.known.get(word) {
                Some(known) => visit(known),
                None => visit(self.known.entry(word.into()).or_insert((self.derive)(terms(word)))),
            }
        }
    }
}

/// The first two letters of a word that is a single English term, which its stem starts with too.
pub(crate) fn plain_start(word: &str) -> Option<[u8; 2]> {
    let &[first, second, ref rest @ ..] = word.as_bytes() else { return None };
    // "dying" gives "die".
    let is_plain = first.is_ascii_alphabetic() && second.is_ascii_lowercase() && second != b'y';
    (is_plain && rest.iter().all(u8::is_ascii_lowercase)).then_some([first.to_ascii_lowercase(), second])
}

/// `parseHttpHeaders` gives itself, `pars`, `http` and `header`.
pub(crate) fn terms(word: &str) -> Vec<String> {
    let word: String = match word.is_ascii() {
        true => word.into(),
        false => word.nfkd().filter(|&mark| is_in_word(mark) && !is_accent(mark)).nfc().collect(),
    };
    let parts = parts(&word);
    let mut found = Vec::new();
    if parts.len() > 1 && !word.contains(is_unspaced) {
        found.push(word.to_lowercase());
    }
    for part in parts {
        if part.starts_with(is_unspaced) {
            let characters: Vec<char> = part.chars().collect();
            found.extend(characters.windows(2).chain(characters.chunks(1)).map(String::from_iter));
        } else if part.len() <= TERM_BYTES && part.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            found.push(Stemmer::create(Algorithm::English).stem(&part.to_ascii_lowercase()).into());
        } else {
            found.push(part.to_lowercase());
        }
    }
    found.iter_mut().for_each(|term| term.truncate(term.floor_char_boundary(TERM_BYTES)));
    found
}

fn is_accent(character: char) -> bool {
    ('\u{300}'..='\u{36f}').contains(&character)
}

/// Thai, Lao, Myanmar, Khmer, Japanese, Chinese and Korean, where a space does not end each word.
fn is_unspaced(character: char) -> bool {
    matches!(character as u32,
        0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0xac00..=0xd7af | 0x20000..=0x3ffff)
}

fn parts(word: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in word.split('_').filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        for (last, (at, next)) in piece.chars().zip(piece.char_indices().skip(1)) {
            if last.is_lowercase() && next.is_uppercase() || is_unspaced(last) != is_unspaced(next) {
                parts.push(&piece[std::mem::replace(&mut start, at)..at]);
            }
        }
        parts.push(&piece[start..]);
    }
    parts
}
