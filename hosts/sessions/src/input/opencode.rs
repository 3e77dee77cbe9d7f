//! `opencode export` writes every message, those that a compaction replaced too.

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;

use super::{Entry, Recording, Usage};

pub fn read<'a>(export: &Fields<'a>, messages: &[Json<'a>]) -> Recording<'a> {
    let mut recording = Recording::in_format(Format::OpenCode);
    recording.session = export.object("info").get("id").string().map(String::from);
    let id_of = |entry: &Entry| entry.json().fields().object("info").string("id").into_owned();
    for message in messages {
        let info = message.fields().object("info");
        let (tokens, cache) = (info.object("tokens"), info.object("tokens").object("cache"));
        let usage = Usage::of(tokens.get("input"), cache.get("read"), cache.get("write"));
        let entry = Entry::new(message.raw()).made(info.object("time").get("created"), usage);
        recording.note_model(info.get("modelID"));
        let history = recording.current();
        if !info.get("summary").is_true() || info.get("error").is_truthy() {
            history.push(entry);
            continue;
        }
        // The request for the summary, the summary, then any recent messages that it left whole.
        let asked_at = history
            .iter()
            .rposition(|entry| id_of(entry) == info.string("parentID"))
            .unwrap_or(history.len());
        let asking = history.split_off(asked_at);
        let parts =
            asking.first().map(|entry| entry.json().fields().get("parts").elements()).unwrap_or_default();
        let tail_start =
            parts.iter().find_map(|part| part.fields().get("tail_start_id").string().map(String::from));
        let tail = tail_start
            .and_then(|id| history.iter().rposition(|entry| id_of(entry) == id))
            .map_or(Vec::new(), |at| history[at..].to_vec());
        recording
            .histories
            .push(asking.into_iter().take(1).chain([entry]).chain(tail).map(Entry::carried).collect());
    }
    recording
}
