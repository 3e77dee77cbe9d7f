//! Everything that may be a credential, for text that leaves the machine.
//!
//! It also takes whatever follows a label, ordinary code included.

use std::ops::Range;

use crate::{http, merged, private_keys, replace, run, scan, tokens};

const LABELS: [&str; 15] = [
    "apikey",
    "api_key",
    "api-key",
    "password",
    "passwd",
    "secret",
    "secret_key",
    "secret_access_key",
    "auth_token",
    "accesstoken",
    "access_token",
    "access-token",
    "refreshtoken",
    "refresh_token",
    "refresh-token",
];

/// What [`crate::find`] finds and more, in order and apart.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let (lower, mut found) = (text.to_ascii_lowercase(), crate::find(text));
    found.extend(private_keys::announced(&lower).chain(tokens::prefixed(text).map(|token| token.range)));
    found.extend(http::bearers(&lower).chain(http::url_passwords(text)).chain(labelled(&lower)));
    merged(text, found)
}

/// Every line keeps its number.
pub fn mask(text: &str) -> String {
    replace(text, find(text))
}

fn labelled(lower: &str) -> impl Iterator<Item = Range<usize>> {
    LABELS.into_iter().flat_map(move |label| {
        scan(lower, label, move |at| {
            let sign = run(lower, at + label.len(), |character| "\\\"' \t".contains(character)).end;
            let is_assignment =
                lower[sign..].starts_with([':', '=']) && !lower[sign + 1..].starts_with([':', '=']);
            let start =
                is_assignment.then(|| run(lower, sign + 1, |character| "\\ \t>".contains(character)).end)?;
            Some(match lower[start..].chars().next()? {
                quote @ ('"' | '\'') => {
                    let value = run(lower, start + 1, |character| character != quote && character != '\n');
                    // In JSON inside JSON, the closing quote is escaped.
                    value.start..value.start + lower[value].trim_end_matches('\\').len()
                }
                _ => {
                    run(lower, start, |character| !character.is_whitespace() && !",\"';}".contains(character))
                }
            })
        })
    })
}
