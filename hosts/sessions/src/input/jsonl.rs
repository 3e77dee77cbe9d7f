//! A file with one JSON value per line: plain messages, which people edit, so that a bad line is theirs to mend.

use anyhow::{Result, bail};
use jev_engine::base::json::{Fields, Json, JsonError, Problem};

use super::{NO_MESSAGES, Recording};

pub fn starts_with_row(text: &str) -> bool {
    text.trim_start().lines().next().is_some_and(|line| Json::parse(line).is_ok_and(Json::is_object))
}

pub fn read<'a>(text: &'a str, name: &str) -> Result<Recording<'a>> {
    let (mut values, mut start, end) = (Vec::new(), 0, text.trim_end().len());
    for (number, line) in (1..).zip(text[..end].split('\n')) {
        match Json::parse(line) {
            _ if line.trim().is_empty() => {}
            Ok(value) if value.is_object() => values.push(value),
            Ok(_) => bail!("line {number} is not a JSON object; remove or correct it"),
            Err(error) if error.problem == Problem::CutOff && start + line.len() == end => {
                eprintln!("jev-wasm: {name}: warning: skipped line {number}, which is cut short");
            }
            Err(error) => {
                return Err(JsonError { offset: start + error.offset, ..error }.explain(text).into());
            }
        }
        start += line.len() + 1;
    }

    let rows: Vec<Fields> = values.iter().map(|value| value.fields()).collect();
    if rows.iter().any(|row| row.get("messages").is_array()) {
        bail!("it holds a snapshot on each line; pipe it to `jev-wasm run --stream`")
    } else if rows.iter().any(is_message) {
        Ok(Recording::of(values))
    } else {
        bail!(NO_MESSAGES)
    }
}

pub fn is_message(row: &Fields) -> bool {
    row.has("role") || row.has("parts") || row.has("call_id")
}
