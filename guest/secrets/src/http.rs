//! Credentials in URLs, `Authorization` headers and curl's arguments.

use std::ops::Range;

use crate::{is_blank, run, scan, starts_word, values};

pub fn find<'a>(text: &'a str, lower: &'a str) -> impl Iterator<Item = Range<usize>> {
    let passwords = url_passwords(text).chain(curl_passwords(text));
    let passwords = passwords.filter(|password| values::is_password(&text[password.clone()]));
    let bearers = bearers(lower).filter(|token| values::is_generated(&text[token.clone()]));
    let authorizations = authorizations(lower).filter(|token| {
        let token = &text[token.clone()];
        values::is_key(token) || token.ends_with('=') && values::is_encoded(token)
    });
    let users = url_users(text).filter(|user| user.len() >= 20 && values::is_surely_key(&text[user.clone()]));
    passwords.chain(users).chain(bearers).chain(authorizations)
}

/// What follows the word "bearer".
pub fn bearers(lower: &str) -> impl Iterator<Item = Range<usize>> {
    scan(lower, "bearer", |at| starts_word(lower, at).then(|| token_after(lower, at + "bearer".len()))?)
}

fn authorizations(lower: &str) -> impl Iterator<Item = Range<usize>> {
    scan(lower, "authorization", |at| {
        let scheme = run(lower, at + "authorization".len(), |character| "\\\"'`]:=,> \t".contains(character));
        let is_scheme = |name: &&str| lower[scheme.end..].starts_with(name);
        let name = ["bearer", "basic", "token", "apikey", "bot"].into_iter().find(is_scheme)?;
        token_after(lower, scheme.end + name.len())
    })
}

fn token_after(lower: &str, scheme_end: usize) -> Option<Range<usize>> {
    let space = run(lower, scheme_end, is_blank);
    let is_token = |character: char| character.is_ascii_alphanumeric() || "_./+=-~".contains(character);
    (!space.is_empty()).then(|| run(lower, space.end, is_token))
}

/// What stands before the host, which may be a token alone.
fn url_users(text: &str) -> impl Iterator<Item = Range<usize>> {
    scan(text, "://", |at| {
        let start = at + "://".len();
        let authority =
            run(text, start, |character| !character.is_whitespace() && !"/\"'".contains(character));
        // People leave an @ in a password unescaped, and clients take the last.
        Some(start..start + text[authority].rfind('@')?)
    })
}

pub fn url_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    url_users(text).filter_map(|user| Some(user.start + text[user.clone()].find(':')? + 1..user.end))
}

/// `curl -u USER:PASSWORD`.
fn curl_passwords(text: &str) -> impl Iterator<Item = Range<usize>> {
    let command = |at: usize| {
        let mut lines = text[at..].split_inclusive('\n');
        let (mut end, mut goes_on) = (at, true);
        while goes_on && let Some(line) = lines.next() {
            (end, goes_on) = (end + line.len(), line.trim_end().ends_with('\\'));
        }
        Some(at..end)
    };
    scan(text, "curl ", command).filter_map(|command| {
        let after = |flag: &str| Some(command.start + text[command.clone()].find(flag)? + flag.len());
        let start =
            run(text, after(" -u ").or_else(|| after(" --user "))?, |quote| "\\\"'".contains(quote)).end;
        let user = run(text, start, |character| !character.is_whitespace() && !"\\\"'`".contains(character));
        Some(start + text[user.clone()].find(':')? + 1..user.end)
    })
}
