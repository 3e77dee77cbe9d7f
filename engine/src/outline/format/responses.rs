use super::read_content;
use crate::base::json::Fields;
use crate::contract::Status;
use crate::outline::message::{Builder, Speaker};

pub fn read<'a>(item: &Fields<'a>, out: &mut Builder<'a>) {
    let (kind, id) = (item.string("type"), item.get("call_id"));
    if kind == "reasoning" || kind.ends_with("_call") {
        out.speaker = Speaker::Model;
    }
    match &*kind {
        "message" | "" => {
            out.speaker = Speaker::of(&item.string("role"));
            read_content(item.get("content"), out, |kind, _, out| out.unknown(kind));
        }
        "function_call" => out.call(id, &item.string("name"), item.get("arguments")),
        "custom_tool_call" => out.call(id, &item.string("name"), item.get("input")),
        "local_shell_call" => out.call(id, "local_shell", item.get("action")),
        "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
            out.result(id, item.get("output"), Status::Unknown, true);
        }
        "reasoning" => {
            out.thinking(item.get("summary"), item.get("encrypted_content").is_truthy());
            out.traits.needs_follower = true;
        }
        _ => out.opaque(),
    }
}
