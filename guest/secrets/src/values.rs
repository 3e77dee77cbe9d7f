//! Tells a credential from the names, placeholders and prose that stand in the same places.

use crate::names::is_telling;

/// A value with one of these words in it asks to be replaced.
#[rustfmt::skip]
const PLACEHOLDERS: &[&str] = &[
    "changeme", "dummy", "example", "here", "insert", "masked", "placeholder", "redacted", "replace", "todo", "your",
];
/// A value that is one of these, digits aside, is a type or a switch.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "any", "base", "bool", "boolean", "bytes", "disabled", "enabled", "f", "false", "hidden", "i", "include", "int",
    "nil", "no", "none", "null", "number", "off", "omit", "on", "optional", "required", "sameorigin", "sha", "str",
    "string", "test", "text", "true", "u", "uint", "uintarray", "undefined", "unknown", "unset", "utf", "uuid",
    "varchar", "yes",
];

/// `parseHTTPHeader2` gives `parse`, `HTTP`, `Header` and `2`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let (bytes, mut end) = (text.as_bytes(), 0);
    let is_edge = move |at: usize| {
        let (last, next) = (bytes[at - 1], bytes[at]);
        let starts_capital_word =
            last.is_ascii_lowercase() || bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        !next.is_ascii_alphanumeric()
            || last.is_ascii_digit() != next.is_ascii_digit()
            || next.is_ascii_uppercase() && starts_capital_word
    };
    std::iter::from_fn(move || {
        let start = (end..bytes.len()).find(|&at| bytes[at].is_ascii_alphanumeric())?;
        end = (start + 1..bytes.len()).find(|&at| is_edge(at)).unwrap_or(bytes.len());
        Some(&text[start..end])
    })
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|known| known.eq_ignore_ascii_case(word))
}

pub fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// It falls into pieces too short to be words.
pub fn is_encoded(value: &str) -> bool {
    3 * words(value).count() > value.len() || has_digit(value) && words(value).count() > 4
}

/// A part of it looks drawn at random.
pub fn is_generated(value: &str) -> bool {
    let is_random = |part: &str| {
        let digits = part.bytes().filter(u8::is_ascii_digit).count();
        let numbers = words(part).filter(|word| has_digit(word)).count();
        let is_hex = part.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit());
        part.len() >= 8 && numbers >= 3
            || part.len() >= 12
                && (3 * words(part).count() > part.len() || digits >= 4 && digits < part.len())
            || part.len() >= 20 && (is_hex || numbers >= 2 && 4 * words(part).count() > part.len())
    };
    let is_uuid = value.len() == 36 && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_uuid || value.split(|character: char| !character.is_ascii_alphanumeric()).any(is_random)
}

/// It stands for a value that is given elsewhere, or is yet to be.
pub fn is_placeholder(value: &str) -> bool {
    let is_template =
        ["${", "$(", "{{", "#{", "%(", "...", "…", "***", "•", "://"].iter().any(|mark| value.contains(mark));
    let is_bracketed = [('<', '>'), ('[', ']'), ('%', '%'), ('@', '@')]
        .iter()
        .any(|&(opening, closing)| value.starts_with(opening) && value.ends_with(closing));
    if is_template || is_bracketed || matches!(value, "%s" | "%v" | "%q") {
        return true;
    }
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:.".contains(&byte))
            && (!has_digit(name) || name.contains('_') || name.len() == 1)
    });
    let is_field = value
        .split_once('{')
        .and_then(|(_, rest)| rest.split_once('}'))
        .is_some_and(|(name, _)| !has_digit(name));
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start));
    let is_crossed_out = |word: &str| word.bytes().all(|byte| byte.eq_ignore_ascii_case(&b'x'));
    let asks = |word: &str| is_among(word, PLACEHOLDERS) || word.len() >= 3 && is_crossed_out(word);
    let letters = value.replace(|character: char| !character.is_alphabetic(), "");
    !value.contains(char::is_alphanumeric)
        || !is_generated(value)
            && (is_variable
                || is_field
                || is_path
                || words(value).any(asks)
                || is_among(&letters, PLACEHOLDERS))
}

/// A type, a switch, a small number, or the very word for what belongs there.
pub fn is_keyword(value: &str) -> bool {
    let letters = value.replace(|character: char| !character.is_alphabetic(), "");
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    letters.is_empty() && digits < 4 || digits < 3 && is_among(&letters, KEYWORDS) || is_telling(value)
}

/// Words about a credential, such as `Enter your password`, `OPENAI_API_KEY` or `test-token-1`.
pub fn is_description(value: &str) -> bool {
    let is_whole_words = value.split([' ', '_', '-', '.', ':', '/']).all(|part| {
        !has_digit(part)
            || part.len() <= 2
            || part.len() == 3 && part.bytes().all(|byte| byte.is_ascii_digit())
    });
    let is_sentence = value.contains(' ') && value.starts_with(char::is_uppercase);
    let is_constant = value.contains('_') && !value.contains(char::is_lowercase);
    let is_about = |word| is_telling(word) || is_among(word, &["test", "mock", "fake"]);
    is_whole_words && !is_generated(value) && (is_sentence || is_constant || words(value).any(is_about))
}

/// For a literal in a password's place.
pub fn is_password(value: &str) -> bool {
    value.len() >= 3 && !is_placeholder(value) && !is_keyword(value) && !is_description(value)
}

/// For a literal in the place of a key that a service issued.
pub fn is_key(value: &str) -> bool {
    let is_numbered_name = |part: &str| part.len() < value.len() && words(part).any(is_telling);
    let is_mixed = |part: &str| {
        part.len() >= 3 && has_digit(part) && part.contains(char::is_alphabetic) && !is_numbered_name(part)
    };
    let has_mixed_part = value.split(|character: char| !character.is_alphanumeric()).any(is_mixed);
    let is_long = value.len() >= 20 && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_password(value) && value.len() >= 7 && (has_mixed_part || is_long || is_generated(value))
}

/// For a literal whose name leaves room for doubt.
pub fn is_surely_key(value: &str) -> bool {
    let is_token = |character: char| character.is_ascii_alphanumeric() || "_-+/=.~".contains(character);
    let has_extension = value.rsplit_once('.').is_some_and(|(_, end)| end.len() <= 4);
    value.len() >= 16
        && value.chars().all(is_token)
        && !has_extension
        && is_generated(value)
        && !is_placeholder(value)
}
