//! `hermes sessions export` writes a session on each line, with the rows of its messages.

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;

use super::log::Log;
use super::recording::{Entry, Recording, Reply, count, key, object, usage_of};

/// The columns that go to the model.
const SENT: [&str; 6] =
    ["role", "content", "tool_calls", "tool_call_id", "reasoning_content", "reasoning_details"];

pub struct Export;

impl Log for Export {
    fn row(&mut self, row: &Fields, _: &str) -> Option<Recording<'static>> {
        Some(read(row, &row.get("messages").elements()))
    }

    fn finish(&mut self) -> Option<Recording<'static>> {
        None
    }
}

pub fn read(session: &Fields, messages: &[Json]) -> Recording<'static> {
    let mut recording = Recording::by("hermes", Format::OpenAi);
    recording.session = session.get("id").string().map(String::from);
    recording.note_model(session.get("model"));
    recording.note_folder(session.get("cwd"));
    let (read, written) = (session.get("cache_read_tokens"), session.get("cache_write_tokens"));
    recording.total =
        usage_of(session.get("input_tokens"), read, written, count(session.get("output_tokens")));
    let mut was_compacted = false;
    for row in messages.iter().map(|message| message.fields()) {
        // A row that is neither active nor compacted was undone.
        let is_compacted = row.get("compacted").is_truthy();
        if row.has("active") && !row.get("active").is_truthy() && !is_compacted
            || row.string("role") == "session_meta"
        {
            continue;
        }
        if std::mem::replace(&mut was_compacted, is_compacted) && !is_compacted {
            recording.histories.push(Vec::new());
        }
        let members = SENT.into_iter().filter(|&column| column == "content" || row.get(column).is_truthy());
        let members = Vec::from_iter(members.map(|column| (column, row.get(column).raw())));
        let at = row.get("timestamp").number().map(|seconds| (seconds * 1000.0) as u64);
        let id = at.map(|at| key((session.get("id").raw(), row.get("id").raw(), at)));
        recording.current().push(Entry::new(object(&members)).of(Reply { at, id, ..Reply::default() }));
    }
    recording
}
