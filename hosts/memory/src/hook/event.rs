//! Reads what a harness hands its hook.

use jev_engine::base::json::{Json, quote};
use jev_engine::base::secrets::{MASK, is_credential_name, mask};
use jev_engine::contract::ToolKind;
use jev_engine::outline::tool_kind::classify;

use super::authorship;
use crate::store::sources::PROMPT_ORIGIN;
use crate::{Error, Result};

/// Their results only repeat the agent's own plan.
const BOOKKEEPING: [&str; 6] = ["todowrite", "todoread", "todo", "update_plan", "taskupdate", "toolsearch"];
/// Fields that hold the text itself, and need no label.
const BODY_KEYS: [&str; 8] = ["content", "text", "stdout", "stderr", "output", "result", "value", "file"];
/// Arguments that say what a call was about.
const SUBJECT_KEYS: [&str; 10] =
    ["command", "cmd", "pattern", "query", "url", "file_path", "filePath", "path", "description", "goal"];

/// Who sent the event, which decides how evidence is returned and which settings apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Codex uses it too.
    ClaudeCode,
    Hermes,
    /// jev-wasm's own plugins.
    Plugin,
}

/// Text to capture, decoded.
pub struct Text {
    pub origin: String,
    pub content: String,
    pub call: Option<Call>,
}

pub struct Call {
    pub tool: String,
    /// As JSON.
    pub arguments: String,
}

/// What an event can return evidence for.
pub enum Occasion {
    /// A resumed or forked session may have been given some under another id.
    Start {
        has_past: bool,
    },
    Prompt(String),
}

pub struct Event {
    pub name: String,
    pub dialect: Dialect,
    pub session: String,
    pub cwd: Option<String>,
    pub transcript: Option<String>,
    pub text: Option<Text>,
    pub occasion: Option<Occasion>,
    /// The session has lost its context.
    pub is_compaction: bool,
    /// It carries the parent's session id, but the parent never sees the text.
    pub is_in_subagent: bool,
}

impl Event {
    /// None for an event that means nothing to memory. `name` outranks the payload's own.
    pub fn parse(payload: &str, name: Option<&str>, skip_tools: &[String]) -> Result<Option<Event>> {
        let json = Json::parse(payload).map_err(|error| Error::Input(error.explain(payload).to_string()))?;
        if !json.is_object() {
            return Err(Error::Input("the event must be a JSON object".into()));
        }
        let fields = json.fields();
        let extra = fields.object("extra");
        let value = |keys: &[&str]| {
            let values = keys.iter().flat_map(|key| [fields.get(key), extra.get(key)]);
            values.into_iter().find(|value| value.is_truthy())
        };
        let string = |keys: &[&str]| value(keys).map(decode).filter(|text| !text.trim().is_empty());
        let name = name.map(String::from).or_else(|| string(&["hook_event_name"]));
        let name = name.ok_or_else(|| Error::Input("the event has no name; give --event".into()))?;
        // Without an id, unrelated sessions would be taken for one.
        let Some(session) = string(&["session_id", "parent_session_id", "task_id"]) else { return Ok(None) };

        let dialect = match &*name {
            "prompt" | "tool" | "reply" | "evidence" => Dialect::Plugin,
            name if name.starts_with(char::is_lowercase) => Dialect::Hermes,
            _ => Dialect::ClaudeCode,
        };
        let prompt = string(&["prompt", "user_message"]);
        let is_compaction = matches!(&*name, "PreCompact" | "PostCompact")
            || string(&["source"]).is_some_and(|source| source == "compact")
            || prompt.as_ref().is_some_and(|prompt| prompt.split_whitespace().next() == Some("/compact"));
        let is_in_subagent = value(&["agent_id"]).is_some() && name != "SubagentStop";
        let is_machine_made =
            is_in_subagent || value(&["source", "platform"]).is_some_and(authorship::is_machine);
        let prompt =
            prompt.as_deref().filter(|_| !is_machine_made).and_then(authorship::typed).map(String::from);
        let said = |origin: &str, content: Option<String>| {
            Some(Text { origin: origin.into(), content: content?, call: None })
        };
        let reply = || string(&["last_assistant_message", "assistant_response", "child_summary", "response"]);
        let (text, occasion) = match &*name {
            _ if is_compaction => (None, None),
            "SessionStart" => (
                None,
                Some(Occasion::Start {
                    has_past: string(&["source"])
                        .is_some_and(|source| source == "resume" || source == "fork"),
                }),
            ),
            "UserPromptSubmit" | "pre_llm_call" => {
                (said(PROMPT_ORIGIN, prompt.clone()), prompt.map(Occasion::Prompt))
            }
            "prompt" => (said(PROMPT_ORIGIN, prompt), None),
            "evidence" => (None, prompt.map(Occasion::Prompt)),
            "Stop" | "post_llm_call" | "reply" => (said("assistant reply", reply()), None),
            "SubagentStop" | "subagent_stop" => (said("subagent report", reply()), None),
            "PostToolUse" | "PostToolUseFailure" | "post_tool_call" | "tool" => {
                let tool = string(&["tool_name"]).unwrap_or_else(|| "tool".into());
                let arguments = value(&["tool_input", "args"]).unwrap_or(Json::trusted("{}"));
                let content = match value(&["tool_response", "result", "output", "error"]) {
                    Some(_) if is_skipped(&tool, arguments, skip_tools) => None,
                    Some(result) if !fields.has("tool_response") => Some(unwrap(decode(result))),
                    result => result.map(decode),
                };
                (content.and_then(|content| tool_text(tool, arguments, content)), None)
            }
            _ => return Ok(None),
        };
        let (cwd, transcript) =
            (string(&["cwd"]), string(&["transcript_path"]).filter(|path| mask(path) == *path));
        Ok(Some(Event {
            name,
            dialect,
            session: mask(&session),
            cwd,
            transcript,
            text,
            occasion,
            is_compaction,
            is_in_subagent,
        }))
    }
}

/// What an edit returns is on disk, and what our own tools return is in memory already.
fn is_skipped(tool: &str, arguments: Json, skip_tools: &[String]) -> bool {
    let mut skipped = BOOKKEEPING.into_iter().chain(skip_tools.iter().map(String::as_str));
    tool.contains("jev_")
        || skipped.any(|name| name.eq_ignore_ascii_case(tool))
        || classify(tool, arguments, "").kind == ToolKind::Write
}

fn tool_text(tool: String, arguments: Json, content: String) -> Option<Text> {
    let fields = arguments.fields();
    let subject = SUBJECT_KEYS.iter().map(|key| fields.get(key)).filter(|value| value.is_truthy()).take(2);
    let words: Vec<_> = subject.flat_map(Json::strings).filter_map(Json::string).collect();
    let origin = if words.is_empty() { tool.clone() } else { format!("{tool}: {}", words.join(" ")) };
    let content = if prints_credential(&origin, &content) { MASK.into() } else { content };
    let call = Some(Call { tool, arguments: arguments.raw().into() });
    (!content.trim().is_empty()).then_some(Text { origin, content, call })
}

/// After `echo $DB_PASSWORD` or `gh auth token`, only the command says what the one word of output is.
fn prints_credential(origin: &str, content: &str) -> bool {
    let (value, name) =
        (content.trim(), origin.trim_end_matches(['"', '}']).rsplit([' ', '$', '{', '/']).next());
    let is_named = name.is_some_and(|name| is_credential_name(name) && origin.contains(": "));
    is_named && !value.contains(char::is_whitespace) && mask(&format!("PASSWORD={value}")).ends_with(MASK)
}

/// Hermes' results are JSON in a string, at times with a warning after it.
fn unwrap(result: String) -> String {
    match Json::parse_at(&result, 0, 0) {
        Ok((object, end)) if object.is_object() => decode(object) + &result[end..],
        _ => result,
    }
}

/// A string as it is, and anything else as lines of decoded text.
fn decode(value: Json) -> String {
    let mut lines = Vec::new();
    flatten(None, value, &mut lines);
    lines.join("\n")
}

fn flatten(key: Option<&str>, value: Json, lines: &mut Vec<String>) {
    let label = key.filter(|key| !BODY_KEYS.contains(key)).map_or(String::new(), |key| format!("{key}: "));
    let credential = key.filter(|key| is_credential_name(key));
    let text = value.string().unwrap_or(value.raw().into());
    if value.is_null() || value.is_false() || text.is_empty() {
    } else if value.is_array() {
        value.elements().into_iter().for_each(|element| flatten(key, element, lines));
    } else if value.is_object() {
        let fields = value.fields();
        let is_media =
            matches!(&*fields.string("type"), "image" | "input_image" | "audio" | "pdf" | "base64")
                || fields.get("isImage").is_true();
        for (key, value) in fields.0.into_iter().filter(|_| !is_media) {
            let key = key.string().unwrap_or_default();
            if key != "type" || value.raw() != "\"text\"" {
                flatten(credential.filter(|_| !is_credential_name(&key)).or(Some(&key)), value, lines);
            }
        }
    } else if credential.is_some() {
        // In quotes, a credential is masked to its end, whatever it holds.
        lines.push(label + &quote(&text));
    } else {
        lines.push(label + &text);
    }
}
