use super::{read_content, status};
use crate::base::json::{Fields, Json};
use crate::outline::message::{Builder, Speaker};

/// Even when null, one of these shows that the message is more than prose.
const BEYOND_PROSE: [&str; 8] = [
    "function_call",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "thinking",
    "thinking_blocks",
    "audio",
    "parts",
];

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    let (role, content) = (message.string("role"), message.get("content"));
    if role == "tool" {
        let failed = message.get("is_error").is_truthy()
            || message.get("error").is_truthy()
            || message.get("success").is_false();
        return out.result(message.get("tool_call_id"), content, status(failed), true);
    }
    out.speaker = Speaker::of(&role);
    read_content(content, out, |kind, block, out| match kind {
        "thinking" => out.thinking(block.get("thinking"), block.get("signature").is_truthy()),
        _ => out.unknown(kind),
    });

    let calls = message.get("tool_calls").elements();
    if BEYOND_PROSE.iter().any(|key| message.has(key)) || calls.is_empty() && message.has("tool_calls") {
        let is_signed = |key: &str| message.get(key).raw().contains("\"signature\"");
        out.thinking(
            message.get("reasoning_content"),
            is_signed("reasoning_details") || is_signed("thinking_blocks"),
        );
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
