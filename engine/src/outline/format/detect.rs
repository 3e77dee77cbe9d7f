use super::Format;
use crate::base::json::Json;

/// The format that only this message could be in. Plain text looks the same in most of them.
pub fn detect(message: Json) -> Option<Format> {
    let fields = message.fields();
    let (role, kind) = (fields.string("role"), fields.string("type"));
    if fields.get("info").is_object() && fields.get("parts").is_array() {
        return Some(Format::OpenCode);
    }
    let is_untyped = |part: &Json| part.is_object() && !part.fields().has("type");
    if kind.is_empty() && !fields.has("content") && fields.get("parts").elements().iter().any(is_untyped) {
        return Some(Format::Gemini);
    }
    if kind == "reasoning" || kind.ends_with("_call") || kind.ends_with("_call_output") {
        return Some(Format::Responses);
    }
    if fields.has("toolCallId") || fields.has("stopReason") || role == "compactionSummary" {
        return Some(Format::Pi);
    }
    if fields.has("tool_call_id") || fields.get("tool_calls").is_truthy() {
        return Some(Format::OpenAi);
    }
    fields.get("content").elements().into_iter().find_map(|block| match &*block.fields().string("type") {
        "toolCall" => Some(Format::Pi),
        "tool-call" | "tool-result" => Some(Format::OpenCodeV2),
        "tool_use" | "tool_result" | "redacted_thinking" => Some(Format::Anthropic),
        "input_text" | "output_text" => Some(Format::Responses),
        _ => None,
    })
}
