use super::{read_content, standing};
use crate::base::json::Fields;
use crate::contract::Status;
use crate::outline::message::{Builder, Speaker};
use crate::outline::recall_tool::{RecallChange, recall_tool};

/// The provider ran these, and each holds its own output.
const HOSTED_CALLS: [&str; 3] = ["mcp_call", "code_interpreter_call", "file_search_call"];

pub fn read<'a>(item: &Fields<'a>, out: &mut Builder<'a>) {
    let (kind, id) = (item.string("type"), item.get("call_id"));
    if kind == "reasoning" || kind.ends_with("_call") {
        out.speaker = Speaker::Model;
    }
    out.standing = standing(item);
    match &*kind {
        "message" | "" => {
            out.speaker = Speaker::of(&item.string("role"));
            read_content(item.get("content"), out, |kind, _, _, out| out.unknown(kind));
        }
        "function_call" => out.call(id, &item.string("name"), item.get("arguments")),
        "custom_tool_call" => out.call(id, &item.string("name"), item.get("input")),
        "local_shell_call" => out.call(id, "local_shell", item.get("action")),
        "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
            let status = if item.string("status") == "failed" { Status::Error } else { Status::Unknown };
            out.result(id, item.get("output"), status, true);
        }
        "reasoning" => {
            out.thinking(out.whole(), item.get("encrypted_content").is_truthy());
            out.traits.needs_follower = true;
        }
        _ if kind.ends_with("_call_output") || HOSTED_CALLS.contains(&&*kind) => out.foreign_output(item),
        _ => {
            out.traits.is_compaction =
                matches!(&*kind, "compaction" | "compaction_summary" | "context_compaction");
            out.traits.asks_for_compaction = kind == "compaction_trigger";
            // Codex gives its newer models their tools in an item, as a tool search does with those it finds.
            out.traits.recall_change = recall_tool(item.get("tools").elements()).map(RecallChange::Added);
            out.opaque();
        }
    }
}
