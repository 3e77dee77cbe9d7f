//! Reads a request as its model would, with none of the engine's code.

use serde_json::Value;

use super::Format;

/// A call and its result.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exchange {
    id: Value,
    pub tool: String,
    /// The arguments' strings, joined by newlines.
    pub input: String,
    /// Of a result that is wrapped in JSON, likewise.
    pub output: Option<String>,
}

enum Event<'a> {
    /// Id, tool and arguments.
    Call(&'a Value, &'a Value, &'a Value),
    /// Id and content.
    Result(&'a Value, &'a Value),
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn events(format: Format, message: &Value) -> Vec<Event<'_>> {
    let (stop, error) = (&message["stopReason"], &message["info"]["error"]);
    if stop == "error" || stop == "aborted" || error.is_object() && error["name"] != "MessageAbortedError" {
        return Vec::new();
    }
    let inner = ["content", "parts", "tool_calls"].into_iter().flat_map(|key| list(&message[key]));
    let mut events = Vec::new();
    for node in inner.chain([message]) {
        let kind = node["type"].as_str().or(node["role"].as_str()).unwrap_or_default();
        let (id, name) = (&node["id"], &node["name"]);
        let (call, answer) = (&node["functionCall"], &node["functionResponse"]);
        events.extend(match (format, kind) {
            (Format::Pi, "toolCall") => vec![Event::Call(id, name, &node["arguments"])],
            (Format::Pi, "toolResult") => vec![Event::Result(&node["toolCallId"], &node["content"])],
            (Format::OpenCode, "tool") => {
                let state = &node["state"];
                let key = if state["status"] == "error" { "error" } else { "output" };
                let output = if state["time"]["compacted"].is_null() { &state[key] } else { &Value::Null };
                vec![Event::Call(id, &node["tool"], &state["input"]), Event::Result(id, output)]
            }
            (Format::OpenCodeV2, "tool-call") | (Format::Anthropic, "tool_use") => {
                vec![Event::Call(id, name, &node["input"])]
            }
            (Format::OpenCodeV2, "tool-result") => vec![Event::Result(id, &node["result"]["value"])],
            (Format::OpenAi, "function") => {
                vec![Event::Call(id, &node["function"]["name"], &node["function"]["arguments"])]
            }
            (Format::OpenAi, "tool") => vec![Event::Result(&node["tool_call_id"], &node["content"])],
            (Format::Anthropic, "tool_result") => vec![Event::Result(&node["tool_use_id"], &node["content"])],
            (Format::Responses, "function_call") => {
                vec![Event::Call(&node["call_id"], name, &node["arguments"])]
            }
            (Format::Responses, "custom_tool_call") => {
                vec![Event::Call(&node["call_id"], name, &node["input"])]
            }
            (Format::Responses, "function_call_output" | "custom_tool_call_output") => {
                vec![Event::Result(&node["call_id"], &node["output"])]
            }
            (Format::Gemini, _) if call.is_object() => {
                vec![Event::Call(&call["id"], &call["name"], &call["args"])]
            }
            (Format::Gemini, _) if answer.is_object() => {
                let response = &answer["response"];
                vec![Event::Result(&answer["id"], response.get("output").unwrap_or(&response["error"]))]
            }
            _ => Vec::new(),
        });
    }
    events
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(values) => values.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

fn object(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(Value::is_object)
}

/// The texts of a script's string literals, with their commonest escapes decoded.
fn literals(script: &str) -> Vec<String> {
    let (mut characters, mut all) = (script.chars(), Vec::new());
    while let Some(quote) = characters.find(|character| "\"'`".contains(*character)) {
        let mut text = String::new();
        while let Some(character) = characters.next().filter(|&character| character != quote) {
            text.push(match (character == '\\').then(|| characters.next()).flatten() {
                Some('n') => '\n',
                Some('t') => '\t',
                escaped => escaped.unwrap_or(character),
            });
        }
        all.push(text);
    }
    all
}

/// What a Codex script printed, with each command's output out of its JSON.
fn script_text(text: &str) -> String {
    let wraps = |json: &Value| json["output"].is_string() && json["wall_time_seconds"].is_number();
    let unwrapped =
        |line: &str| object(line).filter(wraps).map_or(line.into(), |json| strings(&json).join("\n"));
    text.split('\n').map(unwrapped).collect::<Vec<String>>().join("\n")
}

fn result_text(content: &Value) -> String {
    let blocks: Vec<&str> = list(content).iter().filter_map(|block| block["text"].as_str()).collect();
    let text = content.as_str().map_or_else(|| blocks.join("\n"), String::from);
    let (first, appended) = text.find("\n\n").map_or((&*text, None), |at| (&text[..at], Some(&text[at..])));
    let is_envelope = |json: &Value| {
        let is_spaced = first.split_once("\":").is_some_and(|(_, rest)| rest.starts_with(' '));
        is_spaced || json["content"].is_string() || json["output"].is_string()
    };
    match object(first).filter(|json| !first.contains('\n') && blocks.len() <= 1 && is_envelope(json)) {
        Some(envelope) => strings(&envelope).into_iter().chain(appended).collect::<Vec<_>>().join("\n"),
        None if text.starts_with("Script ") => script_text(&text),
        None => text,
    }
}

/// In the order of the calls.
pub fn exchanges(format: Format, messages: &[Value]) -> Vec<Exchange> {
    let mut all: Vec<Exchange> = Vec::new();
    for event in messages.iter().flat_map(|message| events(format, message)) {
        match event {
            Event::Call(id, tool, arguments) => {
                let decoded = arguments.as_str().and_then(object);
                let input = match arguments.as_str().filter(|_| tool == "exec" && decoded.is_none()) {
                    Some(script) => literals(script).join("\n"),
                    None => strings(decoded.as_ref().unwrap_or(arguments)).join("\n"),
                };
                all.push(Exchange {
                    id: id.clone(),
                    tool: tool.as_str().unwrap().into(),
                    input,
                    output: None,
                });
            }
            Event::Result(id, content) => {
                if let Some(call) = all.iter_mut().find(|call| call.id == *id && call.output.is_none()) {
                    call.output = Some(result_text(content));
                }
            }
        }
    }
    all
}

/// The text of each call's result. Every call must have one.
pub fn outputs(format: Format, messages: &[Value]) -> Vec<String> {
    exchanges(format, messages).into_iter().map(|call| call.output.expect("a call lost its result")).collect()
}

/// Fails unless the two differ in nothing but the strings of tool results, key order included.
#[track_caller]
pub fn assert_only_results_differ(format: Format, original: &[Value], sent: &[Value]) {
    assert_eq!(original.len(), sent.len());
    for (original, sent) in original.iter().zip(sent) {
        assert_eq!(without_result_text(format, original), without_result_text(format, sent));
    }
}

fn without_result_text(format: Format, message: &Value) -> String {
    let mut text = message.to_string();
    for event in events(format, message) {
        let Event::Result(_, content) = event else { continue };
        let texts = list(content).iter().map(|block| &block["text"]).chain([content]);
        for string in texts.filter(|value| value.is_string()) {
            // OpenCode repeats the output in its metadata, which comes later.
            let place = ["output", "error", "text", "content", "value"].into_iter().filter_map(|key| {
                let start = text.find(&format!("\"{key}\":{string}"))? + key.len() + 3;
                Some((start, start + string.to_string().len()))
            });
            let (start, end) = place.min().unwrap();
            text.replace_range(start..end, "null");
        }
    }
    text
}
