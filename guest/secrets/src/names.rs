//! What a variable's or a field's name says of its value.

use crate::values::words;

/// Every name that [`holds`] anything has one of these in it.
pub const STEMS: [&str; 9] = ["key", "pass", "pw", "secret", "token", "auth", "cred", "salt", "dsn"];

const PASSWORDS: &[&str] = &["password", "passwd", "passphrase", "secret", "dbpass"];
/// They have other meanings, so they count only after another word, as in `DB_PASS`.
const SHORT_PASSWORDS: &[&str] = &["pass", "pwd", "pw"];
const KEYS: &[&str] = &["apikey", "token", "credential", "credentials", "creds"];
/// The words before `key` that make it a credential.
#[rustfmt::skip]
const KINDS_OF_KEY: &[&str] = &[
    "access", "account", "admin", "api", "app", "auth", "client", "deploy", "encryption", "hmac", "jwt", "license",
    "master", "private", "role", "secret", "service", "signing", "subscription",
];
const DOUBTFUL: &[&str] = &["key", "keys", "auth", "authorization", "salt", "dsn", "secrets", "pass", "pwd"];
/// After the telling word, these say that the value is only about a credential.
#[rustfmt::skip]
const ABOUT: &[&str] = &[
    "address", "arn", "digest", "dir", "endpoint", "env", "field", "file", "fingerprint", "hash", "header", "id",
    "label", "name", "path", "pattern", "prefix", "ref", "regex", "type", "uri", "url", "var", "version",
];
/// Before it, these say that it is another kind of key, token or pass.
#[rustfmt::skip]
const OTHER_KINDS: &[&str] = &[
    "bos", "cache", "cancellation", "continuation", "design", "eos", "first", "foreign", "has", "idempotency",
    "is", "last", "next", "object", "pad", "page", "partition", "pub", "public", "publishable", "render", "row",
    "second", "sort", "tests", "unk",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    /// A person may have chosen it, so it can be any word.
    Password,
    /// A service issued it.
    Key,
    /// Only the value can tell.
    Perhaps,
}

pub fn holds(name: &str) -> Option<Holds> {
    let name: Vec<String> = words(name).map(str::to_ascii_lowercase).collect();
    let name: Vec<&str> =
        name.iter().map(|word| &**word).filter(|word| word.parse::<u32>().is_err()).collect();
    let (at, holds) = (0..name.len()).rev().find_map(|at| Some((at, meaning(&name[..at], name[at])?)))?;
    let (before, after) = (&name[..at], &name[at + 1..]);
    let is_other =
        before.last().is_some_and(|word| OTHER_KINDS.contains(word)) && !ends_in(name[at], PASSWORDS);
    match after {
        _ if is_other || after.iter().any(|word| ABOUT.contains(word)) => None,
        [] | ["prod" | "production" | "staging" | "dev" | "live" | "admin" | "base" | "value"] => Some(holds),
        _ => Some(Holds::Perhaps),
    }
}

/// `PGPASSWORD` and `authtoken` are single words.
fn ends_in(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.ends_with(ending))
}

fn meaning(before: &[&str], word: &str) -> Option<Holds> {
    let kind_of_key = word.strip_suffix("key").and_then(|kind| match kind {
        "" => before.last().copied(),
        kind => Some(kind),
    });
    if ends_in(word, PASSWORDS) || SHORT_PASSWORDS.contains(&word) && !before.is_empty() {
        Some(Holds::Password)
    } else if ends_in(word, KEYS) || kind_of_key.is_some_and(|kind| KINDS_OF_KEY.contains(&kind)) {
        Some(Holds::Key)
    } else {
        DOUBTFUL.contains(&word).then_some(Holds::Perhaps)
    }
}

/// Whether a word is one that names credentials.
pub fn is_telling(word: &str) -> bool {
    let lists = [PASSWORDS, SHORT_PASSWORDS, KEYS, DOUBTFUL];
    lists.iter().flat_map(|list| *list).any(|known| known.eq_ignore_ascii_case(word))
}
