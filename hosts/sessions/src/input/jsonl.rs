//! A file with one JSON value per line: a harness's own log, or plain messages.

use anyhow::{Result, bail};
use jev_engine::base::json::{Fields, Json, JsonError, Problem};

use super::{Recording, claude_code, codex, pi};

pub const NO_MESSAGES: &str =
    "it holds no messages; give a snapshot, a request body, a list of messages or a session file";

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
    if let Some(recording) = harness_log(&rows) {
        Ok(recording)
    } else if rows.iter().any(|row| row.get("messages").is_array()) {
        bail!("it holds a snapshot on each line; pipe it to `jev-wasm run --stream`")
    } else if rows.iter().any(|row| row.has("role") || row.has("parts") || row.has("call_id")) {
        Ok(Recording::of(values))
    } else {
        bail!("{NO_MESSAGES}")
    }
}

/// None unless these are the rows of a harness's own session file.
pub fn harness_log<'a>(rows: &[Fields<'a>]) -> Option<Recording<'a>> {
    let any = |fits: fn(&Fields) -> bool| rows.iter().any(fits);
    if any(|row| row.get("payload").is_object() && row.has("type")) {
        Some(codex::read(rows))
    } else if any(|row| row.has("parentUuid") || row.has("sessionId") && row.has("type")) {
        Some(claude_code::read(rows))
    } else if any(|row| {
        row.string("type") == "session" || row.string("type") == "message" && row.get("message").is_object()
    }) {
        Some(pi::read(rows))
    } else {
        None
    }
}
