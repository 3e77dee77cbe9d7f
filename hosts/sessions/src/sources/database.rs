//! The SQLite stores of OpenCode and Hermes. Each session is put into the shape of its harness's export.

use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use jev_engine::base::json::Json;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Row};
use serde_json::{Map, Value};

use super::files;
use crate::input::{NO_MESSAGES, Recording, hermes, opencode};

const OPENCODE_V1: &str = "SELECT json_object('info', json_set(data, '$.id', id), 'parts', (
        SELECT json_group_array(json_set(part.data, '$.id', part.id) ORDER BY part.id) FROM part
        WHERE part.message_id = message.id AND json_valid(part.data)
    )) FROM message WHERE session_id = ? AND json_valid(data) ORDER BY time_created, id";
const OPENCODE_V2: &str = "SELECT json_set(data, '$.id', id, '$.type', type) FROM session_message
    WHERE session_id = ? AND json_valid(data) ORDER BY seq";
const HERMES: &str = "SELECT * FROM messages WHERE session_id = ? ORDER BY id";
/// Hermes keeps JSON in these columns, and in `content` after a prefix.
const JSON_COLUMNS: [&str; 2] = ["tool_calls", "reasoning_details"];
const JSON_PREFIX: &str = "\0json:";

pub fn is_one(path: &Path) -> bool {
    let mut header = [0; 16];
    files::open(path).is_some_and(|mut file| file.read_exact(&mut header).is_ok())
        && &header == b"SQLite format 3\0"
}

pub fn read(path: &Path, mut take: impl FnMut(Recording<'static>)) -> Result<()> {
    let database = open(path)?;
    let has = |table: &str, column: &str| database.column_exists(None, table, column).unwrap_or(false);
    // V2 keeps V1's tables beside the sessions that it has taken over from them.
    let stores = [
        (has("session_v2", "id") && has("session_message", "seq"), "session_v2", OPENCODE_V2),
        (has("session", "id") && has("part", "data"), "session", OPENCODE_V1),
        (has("sessions", "source") && has("messages", "tool_calls"), "sessions", HERMES),
    ];
    if !stores.iter().any(|store| store.0) {
        bail!(NO_MESSAGES);
    }
    let mut taken = std::collections::HashSet::new();
    for (_, table, query) in stores.into_iter().filter(|store| store.0) {
        let mut messages = database.prepare(query)?;
        let mut sessions = database.prepare(&format!("SELECT * FROM {table} ORDER BY rowid"))?;
        for session in sessions.query_map([], as_json)? {
            let session = session?;
            let session = Json::trusted(&session).fields();
            let text = |row: &Row| if query == HERMES { as_json(row) } else { row.get(0) };
            let texts: Vec<String> =
                messages.query_map([session.string("id")], text)?.collect::<Result<_, _>>()?;
            let rows = Vec::from_iter(texts.iter().map(|text| Json::trusted(text)));
            if !rows.is_empty() && taken.insert(session.string("id").into_owned()) {
                take(if query == HERMES {
                    hermes::read(&session, &rows)
                } else {
                    opencode::read(&session, &rows).into_owned()
                });
            }
        }
    }
    Ok(())
}

/// Even a reader makes SQLite create a log beside the database, unless it is told that nobody writes.
fn open(path: &Path) -> Result<Connection> {
    let path = path.canonicalize()?.display().to_string();
    let is_in_use = ["-wal", "-journal"].iter().any(|log| Path::new(&format!("{path}{log}")).exists());
    let escaped = path.replace('%', "%25").replace('?', "%3f").replace('#', "%23");
    let address = format!("file:{escaped}?immutable={}", u8::from(!is_in_use));
    Ok(Connection::open_with_flags(address, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?)
}

fn as_json(row: &Row) -> rusqlite::Result<String> {
    let member = |(at, column): (usize, &str)| {
        let value = match row.get_ref(at)? {
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            ValueRef::Text(bytes) => {
                let text = String::from_utf8_lossy(bytes);
                let json = text.strip_prefix(JSON_PREFIX).or(JSON_COLUMNS.contains(&column).then_some(&text));
                json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| text.as_ref().into())
            }
            ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        };
        Ok((column.to_owned(), value))
    };
    let members: rusqlite::Result<Map<_, _>> = row.as_ref().column_names().enumerate().map(member).collect();
    Ok(Value::Object(members?).to_string())
}
