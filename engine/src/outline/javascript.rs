//! JavaScript as the few kinds of token that show what a script calls, and with which strings.

use ress::Scanner;
use ress::tokens::{Punct, Template, Token as Scanned};

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// Decoded. A template reads as the concatenation that it stands for: `"a" + (b) + "c"`.
    Text(String),
    Open(char),
    Close,
    Sign(char),
    Other,
}

/// None if the source is not JavaScript.
pub fn tokenize(source: &str) -> Option<Vec<Token<'_>>> {
    use Token::{Close, Name, Open, Other, Sign, Text};
    // The scanner would look for the end of such an escape for ever.
    if source.rfind("\\u{") > source.rfind(['}', '`']) {
        return None;
    }
    let (mut tokens, mut is_raw) = (Vec::new(), false);
    for item in Scanner::new(source) {
        let item = item.ok()?;
        let written = source.get(item.span.start..item.span.end)?;
        match item.token {
            Scanned::Comment(_) | Scanned::EoF => {}
            Scanned::Ident(_) => tokens.push(Name(written)),
            Scanned::String(string) => tokens.push(Text(unescape(string.as_ref()))),
            Scanned::Template(template) => {
                let (piece, starts, ends) = match template {
                    Template::NoSub(piece) => (piece, true, true),
                    Template::Head(piece) => (piece, true, false),
                    Template::Middle(piece) => (piece, false, false),
                    Template::Tail(piece) => (piece, false, true),
                };
                if starts {
                    is_raw = tokens.ends_with(&[Name("String"), Sign('.'), Name("raw")]);
                    tokens.truncate(tokens.len() - if is_raw { 3 } else { 0 });
                } else {
                    tokens.extend([Close, Sign('+')]);
                }
                tokens.push(Text(if is_raw { piece.content.into() } else { unescape(piece.content) }));
                tokens.extend((!ends).then_some([Sign('+'), Open('(')]).into_iter().flatten());
            }
            Scanned::Punct(Punct::CloseParen | Punct::CloseBracket | Punct::CloseBrace) => tokens.push(Close),
            Scanned::Punct(_) => tokens.push(match written.parse() {
                Ok(bracket @ ('(' | '[' | '{')) => Open(bracket),
                Ok(sign) => Sign(sign),
                Err(_) => Other,
            }),
            _ => tokens.push(Other),
        }
    }
    Some(tokens)
}

/// The scanner checks escapes, but leaves them as they are written.
fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((before, escaped)) = rest.split_once('\\') {
        let mut characters = escaped.chars();
        let character = characters.next();
        text.push_str(before);
        rest = characters.as_str();
        text.extend(match character {
            Some('n') => Some('\n'),
            Some('t') => Some('\t'),
            Some('r') => Some('\r'),
            Some('b') => Some('\x08'),
            Some('f') => Some('\x0c'),
            Some('v') => Some('\x0b'),
            Some('0') => Some('\0'),
            Some('\n') => None,
            Some('x') => hex(&mut rest, 2).and_then(char::from_u32),
            Some('u') => unicode(&mut rest),
            other => other,
        });
    }
    text + rest
}

fn hex(rest: &mut &str, digits: usize) -> Option<u32> {
    let (number, after) = rest.split_at_checked(digits)?;
    *rest = after;
    u32::from_str_radix(number, 16).ok()
}

/// What follows `\u`: a number in braces, or UTF-16.
fn unicode(rest: &mut &str) -> Option<char> {
    if let Some(braced) = rest.strip_prefix('{') {
        let number;
        (number, *rest) = braced.split_once('}').unwrap_or((braced, ""));
        return char::from_u32(u32::from_str_radix(number, 16).ok()?);
    }
    let first = hex(rest, 4)?;
    char::from_u32(first).or_else(|| {
        *rest = rest.strip_prefix("\\u")?;
        char::decode_utf16([first as u16, hex(rest, 4)? as u16]).next()?.ok()
    })
}
