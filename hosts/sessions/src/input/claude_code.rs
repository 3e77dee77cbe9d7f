//! A Claude Code transcript has a row for each content block. They are joined into the messages that
//! the API saw.

use std::collections::{HashMap, HashSet};

use jev_engine::base::json::{Fields, Json, quote};
use jev_engine::outline::format::Format;
use jev_engine::provider::usage::Usage;

use super::log::Log;
use super::recording::{Entry, Recording, Reply, count, key, list, object, usage_of};

/// Rows of which the model sees nothing.
const BOOKKEEPING: [&str; 27] = [
    "agent-color",
    "agent-name",
    "agent-setting",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "frame-link",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tag",
    "tools-used",
    "worktree-state",
];
/// Attachments that only the user sees.
const UNSENT: [&str; 3] = ["hook_system_message", "hook_cancelled", "hook_non_blocking_error"];
/// The members of an attachment that Claude Code words a reminder from.
const SENT_MEMBERS: [&str; 7] =
    ["prompt", "content", "snippet", "text", "addedLines", "addedBlocks", "files"];

struct Draft {
    is_assistant: bool,
    /// Each is a string, or a list of blocks.
    contents: Vec<String>,
    /// They follow the results, which the API wants first.
    reminders: Vec<String>,
    reply: Reply,
}

pub struct Transcript {
    recording: Recording<'static>,
    /// A subagent's own file is all side chain, which its first message shows.
    is_subagent: Option<bool>,
    seen: HashSet<u64>,
    drafts: Vec<Draft>,
    /// Positions in `drafts`: by a reply's id, and by a prompt's parent.
    replies: HashMap<u64, usize>,
    prompts: HashMap<u64, usize>,
    /// Older versions log their subagents' replies here too.
    side_replies: HashMap<u64, Reply>,
}

impl Default for Transcript {
    fn default() -> Self {
        Transcript {
            recording: Recording::by("claude-code", Format::Anthropic),
            is_subagent: None,
            seen: HashSet::new(),
            drafts: Vec::new(),
            replies: HashMap::new(),
            prompts: HashMap::new(),
            side_replies: HashMap::new(),
        }
    }
}

impl Log for Transcript {
    fn row(&mut self, row: &Fields, _: &str) -> Option<Recording<'static>> {
        if row.get("uuid").is_truthy() && !self.seen.insert(key(row.get("uuid").raw())) {
            return None;
        }
        let (kind, is_side) = (row.string("type"), row.get("isSidechain").is_true());
        let is_turn = matches!(&*kind, "user" | "assistant");
        if is_turn {
            self.is_subagent.get_or_insert(is_side);
        }
        if is_turn && !is_side && self.is_subagent == Some(true) {
            // What came first was a side chain after all.
            self.is_subagent = Some(false);
            self.undo_from(0);
        }
        let is_own = !is_side || self.is_subagent != Some(false);
        match &*kind {
            "assistant" if !is_own => {
                let reply = reply(row, &row.object("message"));
                self.side_replies.insert(reply.id.unwrap_or(self.side_replies.len() as u64), reply);
            }
            "user" | "attachment" | "system" if !is_own => {}
            "user" | "assistant" => self.turn(row, kind == "assistant"),
            "attachment" => self.attach(row),
            "system" if row.string("subtype") == "compact_boundary" => return self.finish(),
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => self.recording.note_unknown(kind),
        }
        None
    }

    fn finish(&mut self) -> Option<Recording<'static>> {
        *self.recording.current() = self.drafts.drain(..).map(Draft::into_entry).collect();
        let mut side_replies = Vec::from_iter(self.side_replies.drain().map(|(_, reply)| reply));
        side_replies.sort_by_key(|reply| (reply.at, reply.id));
        self.recording.set_aside(side_replies);
        self.recording.is_subagent = self.is_subagent == Some(true);
        self.replies.clear();
        self.prompts.clear();
        Some(self.recording.restart(Vec::new()))
    }
}

impl Transcript {
    fn turn(&mut self, row: &Fields, is_assistant: bool) {
        let message = row.object("message");
        if !message.has("content") || message.string("model") == "<synthetic>" {
            return;
        }
        let recording = &mut self.recording;
        recording.session = row.get("sessionId").string().map(String::from).or(recording.session.take());
        recording.note_model(message.get("model"));
        recording.note_folder(row.get("cwd"));

        // A rewind leaves its branch in the file, and the next prompt takes the same parent.
        if !is_assistant && row.get("parentUuid").is_truthy() && is_prompt(row, message.get("content")) {
            let start = *self.prompts.entry(key(row.get("parentUuid").raw())).or_insert(self.drafts.len());
            self.undo_from(start);
        }
        let reply = if is_assistant { reply(row, &message) } else { Reply::default() };
        let at = match reply.id {
            Some(id) => *self.replies.entry(id).or_insert(self.drafts.len()),
            None => self.continued(is_assistant),
        };
        let draft = self.draft(at, is_assistant);
        draft.contents.push(message.get("content").raw().into());
        // The first row has the time, and the last has the whole output.
        draft.reply =
            Reply { at: draft.reply.at.or(reply.at), usage: reply.usage.or(draft.reply.usage), ..reply };
    }

    /// Newer versions log the reminder as it was sent.
    fn attach(&mut self, row: &Fields) {
        let attachment = row.object("attachment");
        let text_of = |members: Vec<Json>| {
            Vec::from_iter(members.into_iter().flat_map(Json::strings).filter_map(Json::string)).join("\n")
        };
        let text = match text_of(
            row.get("rendered").elements().iter().map(|part| part.fields().get("content")).collect(),
        ) {
            rendered if !rendered.is_empty() => rendered,
            _ if UNSENT.contains(&&*attachment.string("type")) => return,
            _ => match text_of(SENT_MEMBERS.map(|member| attachment.get(member)).into()) {
                text if text.trim().is_empty() => return,
                text => format!("<system-reminder>\n{text}\n</system-reminder>"),
            },
        };
        self.draft(self.continued(false), false).reminders.push(quote(&text));
    }

    /// The last draft if it is this speaker's, and else a new one.
    fn continued(&self, is_assistant: bool) -> usize {
        self.drafts.len()
            - usize::from(self.drafts.last().is_some_and(|last| last.is_assistant == is_assistant))
    }

    fn draft(&mut self, at: usize, is_assistant: bool) -> &mut Draft {
        if at == self.drafts.len() {
            self.drafts.push(Draft {
                is_assistant,
                contents: Vec::new(),
                reminders: Vec::new(),
                reply: Reply::default(),
            });
        }
        &mut self.drafts[at]
    }

    fn undo_from(&mut self, start: usize) {
        if start < self.drafts.len() {
            self.recording.set_aside(self.drafts.drain(start..).map(|draft| draft.reply));
            self.replies.retain(|_, at| *at < start);
            self.prompts.retain(|_, at| *at <= start);
        }
    }
}

fn reply(row: &Fields, message: &Fields) -> Reply {
    let counts = message.object("usage");
    let (read, written) = (counts.get("cache_read_input_tokens"), counts.get("cache_creation_input_tokens"));
    let cache_write_1h = count(counts.object("cache_creation").get("ephemeral_1h_input_tokens"));
    let usage = usage_of(counts.get("input_tokens"), read, written, count(counts.get("output_tokens")));
    // Exports that hide ids write the same word for every one.
    let id = [message.get("id"), row.get("requestId")]
        .into_iter()
        .find(|id| id.is_truthy() && !id.raw().contains("REDACTED"));
    Reply {
        id: id.map(|id| key(id.raw())),
        is_fast: counts.string("speed") == "fast",
        ..Reply::new(
            row.get("timestamp"),
            message.get("model"),
            usage.map(|usage| Usage { cache_write_1h, ..usage }),
        )
    }
}

fn is_prompt(row: &Fields, content: Json) -> bool {
    let is_result = |block: &Json| block.fields().string("type") == "tool_result";
    !row.get("isMeta").is_true() && !row.has("toolUseResult") && !content.elements().iter().any(is_result)
}

impl Draft {
    fn into_entry(mut self) -> Entry<'static> {
        self.contents.append(&mut self.reminders);
        let blocks =
            |content: &String| match content.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(blocks) => Some(blocks.trim().to_owned()).filter(|blocks| !blocks.is_empty()),
                None => content.starts_with('"').then(|| object(&[("type", "\"text\""), ("text", content)])),
            };
        let content = match self.contents.len() {
            1 => self.contents.remove(0),
            _ => list(&Vec::from_iter(self.contents.iter().filter_map(blocks))),
        };
        let role = if self.is_assistant { "\"assistant\"" } else { "\"user\"" };
        Entry::new(object(&[("role", role), ("content", &content)])).of(self.reply)
    }
}
