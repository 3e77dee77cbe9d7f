use super::{read_content, status};
use crate::base::json::Fields;
use crate::outline::message::{Builder, Speaker};

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    out.speaker = Speaker::of(&message.string("role"));
    read_content(message.get("content"), out, |kind, block, whole, out| match kind {
        // The provider ran these itself and wants them back as they were.
        "tool-result" if block.get("providerExecuted").is_true() => {
            out.foreign_output(&block.object("result"))
        }
        _ if block.get("providerExecuted").is_true() => out.opaque(),
        "tool-call" => out.call(block.get("id"), &block.string("name"), block.get("input")),
        "tool-result" => {
            let result = block.object("result");
            let kind = result.string("type");
            let is_text = matches!(&*kind, "text" | "content" | "error");
            out.result(block.get("id"), result.get("value"), status(kind == "error"), is_text);
        }
        "reasoning" => out.thinking(
            whole,
            block.get("encrypted").is_truthy()
                || block.get("providerMetadata").raw().contains("\"signature\""),
        ),
        _ => out.unknown(&block.string("mediaType")),
    });
}
