//! Credentials in URLs and headers.

use std::ops::Range;

use crate::{is_blank, run, scan, starts_word, values};

pub fn find<'a>(text: &'a str, lower: &'a str) -> impl Iterator<Item = Range<usize>> {
    let passwords = url_passwords(text).filter(|password| values::is_password(&text[password.clone()]));
    let bearers = bearers(lower).filter(|token| values::is_generated(&text[token.clone()]));
    let authorizations = authorizations(lower).filter(|token| {
        let token = &text[token.clone()];
        values::is_key(token) || token.ends_with('=') && values::is_encoded(token)
    });
    let users = url_users(text).filter(|user| user.len() >= 20 && values::is_surely_key(&text[user.clone()]));
    let cookies =
        cookies(lower).filter(|value| value.len() >= 16 && values::is_generated(&text[value.clone()]));
    passwords.chain(users).chain(bearers).chain(authorizations).chain(cookies)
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

/// The values in a `Cookie` or `Set-Cookie` header.
fn cookies(lower: &str) -> impl Iterator<Item = Range<usize>> {
    let is_quote = |character| "\\\"'`".contains(character);
    let header = move |at: usize| {
        let colon = run(lower, at + "cookie".len(), is_quote).end;
        lower[colon..].starts_with(':').then_some(())?;
        let start = run(lower, colon + 1, |character| is_blank(character) || is_quote(character)).end;
        Some(run(lower, start, |character| character != '\n' && !is_quote(character)))
    };
    scan(lower, "cookie", header).flat_map(move |header| {
        let (start, pairs) = (header.start, &lower[header]);
        let is_inside = |character: char| !character.is_whitespace() && character != ';';
        let values = scan(pairs, "=", move |at| Some(run(pairs, at + 1, is_inside)));
        values.map(move |value| start + value.start..start + value.end)
    })
}
