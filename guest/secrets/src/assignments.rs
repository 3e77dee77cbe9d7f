//! Values given to a name that means a credential: in env files, settings, code and commands.

use std::ops::Range;

use memchr::memmem::find_iter;

use crate::names::{self, Holds};
use crate::{is_blank, run, values};

/// No name is longer, and a longer value is not searched for further assignments. That keeps time linear.
const LONG: usize = 200;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// How a value is given to its name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `NAME=value` at the start of a line.
    EnvLine,
    /// `NAME=value` elsewhere, `--name=value` or `<name>value`, where no variable can be meant.
    Setting,
    /// `name=value`, which may be a keyword argument.
    Tight,
    /// `name = value`, `name: value` or `--name value`.
    Spaced,
    /// `("NAME", "value")`.
    Argument,
    /// `name is value` or `name value`.
    Prose,
}

pub fn find(text: &str, lower: &str) -> Vec<Range<usize>> {
    let mut stems: Vec<usize> =
        names::STEMS.iter().flat_map(|stem| find_iter(lower.as_bytes(), stem)).collect();
    stems.sort_unstable();
    let (mut found, mut done) = (Vec::new(), 0);
    for at in stems {
        if at < done {
            continue;
        }
        let name = name_around(text, at);
        done = name.end;
        let Some((form, start)) = sign(text, &name).filter(|_| name.len() <= LONG) else { continue };
        let Some(holds) = names::holds(&text[name.clone()]) else { continue };
        if (holds, form) == (Holds::Perhaps, Form::Prose) && !text[..start].ends_with("is ") {
            continue;
        }
        let (value, is_secret) = match quoted(text, start) {
            Some(value) => (value.clone(), is_literal_secret(&text[value], holds, form)),
            None => {
                let value = bare(text, start, form);
                (value.clone(), is_bare_secret(text, &name, &value, holds, form))
            }
        };
        if is_secret || value.len() > LONG {
            done = value.end;
        }
        found.extend(is_secret.then_some(value));
    }
    found
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn name_around(text: &str, at: usize) -> Range<usize> {
    let start = text[..at].trim_end_matches(is_in_name).len();
    let follows_escape =
        text[..start].ends_with('\\') && text[start..].starts_with(['n', 'r', 't']) && start < at;
    start + usize::from(follows_escape)..run(text, at, is_in_name).end
}

fn is_capitals(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

/// The form of the assignment to `name`, and where its value starts.
fn sign(text: &str, name: &Range<usize>) -> Option<(Form, usize)> {
    let (before, word) = (&text[..name.start], &text[name.clone()]);
    let closed = run(text, name.end, |character| "\\\"']".contains(character)).end;
    let at = run(text, closed, is_blank).end;
    let rest = &text[at..];
    let after = |length: usize| run(text, at + length, is_blank).end;
    let is_choice = before.trim_end_matches(QUOTES).ends_with("? ");
    if ["==", "::", "=~"].iter().any(|sign| rest.starts_with(sign)) || is_choice {
        None
    } else if rest.starts_with("=>") || rest.starts_with(":=") || rest.starts_with("?=") {
        Some((Form::Spaced, after(2)))
    } else if text[name.end..].starts_with('=') && is_capitals(word) && starts_env_line(before) {
        Some((Form::EnvLine, at + 1))
    } else if let Some(start) = paired_value(text, closed) {
        Some((Form::Spaced, start))
    } else if rest.starts_with('=') && at == name.end && (after(1) == at + 1 || is_capitals(word)) {
        let is_setting = is_capitals(word)
            || word.starts_with("--")
            || starts_line(before)
            || before.ends_with(['?', '&', ';']);
        Some((if is_setting { Form::Setting } else { Form::Tight }, at + 1))
    } else if rest.starts_with('=') {
        Some((Form::Spaced, after(1)))
    } else if rest.starts_with(':') {
        // A type may come between, as in `password: str = "…"`.
        let kind = run(text, after(1), |character| character.is_ascii_alphabetic() || character == '&');
        let is_typed = !kind.is_empty() && text[kind.end..].starts_with(" = ");
        Some((Form::Spaced, if is_typed { kind.end + " = ".len() } else { after(1) }))
    } else if rest.starts_with('>') && before.ends_with('<') {
        let element = run(text, at + 1, |character| character != '<' && !character.is_whitespace());
        text[element.end..].starts_with("</").then_some((Form::Setting, at + 1))
    } else if rest.starts_with(',') && closed > name.end && before.trim_end_matches(QUOTES).ends_with('(') {
        Some((Form::Argument, after(1)))
    } else if closed > name.end || at == closed {
        None
    } else if word.starts_with("--") {
        Some((Form::Spaced, at))
    } else {
        Some((Form::Prose, if rest.starts_with("is ") { after(2) } else { at }))
    }
}

/// For a name that is itself a value, as in `name: DB_PASSWORD` with `value: …` on the next line.
fn paired_value(text: &str, name_end: usize) -> Option<usize> {
    let field = run(text, name_end, |character| " \r\n,\"".contains(character)).end;
    let sign = text[field..].strip_prefix("value")?.trim_start_matches('"').strip_prefix([':', '='])?;
    Some(text.len() - sign.trim_start_matches(is_blank).len())
}

/// A line number, a file's name or a diff's sign may come first, but no indentation.
fn starts_env_line(before: &str) -> bool {
    let before = before.strip_suffix("export ").unwrap_or(before);
    let is_numbered = before.strip_suffix(['\t', ':', '|', '→']).or(before.strip_suffix(": "));
    starts_line(before.strip_suffix('+').unwrap_or(before))
        || is_numbered.is_some_and(|number| number.ends_with(char::is_numeric))
}

fn starts_line(before: &str) -> bool {
    before.is_empty() || before.ends_with(['\n', '\u{feff}']) || before.ends_with("\\n")
}

/// The inside of the string at `start`, whose quotes may be escaped as in JSON inside JSON.
fn quoted(text: &str, start: usize) -> Option<Range<usize>> {
    let opening =
        run(text, start + usize::from(text[start..].starts_with(['b', 'r'])), |character| character == '\\');
    let quote = text[opening.end..].chars().next().filter(|quote| QUOTES.contains(quote))?;
    let (inside, mut escapes) = (opening.end + 1, 0);
    for (at, character) in text[inside..].char_indices() {
        if character == quote && escapes <= opening.len() {
            // Otherwise the first quote closed a string, as in `"password: " + name + "…"`.
            let is_string = !text[inside..].starts_with([' ', ',', ')', ';'])
                && !text[inside + at + 1..].starts_with(char::is_alphanumeric);
            return Some(inside..if is_string { inside + at - escapes } else { inside });
        }
        if character == '\n' {
            return Some(inside..inside);
        }
        escapes = if character == '\\' { escapes + 1 } else { 0 };
    }
    // The text was cut off.
    Some(run(text, inside, |character| !character.is_whitespace() && !",);".contains(character)))
}

fn bare(text: &str, start: usize, form: Form) -> Range<usize> {
    let name_start = text[..start].trim_end_matches(|character| is_in_name(character) || character == '=');
    let ends = match form {
        Form::EnvLine => "\\",
        Form::Setting if text[..start].ends_with('>') => "<",
        Form::Setting if name_start.ends_with(['?', '&', ';']) => "\"'`\\&;,)<",
        Form::Setting => "\"'`\\",
        _ => "\"'`\\,;",
    };
    let value = &text[run(text, start, |character| !character.is_whitespace() && !ends.contains(character))];
    let value = match form {
        Form::EnvLine => value.trim_end_matches(['"', '\'', '`', ';', ',']),
        _ => value.trim_end_matches([',', ';', ')', '}', ']']),
    };
    start..start + value.strip_suffix('.').filter(|_| !value.ends_with("...")).unwrap_or(value).len()
}

fn is_literal_secret(value: &str, holds: Holds, form: Form) -> bool {
    let is_word = value.len() >= 8 && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    match (holds, form) {
        (Holds::Perhaps, Form::EnvLine) if is_word => values::is_key(value) || value.len() >= 16,
        (Holds::Perhaps, _) => values::is_surely_key(value),
        (_, Form::EnvLine | Form::Setting) => !values::is_placeholder(value) && !values::is_keyword(value),
        (Holds::Password, Form::Tight | Form::Spaced) => values::is_password(value),
        _ => values::is_key(value),
    }
}

/// Without quotes, a value may be a variable, a type, an expression or the start of a sentence.
fn is_bare_secret(text: &str, name: &Range<usize>, value: &Range<usize>, holds: Holds, form: Form) -> bool {
    let (name, after, value) = (&text[name.clone()], &text[value.end..], &text[value.clone()]);
    if !is_literal_secret(value, holds, form) {
        return false;
    }
    let is_listed = after.starts_with([',', ')', '}', ']']) || after.starts_with(';') && form == Form::Spaced;
    let is_sentence = form == Form::Spaced && !name.starts_with("--") && goes_on(after);
    match form {
        Form::EnvLine => !is_field(value) && !is_applied(value, after, &['(', '[']),
        Form::Argument => false,
        _ if is_expression(value, after) => false,
        _ if is_listed && form != Form::Prose || is_sentence => values::is_surely_key(value),
        Form::Setting if is_capitals(name) => true,
        Form::Setting => !values::is_description(value) && (holds == Holds::Password || !is_name(value)),
        Form::Prose if holds != Holds::Password => values::is_surely_key(value),
        Form::Prose => {
            value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!@#$%^&*".contains(&byte))
                && !is_name(value)
        }
        Form::Tight | Form::Spaced => {
            let is_plain_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
            let is_chosen = is_plain_word && (value.len() >= 16 || is_capitals(name) && name.contains('_'));
            let is_short = form == Form::Spaced && value.len() < 7;
            !is_short && (!is_name(value) || is_chosen)
        }
    }
}

/// Whether more than a comment follows on the line.
fn goes_on(after: &str) -> bool {
    let next = after.trim_start_matches(is_blank);
    next.len() < after.len() && !next.is_empty() && !next.starts_with(['#', '\n', '\r'])
}

/// What a programmer would call a variable or a type, or a word of prose.
fn is_name(value: &str) -> bool {
    let is_plain = |character: char| character.is_alphabetic() || "_.?!:*&|-".contains(character);
    let words: Vec<&str> = values::words(value).collect();
    let is_kind = |word: &&str| names::is_telling(word) || *word == "Hash";
    let numbers = words.iter().filter(|word| values::has_digit(word)).count();
    // As in `OAuth2Token`.
    if numbers == 1 && words.iter().any(is_kind) && value.ends_with(char::is_lowercase) && value.len() < 32 {
        return true;
    }
    let is_numbered = value.contains(['_', '.'])
        && value.chars().all(|character| is_plain(character) || character.is_ascii_digit());
    (value.chars().all(is_plain) || is_numbered) && !values::is_generated(value)
}

fn is_expression(value: &str, after: &str) -> bool {
    let is_operator =
        value.starts_with(['(', '[', '{', '<', '=', '|', '>', '-']) && !values::is_surely_key(value);
    is_operator || is_field(value) || is_applied(value, after, &['(', '[', '{', '<'])
}

fn is_in_path(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.:?$&>-".contains(character)
}

/// As in `settings.API_KEY`.
fn is_field(value: &str) -> bool {
    let is_holder = |word| {
        names::is_telling(word) || ["self", "this", "env", "config", "settings", "args"].contains(&word)
    };
    let is_reached = value.contains("::")
        || value.contains("->")
        || value.contains('.') && values::words(value).any(is_holder);
    is_reached && value.chars().all(is_in_path) && !values::is_generated(value)
}

/// A name and one of these brackets: a call, an index, a generic type or a constructor.
fn is_applied(value: &str, after: &str, brackets: &[char]) -> bool {
    let (path, rest) =
        value.split_at(run(value, 0, |character| is_in_path(character) || character == '!').end);
    let is_closed = || {
        let line = after.bytes().take(LONG).take_while(|&byte| byte != b'\n');
        rest.bytes().chain(line).any(|byte| b")]}>".contains(&byte))
    };
    let is_name = !path.replace("->", "").contains('-') && !values::is_generated(path);
    rest.starts_with(brackets) && is_name && (rest.len() == 1 || is_closed())
}
