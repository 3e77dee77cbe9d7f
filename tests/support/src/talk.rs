//! One conversation, which renders in every format.

use serde_json::{Value, json};

use super::Format;

#[derive(Debug, Clone, Default)]
pub struct Talk(pub Vec<Turn>);

#[derive(Debug, Clone)]
pub enum Turn {
    User(String),
    /// The model's reply, and the results of its calls. Thinking is signed.
    Model {
        thinking: Option<String>,
        text: Option<String>,
        calls: Vec<Call>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Call {
    /// Made from its place, if absent.
    pub id: Option<String>,
    pub tool: String,
    pub arguments: Value,
    /// Text blocks. OpenCode and Gemini have only one, so there they are joined.
    pub output: Vec<String>,
    pub image: Option<String>,
    pub failed: bool,
}

/// What harnesses change from one request to the next.
#[derive(Debug, Clone, Copy, Default)]
pub struct Style {
    /// On the last message.
    pub cache_marker: bool,
    /// From all replies but the last.
    pub drops_thinking: bool,
}

/// Lines of source text that no other `name` shares.
pub fn listing(name: &str, lines: usize) -> String {
    (1..=lines).map(|line| format!("let {name}_{line} = measure(\"{name}\", {line}) + OFFSET;\n")).collect()
}

/// Lines with no fact in them, which no other `topic` shares.
pub fn chatter(topic: usize, lines: usize) -> String {
    let letters = |number: usize| -> String {
        number.to_string().bytes().map(|digit| char::from(digit + 49)).collect()
    };
    (0..lines)
        .map(|line| format!("still going round and round on {} and {}\n", letters(topic), letters(line)))
        .collect()
}

/// As `cat -n` prints it.
pub fn numbered(text: &str, first: usize) -> String {
    (first..).zip(text.split_inclusive('\n')).map(|(number, line)| format!("{number:>6}\t{line}")).collect()
}

/// Each file is read twice, and the first reads are old.
pub fn rereading(files: usize) -> Talk {
    let read =
        |talk: Talk, file| talk.call(Call::read(&format!("f{file}.rs"), &listing(&format!("f{file}"), 12)));
    (0..files).fold((0..files).fold(Talk::new("Look around"), read).busy(8), read).user("Now fix it")
}

impl Call {
    pub fn new(tool: &str, arguments: Value, output: &str) -> Call {
        Call { tool: tool.into(), arguments, output: vec![output.into()], ..Call::default() }
    }

    pub fn read(path: &str, output: &str) -> Call {
        Call::new("read", json!({"path": path}), output)
    }

    pub fn shell(command: &str, output: &str) -> Call {
        Call::new("bash", json!({"command": command}), output)
    }

    pub fn write(path: &str, content: &str) -> Call {
        Call::new("write", json!({"path": path, "content": content}), "Written.")
    }

    pub fn with_id(self, id: &str) -> Call {
        Call { id: Some(id.into()), ..self }
    }

    fn blocks(&self, kind: &str, image: impl Fn(&str) -> Value) -> Value {
        let texts = self.output.iter().map(|text| json!({"type": kind, "text": text}));
        texts.chain(self.image.as_deref().map(image)).collect()
    }

    /// A plain string where that is enough.
    fn content(&self, kind: &str, image: impl Fn(&str) -> Value) -> Value {
        match (&self.output[..], &self.image) {
            ([only], None) => json!(only),
            _ => self.blocks(kind, image),
        }
    }
}

impl Talk {
    pub fn new(prompt: &str) -> Talk {
        Talk::default().user(prompt)
    }

    pub fn then(mut self, turn: Turn) -> Talk {
        self.0.push(turn);
        self
    }

    pub fn user(self, text: &str) -> Talk {
        self.then(Turn::User(text.into()))
    }

    pub fn prose(self, text: &str) -> Talk {
        self.then(Turn::Model { thinking: None, text: Some(text.into()), calls: Vec::new() })
    }

    pub fn calls(self, calls: impl Into<Vec<Call>>) -> Talk {
        self.then(Turn::Model { thinking: None, text: None, calls: calls.into() })
    }

    pub fn call(self, call: Call) -> Talk {
        self.calls([call])
    }

    /// Small calls, which make what came before them old.
    pub fn busy(self, calls: usize) -> Talk {
        (0..calls).fold(self, |talk, _| {
            let step = talk.0.len();
            talk.call(Call::shell(&format!("make step{step}"), &format!("step {step} done")))
        })
    }

    /// The talk so far, at each point where the model is asked to reply.
    pub fn requests(&self) -> impl Iterator<Item = Talk> {
        let awaits_reply = |turn: &Turn| !matches!(turn, Turn::Model { calls, .. } if calls.is_empty());
        (0..self.0.len()).filter(move |&at| awaits_reply(&self.0[at])).map(|at| Talk(self.0[..=at].to_vec()))
    }

    pub fn snapshot(&self, format: Format) -> String {
        json!({"format": format.name(), "session": "s1", "messages": self.render(format)}).to_string()
    }

    pub fn render(&self, format: Format) -> Vec<Value> {
        self.render_as(format, Style::default())
    }

    pub fn render_as(&self, format: Format, style: Style) -> Vec<Value> {
        let mut messages = Vec::new();
        for (at, turn) in self.0.iter().enumerate() {
            match turn {
                Turn::User(text) => messages.push(user(format, text)),
                Turn::Model { thinking, text, calls } => {
                    let id = |(number, call): (usize, &Call)| {
                        call.id.clone().unwrap_or_else(|| format!("call_{at}_{number}"))
                    };
                    let reply = Reply {
                        thinking: thinking
                            .as_deref()
                            .filter(|_| !style.drops_thinking || at + 1 == self.0.len()),
                        text: text.as_deref(),
                        calls: calls.iter().enumerate().map(id).zip(calls).collect(),
                    };
                    messages.extend(reply.render(format));
                }
            }
        }
        if let Some(last) = messages.last_mut().filter(|_| style.cache_marker) {
            mark_for_cache(format, last);
        }
        messages
    }
}

fn user(format: Format, text: &str) -> Value {
    match format {
        Format::OpenCode => json!({"info": {"role": "user"}, "parts": [{"type": "text", "text": text}]}),
        Format::Responses => {
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]})
        }
        Format::Pi | Format::OpenCodeV2 => {
            json!({"role": "user", "content": [{"type": "text", "text": text}]})
        }
        Format::OpenAi | Format::Anthropic => json!({"role": "user", "content": text}),
        Format::Gemini => json!({"role": "user", "parts": [{"text": text}]}),
    }
}

/// A string has to become a block to carry the marker.
fn mark_for_cache(format: Format, message: &mut Value) {
    let mut holder = message;
    if matches!(format, Format::OpenAi | Format::Anthropic) {
        if holder["content"].is_string() {
            holder["content"] = json!([{"type": "text", "text": holder["content"]}]);
        }
        holder = holder["content"].as_array_mut().unwrap().last_mut().unwrap();
    }
    holder["cache_control"] = json!({"type": "ephemeral"});
}

struct Reply<'a> {
    thinking: Option<&'a str>,
    text: Option<&'a str>,
    calls: Vec<(String, &'a Call)>,
}

const SIGNATURE: &str = "c2lnbmVkIHRoaW5raW5n";

impl Reply<'_> {
    fn render(&self, format: Format) -> Vec<Value> {
        let results = self.calls.iter().map(|(id, call)| result(format, id, call));
        let calls: Vec<Value> = self.calls.iter().map(|(id, call)| request(format, id, call)).collect();
        let thinking = self.thinking.map(|text| thinking(format, text));
        let text = self.text.map(|text| match format {
            Format::Gemini => json!({"text": text}),
            _ => json!({"type": "text", "text": text}),
        });
        let blocks: Vec<Value> = thinking.iter().chain(&text).chain(&calls).cloned().collect();
        let mut messages = match format {
            Format::Pi => {
                let reason = if calls.is_empty() { "stop" } else { "toolUse" };
                vec![json!({"role": "assistant", "content": blocks, "stopReason": reason})]
            }
            Format::Anthropic | Format::OpenCodeV2 => vec![json!({"role": "assistant", "content": blocks})],
            Format::Gemini => vec![json!({"role": "model", "parts": blocks})],
            Format::OpenCode => {
                let parts =
                    [&[json!({"type": "step-start"})], &blocks[..], &[json!({"type": "step-finish"})]];
                return vec![json!({"info": {"role": "assistant"}, "parts": parts.concat()})];
            }
            Format::OpenAi => {
                let mut message = json!({"role": "assistant", "content": self.text});
                if let Some(thinking) = thinking {
                    message["reasoning_details"] = json!([thinking]);
                }
                if !calls.is_empty() {
                    message["tool_calls"] = calls.into();
                }
                vec![message]
            }
            Format::Responses => {
                let content = self.text.map(|text| json!([{"type": "output_text", "text": text}]));
                let said = content
                    .map(|content| json!({"type": "message", "role": "assistant", "content": content}));
                thinking.into_iter().chain(said).chain(calls).collect()
            }
        };
        match format {
            _ if self.calls.is_empty() => {}
            Format::Anthropic => {
                messages.push(json!({"role": "user", "content": results.collect::<Value>()}))
            }
            Format::Gemini => messages.push(json!({"role": "user", "parts": results.collect::<Value>()})),
            _ => messages.extend(results),
        }
        messages
    }
}

fn thinking(format: Format, text: &str) -> Value {
    let metadata = json!({"anthropic": {"signature": SIGNATURE}});
    match format {
        Format::Pi => json!({"type": "thinking", "thinking": text, "thinkingSignature": SIGNATURE}),
        Format::OpenCode => json!({"type": "reasoning", "text": text, "metadata": metadata}),
        Format::OpenCodeV2 => json!({"type": "reasoning", "text": text, "providerMetadata": metadata}),
        Format::OpenAi => json!({"type": "reasoning.text", "text": text, "signature": SIGNATURE}),
        Format::Anthropic => json!({"type": "thinking", "thinking": text, "signature": SIGNATURE}),
        Format::Responses => {
            json!({"type": "reasoning", "summary": [{"text": text}], "encrypted_content": SIGNATURE})
        }
        Format::Gemini => json!({"text": text, "thought": true, "thoughtSignature": SIGNATURE}),
    }
}

fn request(format: Format, id: &str, call: &Call) -> Value {
    let Call { tool, arguments, .. } = call;
    let encoded = arguments.to_string();
    match format {
        Format::Pi => json!({"type": "toolCall", "id": id, "name": tool, "arguments": arguments}),
        Format::OpenCodeV2 => json!({"type": "tool-call", "id": id, "name": tool, "input": arguments}),
        Format::OpenAi => {
            json!({"id": id, "type": "function", "function": {"name": tool, "arguments": encoded}})
        }
        Format::Anthropic => json!({"type": "tool_use", "id": id, "name": tool, "input": arguments}),
        Format::Responses => {
            json!({"type": "function_call", "call_id": id, "name": tool, "arguments": encoded})
        }
        Format::Gemini => json!({"functionCall": {"id": id, "name": tool, "args": arguments}}),
        Format::OpenCode => {
            let (status, key) = if call.failed { ("error", "error") } else { ("completed", "output") };
            let mut state = json!({"status": status, "input": arguments, key: call.output.join("\n")});
            if let Some(url) = &call.image {
                state["attachments"] = json!([{"type": "file", "mime": "image/png", "url": url}]);
            }
            json!({"type": "tool", "id": id, "callID": id, "tool": tool, "state": state})
        }
    }
}

fn result(format: Format, id: &str, call: &Call) -> Value {
    let (tool, failed) = (&call.tool, call.failed);
    match format {
        Format::Pi => {
            let content = call.blocks("text", |data| json!({"type": "image", "data": data}));
            json!({"role": "toolResult", "toolCallId": id, "toolName": tool, "content": content, "isError": failed})
        }
        Format::Gemini => {
            let response = json!({if failed { "error" } else { "output" }: call.output.join("\n")});
            let mut answer = json!({"id": id, "name": tool, "response": response});
            if let Some(data) = &call.image {
                answer["parts"] = json!([{"inlineData": {"mimeType": "image/png", "data": data}}]);
            }
            json!({"functionResponse": answer})
        }
        Format::OpenCode => unreachable!("the call holds its result"),
        Format::OpenCodeV2 => {
            let value = call.content("text", |uri| json!({"type": "file", "uri": uri}));
            let kind = if value.is_string() { "text" } else { "content" };
            let result = json!({"type": if failed { "error" } else { kind }, "value": value});
            json!({"role": "tool", "content": [{"type": "tool-result", "id": id, "name": tool, "result": result}]})
        }
        Format::OpenAi => {
            let content = call.content("text", |url| json!({"type": "image_url", "image_url": {"url": url}}));
            json!({"role": "tool", "tool_call_id": id, "content": content})
        }
        Format::Anthropic => {
            let content = call.content("text", |data| json!({"type": "image", "source": {"data": data}}));
            json!({"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed})
        }
        Format::Responses => {
            let output = call.content("input_text", |url| json!({"type": "input_image", "image_url": url}));
            json!({"type": "function_call_output", "call_id": id, "output": output})
        }
    }
}
