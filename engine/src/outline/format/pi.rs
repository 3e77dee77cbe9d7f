use super::{read_content, status};
use crate::base::json::{Fields, Json};
use crate::contract::Status;
use crate::outline::message::{Builder, Speaker};

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    let content = message.get("content");
    match &*message.string("role") {
        "toolResult" => {
            let flag = message.get("isError");
            let status =
                if flag.is_true() || flag.is_false() { status(flag.is_true()) } else { Status::Unknown };
            out.result(message.get("toolCallId"), content, status, true);
        }
        "compactionSummary" | "branchSummary" => {
            out.speaker = Speaker::User;
            out.say(message.get("summary"), Json::default());
        }
        "bashExecution" => {
            out.speaker = Speaker::User;
            out.say(message.get("command"), Json::default());
            out.say(message.get("output"), Json::default());
        }
        // Pi keeps a failed reply but never sends it, so nothing may point into it.
        "assistant" if matches!(&*message.string("stopReason"), "error" | "aborted") => out.opaque(),
        role => {
            out.speaker = if role == "custom" { Speaker::User } else { Speaker::of(role) };
            read_content(content, out, |kind, block, whole, out| match kind {
                "toolCall" => out.call(block.get("id"), &block.string("name"), block.get("arguments")),
                "thinking" => out.thinking(whole, is_signature(block.get("thinkingSignature"))),
                _ => out.unknown(kind),
            });
        }
    }
}

/// For chat providers Pi puts the name of the reasoning field here.
fn is_signature(value: Json) -> bool {
    value.string().is_some_and(|text| !text.is_empty() && !text.starts_with("reasoning"))
}
