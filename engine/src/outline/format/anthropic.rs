use super::{read_content, standing, status};
use crate::base::json::Fields;
use crate::outline::message::{Builder, Speaker};
use crate::outline::recall_tool::RecallChange;

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    out.speaker = Speaker::of(&message.string("role"));
    out.cache_marker(message);
    read_content(message.get("content"), out, |kind, block, whole, out| match kind {
        "tool_use" => {
            out.standing = standing(block);
            out.call(block.get("id"), &block.string("name"), block.get("input"));
        }
        "tool_result" => {
            let status = status(block.get("is_error").is_truthy() || block.string("status") == "failed");
            out.standing = standing(block);
            out.result(block.get("tool_use_id"), block.get("content"), status, true);
        }
        "thinking" => out.thinking(whole, block.get("signature").is_truthy()),
        "redacted_thinking" => out.thinking(whole, true),
        "compaction" => {
            // Without content it is a compaction that failed, and the provider ignores it.
            out.traits.is_compaction |=
                block.get("content").is_truthy() || block.get("encrypted_content").is_truthy();
            out.opaque();
        }
        "tool_addition" | "tool_removal" => {
            let change = RecallChange::of(kind == "tool_addition", block.get("tool"));
            out.traits.recall_change = change.or(out.traits.recall_change.take());
            out.opaque();
        }
        // These hold public pages under a seal, and the names of tools.
        "web_search_tool_result" | "tool_search_tool_result" => out.opaque(),
        _ if kind.ends_with("_tool_result") => out.foreign_output(block),
        _ => out.unknown(kind),
    });
}
