//! A made-up session: half short tool calls, half results of 2 to 8 kB of code.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Lines {
    /// One result in ten repeats most of an earlier one, and one in ten is not ASCII.
    Varied,
    Alike,
}

pub fn messages(count: usize, lines: Lines) -> Vec<Value> {
    let mut dice = fastrand::Rng::with_seed(1);
    let mut files: Vec<String> = Vec::new();
    let mut messages = vec![json!({"role": "user", "content": "Find out why the totals are wrong."})];
    for number in 0..count / 2 {
        let length = dice.usize(35..125);
        let label = if number % 10 == 3 { "größe" } else { "size" };
        let earlier = dice.usize(..=number);
        let mut line = || match lines {
            Lines::Varied => format!(
                "\tlet total_{:05} = sum(\"{label}\", rows[{:05}]) + {:07}; // cents\n",
                dice.u16(..),
                dice.u16(..),
                dice.u32(..9_999_999)
            ),
            Lines::Alike => "\tlet total_00000 = sum(\"size\", rows[00000]) + 0000000; // cents\n".into(),
        };
        let text = match files.get(earlier).filter(|_| number % 10 == 9) {
            Some(earlier) => line() + earlier,
            None => (0..length).map(|_| line()).collect(),
        };
        let (id, arguments) =
            (format!("call_{number}"), json!({"path": format!("src/part_{number}.rs")}).to_string());
        let call =
            json!({"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}});
        messages.push(json!({"role": "assistant", "content": "", "tool_calls": [call]}));
        messages.push(json!({"role": "tool", "tool_call_id": id, "content": text}));
        files.push(text);
    }
    messages
}

pub fn snapshot(messages: &[Value]) -> String {
    json!({"format": "openai", "session": "bench", "tools": ["jev_recall"], "messages": messages}).to_string()
}
