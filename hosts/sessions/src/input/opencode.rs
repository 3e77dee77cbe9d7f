//! `opencode export` writes every message, those that a compaction replaced too.

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;

use super::opencode_v2;
use super::recording::{Entry, Recording, Reply, count, key, usage_of};

/// Of either version. A fork's copy has new ids, but the same time and counts.
pub fn reply(message: &Fields, model: Json, opening: u64) -> Reply {
    let (tokens, created) = (message.object("tokens"), message.object("time").get("created"));
    let (cache, output) =
        (tokens.object("cache"), count(tokens.get("output")) + count(tokens.get("reasoning")));
    let usage = usage_of(tokens.get("input"), cache.get("read"), cache.get("write"), output);
    let id = usage
        .filter(|_| !created.is_null())
        .map(|usage| key((opening, created.raw(), usage.input, usage.output)));
    Reply { id, ..Reply::new(created, model, usage) }
}

/// `session` is the export's `info`.
pub fn read<'a>(session: &Fields, messages: &[Json<'a>]) -> Recording<'a> {
    let first = messages.first().map(|first| first.fields()).unwrap_or_default();
    let mut recording = match first.has("type") {
        true => opencode_v2::read(messages, key(first.string("text"))),
        false => read_v1(
            messages,
            key(first.get("parts").elements().first().map(|part| part.fields().string("text"))),
        ),
    };
    recording.session = session.get("id").string().map(String::from);
    recording.note_folder(session.find("directory").unwrap_or(session.object("location").get("directory")));
    recording
}

fn read_v1<'a>(messages: &[Json<'a>], opening: u64) -> Recording<'a> {
    let mut recording = Recording::by("opencode", Format::OpenCode);
    let id_of = |entry: &Entry| entry.json().fields().object("info").string("id").into_owned();
    for message in messages {
        let info = message.fields().object("info");
        let entry = Entry::new(message.raw()).of(reply(&info, info.get("modelID"), opening));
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
        recording.set_aside([entry.reply.clone()]);
        recording
            .histories
            .push(asking.into_iter().take(1).chain([entry]).chain(tail).map(Entry::carried).collect());
    }
    recording
}
