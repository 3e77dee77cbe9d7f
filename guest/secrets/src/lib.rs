//! Finds credentials in text by their shape. The engine and the stages share it, so they agree on
//! what a credential is. It cannot find a bare password.

use std::ops::Range;

use memchr::memmem::find_iter;

pub const MASK: &str = "[REDACTED]";

/// A prefix, and the fewest characters that follow it in a real token.
const TOKENS: [(&str, usize); 14] = [
    ("sk-", 16),
    ("sk_live_", 16),
    ("ghp_", 20),
    ("gho_", 20),
    ("ghu_", 20),
    ("ghs_", 20),
    ("ghr_", 20),
    ("github_pat_", 20),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("AKIA", 16),
    ("AIza", 35),
    ("npm_", 36),
];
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

/// The secret parts of `text`, in order and apart.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let mut found: Vec<Range<usize>> = private_keys(&lower);
    found.extend(tokens(text).chain(bearers(&lower)).chain(labelled(&lower)).chain(url_passwords(text)));
    found.retain(|range| !range.is_empty() && !text[range.clone()].starts_with(MASK));
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    found
}

/// `text` with [`MASK`] for each credential. Every line keeps its number.
pub fn mask(text: &str) -> String {
    let (mut out, mut at) = (String::with_capacity(text.len()), 0);
    for range in find(text) {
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
    // An escaped newline or tab ends a word too.
    let before = &text[..at];
    !before.ends_with(|last: char| last.is_ascii_alphanumeric())
        || before.ends_with("\\n")
        || before.ends_with("\\t")
}

/// A key whose end was cut off is secret to the end of the text.
fn private_keys(lower: &str) -> Vec<Range<usize>> {
    const TAIL: &str = "private key-----";
    let read = |at: usize| {
        let title = run(lower, at + "-----begin ".len(), |character| character != '-' && character != '\n');
        let is_private = lower[..title.end].ends_with("private key");
        let body = lower.ceil_char_boundary(title.end + 1);
        is_private.then(|| at..lower[body..].find(TAIL).map_or(lower.len(), |end| body + end + TAIL.len()))
    };
    scan(lower, "-----begin ", read).collect()
}

fn tokens(text: &str) -> impl Iterator<Item = Range<usize>> {
    TOKENS.into_iter().flat_map(move |(prefix, least)| {
        scan(text, prefix, move |at| {
            let is_token = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
            let rest = starts_word(text, at).then(|| run(text, at + prefix.len(), is_token))?;
            (rest.len() >= least).then_some(at..rest.end)
        })
    })
}

fn bearers(lower: &str) -> impl Iterator<Item = Range<usize>> {
    scan(lower, "bearer", |at| {
        let space = run(lower, at + "bearer".len(), |character| character == ' ' || character == '\t');
        let is_token = |character: char| character.is_ascii_alphanumeric() || "_./+=-~".contains(character);
        (starts_word(lower, at) && !space.is_empty()).then(|| run(lower, space.end, is_token))
    })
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

fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    scan(text, "://", |at| {
        let user = run(text, at + "://".len(), |character| {
            !character.is_whitespace() && !"/@\"'".contains(character)
        });
        let colon = text[user.clone()].find(':').filter(|_| text[user.end..].starts_with('@'))?;
        Some(user.start + colon + 1..user.end)
    })
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn masks_credentials_and_nothing_else() {
        let fake = "0123456789abcdefghij";
        for (text, masked) in [
            (format!("key sk-{fake}."), "key [REDACTED]."),
            (format!("x\\nghp_{fake}"), "x\\n[REDACTED]"),
            ("Authorization: Bearer a.b-c".into(), "Authorization: Bearer [REDACTED]"),
            (r#"{"password": "two words", "n": 1}"#.into(), r#"{"password": "[REDACTED]", "n": 1}"#),
            (r#"{\"api_key\": \"abc\"}"#.into(), r#"{\"api_key\": \"[REDACTED]\"}"#),
            ("MY_SECRET=é1\nnext".into(), "MY_SECRET=[REDACTED]\nnext"),
            ("postgres://me:pw@db/x".into(), "postgres://me:[REDACTED]@db/x"),
            (
                "a\n-----BEGIN RSA PRIVATE KEY-----\nAA\n-----END RSA PRIVATE KEY-----\nb".into(),
                "a\n[REDACTED]\n\n\nb",
            ),
            ("-----BEGIN PRIVATE KEY-----\nAA".into(), "[REDACTED]\n"),
        ] {
            assert_eq!(mask(&text), masked);
            assert_eq!(mask(masked), masked);
        }
        for harmless in
            ["task-0123456789abcdefghij", "if password == other", "http://host:80/a@b", "the secret is out"]
        {
            assert_eq!(mask(harmless), harmless);
        }
    }
}
