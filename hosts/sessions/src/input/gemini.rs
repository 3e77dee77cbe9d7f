//! Gemini CLI logs a message again each time that it changes. Older versions keep one JSON document.

use std::collections::{HashMap, HashSet};

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;
use jev_engine::provider::usage::Usage;

use super::log::Log;
use super::recording::{Entry, Recording, Reply, count, key, list, object};

const FOLDER_LEAD: &str = "**Workspace Directories:**\n  - ";

#[derive(Default)]
pub struct Chat {
    session: Option<String>,
    /// The latest text of each message, and whether it is still sent.
    messages: Vec<(String, bool)>,
    positions: HashMap<String, usize>,
}

impl Log for Chat {
    fn row(&mut self, row: &Fields, text: &str) -> Option<Recording<'static>> {
        self.session = self.session.take().or(row.get("sessionId").string().map(String::from));
        let position = |id: Json| self.positions.get(&*id.string()?).copied();
        let rewound = position(row.get("$rewindTo")).map_or(0..0, |start| start..self.messages.len());
        let removed = row.object("$patch").get("removeIds").elements().into_iter().filter_map(position);
        for at in Vec::from_iter(rewound.chain(removed)) {
            self.messages[at].1 = false;
        }
        if let Some(all) = row.find("messages").or(row.object("$set").find("messages")) {
            self.messages.iter_mut().for_each(|message| message.1 = false);
            all.elements().into_iter().for_each(|message| self.put(message));
        } else if row.has("id") {
            self.put(Json::trusted(text));
        }
        None
    }

    fn finish(&mut self) -> Option<Recording<'static>> {
        let mut recording = Recording::by("gemini", Format::Gemini);
        recording.session = self.session.take();
        let (mut results, mut answered) = (Vec::new(), HashSet::new());
        for (text, is_sent) in &self.messages {
            let message = Json::trusted(text).fields();
            match &*message.string("type") {
                _ if !is_sent => recording.set_aside([reply(&message)]),
                "user" => {
                    // Newer versions log the results again, as the user's.
                    let is_new = |part: &String| result_id(part).is_none_or(|id| !answered.contains(&id));
                    let parts = Vec::from_iter(parts(message.get("content")).into_iter().filter(is_new));
                    let words = parts
                        .first()
                        .map(|part| Json::trusted(part).fields().string("text"))
                        .unwrap_or_default();
                    if let Some(folder) =
                        words.split_once(FOLDER_LEAD).and_then(|(_, rest)| rest.lines().next())
                    {
                        recording.note_folder(Json::trusted(&jev_engine::base::json::quote(folder)));
                    }
                    recording.current().extend(content("\"user\"", &parts));
                }
                "gemini" => {
                    recording.note_model(message.get("model"));
                    let mut parts = parts(message.get("content"));
                    let has_calls = parts.iter().any(|part| Json::trusted(part).fields().has("functionCall"));
                    for call in message.get("toolCalls").elements().into_iter().map(Json::fields) {
                        let members = ["id", "name", "args"].map(|member| (member, call.get(member).raw()));
                        parts.extend((!has_calls).then(|| object(&[("functionCall", &object(&members))])));
                        results.extend(self::parts(call.get("result")));
                    }
                    answered = results.iter().filter_map(|part| result_id(part)).collect();
                    match content("\"model\"", &parts) {
                        Some(entry) => recording.current().push(entry.of(reply(&message))),
                        None => recording.set_aside([reply(&message)]),
                    }
                    recording.current().extend(content("\"user\"", &std::mem::take(&mut results)));
                }
                "info" | "error" | "warning" => {}
                kind => recording.note_unknown(kind),
            }
        }
        Some(recording)
    }
}

impl Chat {
    fn put(&mut self, message: Json) {
        let at = *self.positions.entry(message.fields().string("id").into()).or_insert(self.messages.len());
        self.messages.resize(self.messages.len().max(at + 1), Default::default());
        self.messages[at] = (message.raw().into(), true);
    }
}

/// `content` is a string, a part, or a list of either.
fn parts(content: Json) -> Vec<String> {
    let part =
        |part: Json| if part.is_string() { object(&[("text", part.raw())]) } else { part.raw().into() };
    let given = if content.is_array() { content.elements() } else { vec![content] };
    given.into_iter().filter(|part| part.is_truthy()).map(part).collect()
}

fn result_id(part: &str) -> Option<String> {
    Json::trusted(part).fields().object("functionResponse").get("id").string().map(String::from)
}

fn content(role: &str, parts: &[String]) -> Option<Entry<'static>> {
    (!parts.is_empty()).then(|| Entry::new(object(&[("role", role), ("parts", &list(parts))])))
}

fn reply(message: &Fields) -> Reply {
    let tokens = message.object("tokens");
    let usage = Usage {
        input: count(tokens.get("input")) + count(tokens.get("tool")),
        cache_read: count(tokens.get("cached")),
        output: count(tokens.get("output")) + count(tokens.get("thoughts")),
        ..Usage::default()
    };
    let time = message.get("timestamp");
    let id = Some(key((message.get("id").raw(), time.raw())));
    Reply { id, ..Reply::new(time, message.get("model"), Some(usage).filter(|usage| usage.input > 0)) }
}
