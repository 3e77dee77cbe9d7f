use super::status;
use crate::base::json::{Fields, Json};
use crate::outline::message::{Builder, Speaker};

/// The API takes each name in camel case and in snake case.
const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
const SIGNATURE: [&str; 2] = ["thoughtSignature", "thought_signature"];

fn find<'a>(fields: &Fields<'a>, names: [&str; 2]) -> Option<Json<'a>> {
    names.iter().map(|name| fields.get(name)).find(|value| !value.is_null())
}

pub fn read<'a>(content: &Fields<'a>, out: &mut Builder<'a>) {
    out.speaker = match &*content.string("role") {
        "model" => Speaker::Model,
        "user" | "function" | "" => Speaker::User,
        _ => Speaker::Unknown,
    };
    out.traits.may_pair_by_order = true;
    for whole in content.get("parts").elements() {
        let part = whole.fields();
        let is_signed = find(&part, SIGNATURE).is_some();
        if part.get("thought").is_true() {
            out.thinking(whole, is_signed);
            continue;
        }
        if is_signed {
            out.opaque();
        }
        if let Some(call) = find(&part, CALL).map(Json::fields) {
            out.call(call.get("id"), &call.string("name"), call.get("args"));
        } else if let Some(answer) = find(&part, RESPONSE).map(Json::fields) {
            read_response(&answer, out);
        } else if let Some(text) = part.find("text") {
            out.say(text, Json::default());
        } else if let Some(ran) = find(&part, ["codeExecutionResult", "code_execution_result"]) {
            let output = ran.fields().0.into_iter().filter(|(key, _)| key.raw() == "\"output\"");
            out.foreign_output(&Fields(output.collect()));
        } else {
            out.unknown(&media_type(&part));
        }
    }
}

/// The model reads all of `response`, whatever its shape, so any of its strings can be edited.
fn read_response<'a>(answer: &Fields<'a>, out: &mut Builder<'a>) {
    let response = answer.get("response");
    for part in answer.get("parts").elements() {
        out.weigh_media(&media_type(&part.fields()));
    }
    // The provider looks up the string of a `$ref` among the media.
    let is_free = !response.raw().contains("\"$ref\"");
    let exit_code =
        response.raw().rsplit_once("\\nExit Code: ").filter(|_| answer.string("name") == "run_shell_command");
    let exited_badly = exit_code.is_some_and(|(_, code)| !code.starts_with('0'));
    let status = status(exited_badly || response.fields().get("error").is_truthy());
    out.result_of(
        answer.get("id"),
        Json::default(),
        &response.strings().collect::<Vec<_>>(),
        status,
        is_free,
    );
}

fn media_type(part: &Fields) -> String {
    let media = find(part, ["inlineData", "inline_data"]).or(find(part, ["fileData", "file_data"]));
    let kind = find(&media.unwrap_or_default().fields(), ["mimeType", "mime_type"]);
    kind.and_then(Json::string).unwrap_or_default().into()
}
