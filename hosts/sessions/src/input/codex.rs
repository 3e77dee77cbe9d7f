//! A Codex rollout logs Responses items among other events.

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;
use jev_engine::provider::usage::Usage;

use super::log::Log;
use super::recording::{Entry, Recording, Reply, count, key, object};

/// Rows of which the model sees nothing.
const BOOKKEEPING: [&str; 3] = ["inter_agent_communication_metadata", "token_usage_record", "world_state"];
/// How the messages begin that Codex writes in the user's name.
const NOT_THE_USERS: [&str; 2] = ["<", "# AGENTS.md"];

pub struct Rollout {
    recording: Recording<'static>,
    is_fast: bool,
    /// Where each of the user's turns starts in the history.
    turns: Vec<usize>,
    /// Hashes of the latest prompt, and of the running total of tokens, which many events repeat.
    prompt: u64,
    total: Option<u64>,
    /// The first item of a reply whose usage is still to come.
    unbilled: Option<usize>,
    /// Rows that have got an id.
    numbered: u64,
}

impl Default for Rollout {
    fn default() -> Self {
        let recording = Recording::by("codex", Format::Responses);
        Rollout {
            recording,
            is_fast: false,
            turns: Vec::new(),
            prompt: 0,
            total: None,
            unbilled: None,
            numbered: 0,
        }
    }
}

impl Log for Rollout {
    fn row(&mut self, row: &Fields, _: &str) -> Option<Recording<'static>> {
        let (payload, time) = (row.object("payload"), row.get("timestamp"));
        let recording = &mut self.recording;
        match &*row.string("type") {
            "session_meta" => {
                let id = payload.string("id");
                recording.is_fork |= payload.get("forked_from_id").is_truthy()
                    || *recording.session.get_or_insert_with(|| id.to_string()) != id;
                recording.session.get_or_insert_with(|| id.into());
                recording.note_folder(payload.get("cwd"));
            }
            "turn_context" => self.settings(&payload),
            "response_item" if row.get("payload").is_object() => {
                self.item(row.get("payload"), &payload, time)
            }
            "event_msg" => match &*payload.string("type") {
                "token_count" => self.bill(&payload.object("info"), time),
                "thread_settings_applied" => self.settings(&payload.object("thread_settings")),
                "thread_rolled_back" => self.roll_back(count(payload.get("num_turns")) as usize),
                _ => {}
            },
            "compacted" => return Some(self.compact(&payload)),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => recording.note_unknown(kind),
        }
        None
    }

    fn finish(&mut self) -> Option<Recording<'static>> {
        Some(self.recording.restart(Vec::new()))
    }
}

impl Rollout {
    fn settings(&mut self, settings: &Fields) {
        self.recording.note_model(settings.get("model"));
        self.recording.note_folder(settings.get("cwd"));
        if let Some(tier) = settings.find("service_tier") {
            self.is_fast = tier.string().is_some_and(|tier| tier == "priority" || tier == "fast");
        }
    }

    fn reply(&mut self, time: Json, likeness: u64) -> Reply {
        self.numbered += 1;
        Reply {
            model: self.recording.model.clone(),
            is_fast: self.is_fast,
            id: self
                .recording
                .session
                .as_ref()
                .map(|session| key((session, time.raw(), self.numbered, likeness))),
            likeness: Some(likeness),
            ..Reply::new(time, Json::default(), None)
        }
    }

    fn item(&mut self, item: Json, fields: &Fields, time: Json) {
        let (kind, role, at) = (fields.string("type"), fields.string("role"), self.recording.current().len());
        let mut entry = Entry::new(item.raw().to_owned());
        if role == "assistant" || kind == "reasoning" || kind.ends_with("_call") {
            let said = ["call_id", "content", "encrypted_content"].map(|member| fields.get(member).raw());
            entry.reply = self.reply(time, key((self.prompt, said)));
            self.unbilled.get_or_insert(at);
        } else if is_prompt(fields) {
            (self.prompt, self.unbilled) = (key(fields.get("content").raw()), None);
            self.turns.push(at);
        }
        self.recording.current().push(entry);
    }

    fn bill(&mut self, info: &Fields, time: Json) {
        let counts = info.object("last_token_usage");
        let usage = Usage {
            input: count(counts.get("input_tokens")),
            cache_read: count(counts.get("cached_input_tokens")),
            cache_write: count(counts.get("cache_write_input_tokens")),
            cache_write_1h: 0,
            output: count(counts.get("output_tokens")),
        };
        let total = key((info.get("total_token_usage").raw(), usage.input, usage.output));
        let is_repeat =
            self.total == Some(total) && (info.has("total_token_usage") || self.unbilled.is_none());
        if usage.input == 0 || is_repeat {
            return;
        }
        self.total = Some(total);
        match self.unbilled.take() {
            Some(at) => self.recording.current()[at].reply.usage = Some(usage),
            None => {
                let reply = self.reply(time, total);
                self.recording.set_aside([Reply { usage: Some(usage), ..reply }]);
            }
        }
    }

    fn roll_back(&mut self, turns: usize) {
        if let Some(&start) = self.turns.split_off(self.turns.len().saturating_sub(turns)).first() {
            let undone = self.recording.current().split_off(start);
            self.recording.set_aside(undone.into_iter().map(|entry| entry.reply));
            self.unbilled = None;
        }
    }

    fn compact(&mut self, payload: &Fields) -> Recording<'static> {
        let items = payload.get("replacement_history").elements();
        self.turns = (0..items.len()).filter(|&at| is_prompt(&items[at].fields())).collect();
        self.unbilled = None;
        let mut kept = Vec::from_iter(items.iter().map(|item| Entry::new(item.raw().to_owned()).carried()));
        if kept.is_empty() {
            let summary = payload.get("message").raw();
            kept.push(Entry::new(object(&[
                ("type", "\"message\""),
                ("role", "\"user\""),
                ("content", summary),
            ])));
        }
        self.recording.restart(kept)
    }
}

fn is_prompt(item: &Fields) -> bool {
    let is_the_users = |block: &Json| {
        let text = block.fields().get("text").string().or(block.string()).unwrap_or_default();
        let is_wrapped = text.trim_end().ends_with('>');
        !(is_wrapped && NOT_THE_USERS.iter().any(|start| text.trim_start().starts_with(start)))
    };
    let content = item.get("content");
    item.string("role") == "user"
        && (content.is_string() && is_the_users(&content) || content.elements().iter().any(is_the_users))
}
