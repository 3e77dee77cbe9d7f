//! A Claude Code transcript has a row for each content block. They are joined into the messages that
//! the API saw.

use std::collections::{HashMap, HashSet};

use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::Format;

use super::{Entry, Recording, Usage};

struct Draft<'a> {
    is_assistant: bool,
    contents: Vec<Json<'a>>,
    time: Json<'a>,
    usage: Option<Usage>,
}

pub fn read<'a>(rows: &[Fields<'a>]) -> Recording<'a> {
    let mut recording = Recording::in_format(Format::Anthropic);
    let is_turn = |row: &Fields| matches!(&*row.string("type"), "user" | "assistant");
    // A subagent's own file is all side chain.
    let is_subagent = rows.iter().filter(|row| is_turn(row)).all(|row| row.get("isSidechain").is_true());
    let (mut seen, mut replies, mut prompts) = (HashSet::new(), HashMap::new(), HashMap::new());
    let mut histories: Vec<Vec<Draft>> = Vec::new();
    let mut drafts: Vec<Draft> = Vec::new();

    for row in rows.iter().filter(|row| is_subagent || !row.get("isSidechain").is_true()) {
        if row.get("uuid").is_truthy() && !seen.insert(row.get("uuid").raw()) {
            continue;
        }
        if row.string("subtype") == "compact_boundary" {
            histories.push(std::mem::take(&mut drafts));
            replies.clear();
            prompts.clear();
        }
        let message = row.object("message");
        if !is_turn(row) || !message.has("content") || message.string("model") == "<synthetic>" {
            continue;
        }
        recording.session = row.get("sessionId").string().map(String::from).or(recording.session);
        recording.note_model(message.get("model"));

        let is_assistant = row.string("type") == "assistant";
        // A rewind leaves its branch in the file, and the next prompt takes the same parent.
        if !is_assistant && row.get("parentUuid").is_truthy() && is_prompt(row) {
            let start = *prompts.entry(row.get("parentUuid").raw()).or_insert(drafts.len());
            if start < drafts.len() {
                drafts.truncate(start);
                replies.retain(|_, at| *at < start);
                prompts.retain(|_, at| *at <= start);
            }
        }
        // Exports that hide ids write the same word for every one.
        let reply = [message.get("id"), row.get("requestId")]
            .into_iter()
            .find(|id| is_assistant && id.is_truthy() && !id.raw().contains("REDACTED"));
        let continued = drafts.len().checked_sub(1).filter(|&last| drafts[last].is_assistant == is_assistant);
        let at = match reply {
            Some(id) => *replies.entry(id.raw()).or_insert(drafts.len()),
            None => continued.unwrap_or(drafts.len()),
        };
        if at == drafts.len() {
            drafts.push(Draft {
                is_assistant,
                contents: Vec::new(),
                time: row.get("timestamp"),
                usage: None,
            });
        }
        let usage = message.object("usage");
        drafts[at].usage = Usage::of(
            usage.get("input_tokens"),
            usage.get("cache_read_input_tokens"),
            usage.get("cache_creation_input_tokens"),
        );
        drafts[at].contents.push(message.get("content"));
    }
    histories.push(drafts);
    recording.histories =
        histories.into_iter().map(|drafts| drafts.iter().map(Draft::entry).collect()).collect();
    recording
}

fn is_prompt(row: &Fields) -> bool {
    let blocks = row.object("message").get("content").elements();
    !row.get("isMeta").is_true() && blocks.iter().all(|block| block.fields().string("type") != "tool_result")
}

impl Draft<'_> {
    fn entry<'a>(&self) -> Entry<'a> {
        let blocks = |content: &Json| match content.is_string() {
            true => vec![format!("{{\"type\":\"text\",\"text\":{}}}", content.raw())],
            false => content.elements().iter().map(|block| block.raw().into()).collect(),
        };
        let content = match self.contents[..] {
            [only] => only.raw().into(),
            _ => format!("[{}]", self.contents.iter().flat_map(blocks).collect::<Vec<_>>().join(",")),
        };
        Entry::new(format!(
            "{{\"role\":\"{}\",\"content\":{content}}}",
            if self.is_assistant { "assistant" } else { "user" }
        ))
        .made(self.time, self.usage)
    }
}
