//! What is never shown to an evaluator.

const CREDENTIAL_WORDS: [&str; 2] = ["private key", "bearer"];
const LABELS: [&str; 8] =
    ["apikey", "api_key", "api-key", "password", "secret", "accesstoken", "access_token", "access-token"];
const TROUBLE: [&str; 2] = ["traceback", "permission denied"];

/// Python's case folding also takes these four for ASCII letters, and any blank for a space.
fn fold(text: &str) -> String {
    let fold = |character: char| match character {
        '\u{130}' | '\u{131}' => 'i',
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        '\n' => '\n',
        '\u{1c}'..='\u{1f}' => ' ',
        _ if character.is_whitespace() => ' ',
        _ => character.to_ascii_lowercase(),
    };
    text.chars().map(fold).collect()
}

fn has_word(folded: &str, word: &str, rest_fits: impl Fn(&str) -> bool) -> bool {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    folded.match_indices(word).any(|(at, _)| {
        let rest = &folded[at + word.len()..];
        !folded[..at].ends_with(is_word) && !rest.starts_with(is_word) && rest_fits(rest)
    })
}

/// A credential, or what the kit took for one: there a label with no value after it is enough.
pub fn has_credential(text: &str) -> bool {
    let folded = fold(text);
    let [private_key, bearer] = CREDENTIAL_WORDS;
    !jev_secrets::cautious::find(text).is_empty()
        || LABELS
            .iter()
            .any(|label| has_word(&folded, label, |rest| rest.trim_start().starts_with([':', '='])))
        || folded
            .split('\n')
            .any(|line| line.split_once("-----begin ").is_some_and(|(_, rest)| rest.contains(private_key)))
        || has_word(&folded, bearer, |rest| rest.starts_with([' ', '\n']) && !rest.trim().is_empty())
}

/// A result that shows a failure is evidence, and stays.
pub fn vetoes(text: &str) -> bool {
    let folded = fold(text);
    has_credential(text)
        || TROUBLE.iter().any(|words| folded.contains(words))
        || has_word(&folded, "exception", |_| true)
}
