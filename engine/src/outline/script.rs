//! What a script of Codex's code mode does. It is never run, so what it computes is only guessed.

use std::collections::HashMap;

use crate::outline::javascript::Token::{self, Close, Name, Open, Sign, Text};
use crate::outline::javascript::tokenize;
use crate::outline::shell::LENGTH_LIMIT;

/// How many tokens of a value, and how many commands of a script, are looked at.
const COUNT_LIMIT: usize = 100;

#[derive(Default)]
pub struct Script {
    /// The tools that it calls, in order.
    pub tools: Vec<String>,
    /// Its string values, decoded. Like any call's text, they leave the keys out.
    pub strings: Vec<String>,
    pub commands: Vec<String>,
}

/// The parts of a concatenation. None is a part that the script computes.
type Value<'a> = Vec<Option<&'a str>>;
type Constants<'a> = HashMap<&'a str, Value<'a>>;

impl Script {
    /// None unless the source is JavaScript that calls a tool.
    pub fn read(source: &str) -> Option<Script> {
        let tokens = tokenize(source)?;
        let (mut script, mut constants) = (Script::default(), Constants::new());
        let (mut brackets, mut listed, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            let starts_member = at > 0 && matches!(tokens[at - 1], Open(_) | Sign(','));
            let member_of = brackets.last().copied().filter(|_| starts_member);
            match (token, &tokens[at + 1..]) {
                (Open(bracket), _) => brackets.push(*bracket),
                (Close, _) => _ = brackets.pop(),
                (Name("tools"), [Sign('.'), Name(tool), Open('('), ..]) => {
                    script.tools.push(tool.to_string())
                }
                (Name("tools"), [Open('['), Text(tool), Close, Open('('), ..]) => {
                    script.tools.push(tool.clone())
                }
                (key, [Sign(':'), rest @ ..]) if member_of == Some('{') => {
                    values.extend(names_command(key).then(|| value(rest, &constants)));
                }
                (key, [Sign(',') | Close, ..]) if member_of == Some('{') && names_command(key) => {
                    values.push(value(&tokens[at..], &constants));
                }
                (Name(name), [Sign('='), rest @ ..]) => _ = constants.insert(name, value(rest, &constants)),
                (Text(text), _) if !text.is_empty() => {
                    listed.extend((member_of == Some('[') && text.len() <= LENGTH_LIMIT).then_some(&**text));
                    script.strings.push(text.clone());
                }
                _ => {}
            }
        }
        listed.truncate(COUNT_LIMIT);
        script.commands =
            values.iter().flat_map(|value| commands(value, &listed)).take(COUNT_LIMIT).collect();
        Some(script).filter(|script| !script.tools.is_empty())
    }
}

fn names_command(key: &Token) -> bool {
    let is_it = |name: &str| matches!(name, "cmd" | "command");
    matches!(key, Name(name) if is_it(name)) || matches!(key, Text(name) if is_it(name))
}

/// The value that `tokens` start with.
fn value<'a>(tokens: &'a [Token], constants: &Constants<'a>) -> Value<'a> {
    let (mut rest, mut parts) = (&tokens[..tokens.len().min(COUNT_LIMIT)], Value::new());
    loop {
        let mut depth = 0;
        let ends_operand = |token: &Token| {
            depth += i32::from(matches!(token, Open(_))) - i32::from(*token == Close);
            depth < 0 || depth == 0 && matches!(token, Sign('+' | ',' | ';'))
        };
        let operand;
        (operand, rest) = rest.split_at(rest.iter().position(ends_operand).unwrap_or(rest.len()));
        match operand {
            [Text(text), ..] => parts.push(Some(text)),
            [Name(name)] | [Open('('), Name(name), Close] if constants.contains_key(name) => {
                parts.extend(&constants[name]);
            }
            _ => parts.push(None),
        }
        match rest {
            [Sign('+'), after @ ..] if parts.len() < COUNT_LIMIT => rest = after,
            _ => break,
        }
    }
    parts.truncate(COUNT_LIMIT);
    parts
}

/// A script that computes a command, or a word of one, nearly always loops over a list that it holds.
fn commands(value: &Value, listed: &[&str]) -> Vec<String> {
    let filled = |gap: &str| value.iter().map(|part| part.unwrap_or(gap)).collect::<String>();
    let is_command = value[..] == [None];
    let fillers = listed.iter().filter(|text| text.contains(' ') == is_command);
    if value.iter().flatten().map(|part| part.len()).sum::<usize>() > LENGTH_LIMIT {
        vec![String::new()]
    } else if is_command || value.contains(&None) && fillers.clone().next().is_some() {
        fillers.map(|text| filled(text)).collect()
    } else {
        vec![filled("")]
    }
}
