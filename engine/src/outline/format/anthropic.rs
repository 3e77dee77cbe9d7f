use super::{read_content, status};
use crate::base::json::{Fields, Json};
use crate::outline::message::{Builder, Speaker};

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    out.speaker = Speaker::of(&message.string("role"));
    read_content(message.get("content"), out, |kind, block, out| match kind {
        "tool_use" => out.call(block.get("id"), &block.string("name"), block.get("input")),
        "tool_result" => {
            let status = status(block.get("is_error").is_truthy());
            out.result(block.get("tool_use_id"), block.get("content"), status, true);
        }
        "thinking" => out.thinking(block.get("thinking"), block.get("signature").is_truthy()),
        "redacted_thinking" => out.thinking(Json::default(), true),
        _ => out.unknown(kind),
    });
}
