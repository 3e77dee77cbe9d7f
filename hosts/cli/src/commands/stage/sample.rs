//! One short coding session, written in each format, for `stage check` to run a stage on.

use jev_engine::outline::format::Format;
use serde_json::{Value, json};

enum Step {
    User(&'static str),
    Prose(&'static str),
    Tool(&'static str, Value, String),
}

fn steps() -> Vec<Step> {
    let lines = |line: fn(u32) -> String| (1..=40).map(line).collect::<Vec<_>>().join("\n");
    let source =
        lines(|n| format!("pub fn step_{n}(input: &str) -> usize {{ input.len() + {n} }} // naïve → 😀"));
    let read = || Step::Tool("read", json!({"path": "src/steps.rs"}), source.clone());
    let shell = |command: &str, output| Step::Tool("bash", json!({ "command": command }), output);
    vec![
        Step::User("Why does the nightly job fail?"),
        Step::Prose("I will read the source and then run the tests."),
        read(),
        shell("cargo test", lines(|n| format!("test step_{n} ... \x1b[32mok\x1b[0m\r"))),
        shell("./logs --json", lines(|n| json!({"time": n, "level": "warn", "message": "slow"}).to_string())),
        shell("env", "LANG=C.UTF-8\nAPI_KEY=not-a-real-key\nTERM=xterm".into()),
        shell("./bundle", format!("bundled\n{}\ndone\n", "var a=1;".repeat(600))),
        shell("true", String::new()),
        Step::Prose("The tests pass here. I will look at the source again."),
        Step::User("Go on."),
        read(),
    ]
}

fn said(format: Format, role: &str, text: &str) -> Value {
    let blocks = json!([{"type": "text", "text": text}]);
    match format {
        Format::OpenCode => json!({"info": {"role": role}, "parts": blocks}),
        Format::OpenAi | Format::Responses => json!({"role": role, "content": text}),
        Format::Gemini => json!({"role": role.replace("assistant", "model"), "parts": [{"text": text}]}),
        _ => json!({"role": role, "content": blocks}),
    }
}

fn called(format: Format, id: &str, name: &str, input: &Value, output: &str) -> Vec<Value> {
    let message = |role: &str, block: Value| json!({"role": role, "content": [block]});
    let arguments = input.to_string();
    match format {
        Format::Pi => vec![
            message("assistant", json!({"type": "toolCall", "id": id, "name": name, "arguments": input})),
            json!({"role": "toolResult", "toolCallId": id, "toolName": name, "isError": false,
                   "content": [{"type": "text", "text": output}]}),
        ],
        Format::OpenCode => {
            vec![json!({"info": {"role": "assistant"}, "parts": [{"type": "tool", "callID": id,
            "tool": name, "state": {"status": "completed", "input": input, "output": output}}]})]
        }
        Format::OpenCodeV2 => vec![
            message("assistant", json!({"type": "tool-call", "id": id, "name": name, "input": input})),
            message(
                "tool",
                json!({"type": "tool-result", "id": id, "name": name,
                                   "result": {"type": "text", "value": output}}),
            ),
        ],
        Format::OpenAi => vec![
            json!({"role": "assistant", "content": null, "tool_calls": [{"id": id, "type": "function",
                   "function": {"name": name, "arguments": arguments}}]}),
            json!({"role": "tool", "tool_call_id": id, "content": output}),
        ],
        Format::Anthropic => vec![
            message("assistant", json!({"type": "tool_use", "id": id, "name": name, "input": input})),
            message("user", json!({"type": "tool_result", "tool_use_id": id, "content": output})),
        ],
        Format::Responses => vec![
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        ],
        Format::Gemini => vec![
            json!({"role": "model", "parts": [{"functionCall": {"id": id, "name": name, "args": input}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"id": id, "name": name,
                   "response": {"output": output}}}]}),
        ],
    }
}

/// Each message as JSON.
pub fn messages(format: Format) -> Vec<String> {
    let messages = steps().into_iter().enumerate().flat_map(|(at, step)| match step {
        Step::User(text) => vec![said(format, "user", text)],
        Step::Prose(text) => vec![said(format, "assistant", text)],
        Step::Tool(name, input, output) => called(format, &format!("call_{at}"), name, &input, &output),
    });
    messages.map(|message| message.to_string()).collect()
}
