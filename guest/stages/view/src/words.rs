//! Words as Python's `\w` finds them, so that plans rank as jev-context-fabric's did.

use std::collections::BTreeSet;

use unicode_general_category::get_general_category;

/// Prose with one of these, or its plural, may hold a rule that the agent still has to follow.
const GUARD_WORDS: [&str; 9] = [
    "must",
    "never",
    "constraint",
    "requirement",
    "unresolved",
    "blocker",
    "security",
    "permission",
    "decision",
];
const GUARD_PHRASES: [&str; 3] = ["do not", "don't", "don\u{2019}t"];

fn runs(text: &str) -> impl Iterator<Item = &str> {
    let is_word = |character: char| {
        character == '_' || get_general_category(character).abbreviation().starts_with(['L', 'N'])
    };
    text.split(move |character| !is_word(character)).filter(|run| !run.is_empty())
}

pub fn words(text: &str) -> BTreeSet<String> {
    runs(&text.to_lowercase()).map(String::from).collect()
}

pub fn is_blank(text: &str) -> bool {
    text.chars().all(|character| character.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&character))
}

pub fn is_guarded(text: &str) -> bool {
    let fold = |character: char| match character {
        '\u{130}' | '\u{131}' => 'i',
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        _ => character.to_ascii_lowercase(),
    };
    let folded: String = text.chars().map(fold).collect();
    let is_guard = |word: &str| {
        GUARD_WORDS.contains(&word) || word.strip_suffix('s').is_some_and(|one| GUARD_WORDS.contains(&one))
    };
    GUARD_PHRASES.iter().any(|phrase| folded.contains(phrase)) || runs(&folded).any(is_guard)
}
