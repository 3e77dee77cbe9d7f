use super::{read_content, status};
use crate::base::json::{Fields, Json};
use crate::outline::message::{Builder, Speaker};

/// Even when null, one of these shows that the message is more than prose.
const BEYOND_PROSE: [&str; 3] = ["function_call", "audio", "parts"];
/// Where gateways put a model's thinking.
const THINKING: [&str; 5] =
    ["reasoning", "reasoning_content", "reasoning_details", "thinking", "thinking_blocks"];

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    let (role, content) = (message.string("role"), message.get("content"));
    out.cache_marker(message);
    if role == "function" {
        return out.foreign_output(message);
    }
    if role == "tool" {
        let failed = message.get("is_error").is_truthy()
            || message.get("error").is_truthy()
            || message.get("success").is_false();
        return out.result(message.get("tool_call_id"), content, status(failed), true);
    }
    out.speaker = Speaker::of(&role);
    read_content(content, out, |kind, block, whole, out| match kind {
        "thinking" => out.thinking(whole, block.get("signature").is_truthy()),
        "redacted_thinking" => out.thinking(whole, true),
        _ => out.unknown(kind),
    });
    for thinking in THINKING.iter().filter_map(|key| message.find(key)) {
        out.thinking(thinking, !thinking.is_string() && thinking.raw().contains("\"signature\""));
    }

    let calls = message.get("tool_calls").elements();
    if BEYOND_PROSE.iter().any(|key| message.has(key)) || calls.is_empty() && message.has("tool_calls") {
        out.opaque();
    }
    for call in calls.into_iter().map(Json::fields) {
        let (function, custom) = (call.object("function"), call.object("custom"));
        match &*call.string("type") {
            // Some transcripts write a call flat.
            "function" | "" if !call.has("function") => {
                out.call(call.get("id"), &call.string("name"), call.get("arguments"))
            }
            "function" | "" => out.call(call.get("id"), &function.string("name"), function.get("arguments")),
            "custom" => out.call(call.get("id"), &custom.string("name"), custom.get("input")),
            _ => out.opaque(),
        }
    }
}
