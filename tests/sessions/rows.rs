//! Made-up rows of each harness's session files.

use serde_json::{Value, json};

use jev_testing::Scratch;

/// 2026-12-01, at midnight.
pub const DAY: u64 = 1_796_083_200_000;

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub fn with(mut row: Value, more: Value) -> Value {
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

/// What `replay` finds in this file or folder, for the user's own profile.
pub fn total(scratch: &Scratch, path: &str) -> Value {
    scratch.run(&["replay", "--json", "--quick", path]).json()["total"].take()
}

#[track_caller]
pub fn assert_near(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() <= 1e-3 * expected.abs() + 1e-9,
        "{found} is not {expected}"
    );
}

/// A Claude Code transcript, whose usage is that of a provider with three bytes to the token.
pub struct Claude {
    pub rows: Vec<Value>,
    pub model: &'static str,
    pub has_long_cache: bool,
    pub at: u64,
    name: &'static str,
    tokens: usize,
    cached: usize,
}

impl Claude {
    pub const START_TOKENS: usize = 30_000;
    pub const OUTPUT_TOKENS: usize = 100;

    pub fn new(name: &'static str) -> Claude {
        Claude {
            rows: Vec::new(),
            model: "claude-opus-5-6",
            has_long_cache: false,
            at: DAY,
            name,
            tokens: Claude::START_TOKENS,
            cached: 0,
        }
    }

    fn row(mut self, kind: &str, message: Value) -> Claude {
        let (name, number) = (self.name, self.rows.len());
        let parent = self.rows.last().map(|row| &row["uuid"]);
        let row = json!({"parentUuid": parent, "type": kind, "uuid": format!("{name}-{number}"), "sessionId": name});
        self.rows.push(with(
            row,
            json!({"cwd": format!("/src/{name}"), "timestamp": self.at, "message": message}),
        ));
        self.at += 1000;
        self
    }

    fn reply(mut self, block: Value) -> Claude {
        let written = self.tokens - self.cached;
        let usage = json!({
            "input_tokens": 0,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": if self.has_long_cache { written } else { 0 }},
            "output_tokens": Claude::OUTPUT_TOKENS,
        });
        (self.cached, self.tokens) = (self.tokens, self.tokens + Claude::OUTPUT_TOKENS);
        let message = json!({"id": format!("msg_{}_{}", self.name, self.rows.len()), "model": self.model, "content": [block], "usage": usage});
        self.row("assistant", message)
    }

    pub fn prompt(mut self, text: &str) -> Claude {
        self.tokens += text.len() / 3;
        self.row("user", json!({"role": "user", "content": text}))
    }

    pub fn answer(self) -> Claude {
        self.reply(json!({"type": "text", "text": "Done."}))
    }

    pub fn call(self, tool: &str, input: Value, output: &str) -> Claude {
        let id = format!("toolu_{}", self.rows.len());
        let mut called = self.reply(json!({"type": "tool_use", "id": id, "name": tool, "input": input}));
        called.tokens += output.len() / 3;
        called.row("user", json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]}))
    }

    /// Each is one request.
    pub fn turns(self, count: usize) -> Claude {
        (0..count)
            .fold(self, |session, turn| session.prompt(&format!("Count the crates of café {turn}.")).answer())
    }

    pub fn losing_the_cache_after(self, minutes: u64) -> Claude {
        Claude { at: self.at + minutes * 60_000, cached: 0, ..self }
    }

    pub fn text(&self) -> String {
        lines(&self.rows)
    }
}

pub fn codex_row(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-12-01T10:00:00Z", "type": kind, "payload": payload})
}

/// One request, with 1,000 input tokens of which 600 were cached, and an event that repeats its usage.
pub fn codex_turn(prompt: &str) -> Vec<Value> {
    let said = |role, kind, text: &str| {
        codex_row(
            "response_item",
            json!({"type": "message", "role": role, "content": [{"type": kind, "text": text}]}),
        )
    };
    let usage = json!({"input_tokens": 1000, "cached_input_tokens": 600, "output_tokens": 10});
    let count = codex_row(
        "event_msg",
        json!({"type": "token_count", "info": {"total_token_usage": {"after": prompt}, "last_token_usage": usage}}),
    );
    vec![
        codex_row("turn_context", json!({"model": "gpt-5"})),
        said("user", "input_text", prompt),
        said("assistant", "output_text", "Done."),
        count.clone(),
        count,
    ]
}

pub fn codex(meta: Value, prompts: &[&str]) -> Vec<Value> {
    [codex_row("session_meta", meta)]
        .into_iter()
        .chain(prompts.iter().flat_map(|prompt| codex_turn(prompt)))
        .collect()
}
