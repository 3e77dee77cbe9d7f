use crate::base::json::{Fields, Json};
use crate::contract::Status;
use crate::outline::message::{Builder, Speaker};

pub fn read<'a>(message: &Fields<'a>, out: &mut Builder<'a>) {
    let info = message.object("info");
    // OpenCode keeps a failed reply but never sends it, so nothing may point into it.
    if info.get("error").is_truthy() && info.object("error").string("name") != "MessageAbortedError" {
        return out.opaque();
    }
    out.speaker = Speaker::of(&info.string("role"));
    for whole in message.get("parts").elements() {
        let part = whole.fields();
        match &*part.string("type") {
            "text" if part.get("ignored").is_true() => {}
            "text" => out.say(part.get("text"), Json::default()),
            // Bookkeeping that the model never sees.
            "step-start" | "step-finish" | "patch" | "snapshot" => {}
            "reasoning" => out.thinking(whole, part.get("metadata").raw().contains("\"signature\"")),
            "tool" if out.speaker == Speaker::Model => read_tool(&part, out),
            _ => out.unknown(&part.string("mime")),
        }
    }
}

fn read_tool<'a>(part: &Fields<'a>, out: &mut Builder<'a>) {
    let (id, state) = (part.find("id").unwrap_or(part.get("callID")), part.object("state"));
    out.call(id, &part.string("tool"), state.get("input"));
    let (text, status) = match &*state.string("status") {
        // OpenCode's own pruning sends a placeholder although `output` still holds the text.
        "completed" if state.object("time").get("compacted").is_truthy() => {
            (Json::default(), Status::Unknown)
        }
        "completed" => (state.get("output"), super::status(state.object("metadata").get("exit").is_truthy())),
        "error" => (state.get("error"), Status::Error),
        _ => (Json::default(), Status::Unknown),
    };
    let text = if text.is_string() { text } else { Json::default() };
    out.result(id, text, status, true);
}
