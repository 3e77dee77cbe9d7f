//! Finds the text in a tool's output whose shape is not known in detail.

use crate::base::json::{Fields, Json};

/// They name things, seal them or repeat the call. The provider would refuse a note in their place.
const NOT_TEXT: [&str; 23] = [
    "action",
    "arguments",
    "cache_control",
    "caller",
    "created_by",
    "detail",
    "encrypted_content",
    "error_code",
    "execution",
    "file_data",
    "file_type",
    "id",
    "image_url",
    "media_type",
    "name",
    "namespace",
    "role",
    "server_label",
    "signature",
    "status",
    "tool_name",
    "tools",
    "type",
];
/// Below this, every string counts as text.
const DEPTH: usize = 8;

/// In order.
pub fn strings_in<'a>(output: &Fields<'a>) -> Vec<Json<'a>> {
    let mut found = Vec::new();
    if !is_media(output) {
        collect_members(output, DEPTH, &mut found);
    }
    found
}

pub fn is_media(block: &Fields) -> bool {
    let kind = block.string("type");
    ["image", "audio", "base64", "screenshot"].iter().any(|word| kind.contains(word))
        || matches!(&*kind, "url" | "file" | "input_file" | "media")
}

fn collect_members<'a>(fields: &Fields<'a>, depth: usize, found: &mut Vec<Json<'a>>) {
    for &(key, value) in &fields.0 {
        let key = key.string().unwrap_or_default();
        if !NOT_TEXT.contains(&&*key) && !key.ends_with("_id") {
            collect(value, depth, found);
        }
    }
}

fn collect<'a>(value: Json<'a>, depth: usize, found: &mut Vec<Json<'a>>) {
    if value.is_string() || depth == 0 {
        return found.extend(value.strings().filter(|string| string.is_truthy()));
    }
    let fields = value.fields();
    if !is_media(&fields) {
        collect_members(&fields, depth - 1, found);
    }
    value.elements().into_iter().for_each(|element| collect(element, depth - 1, found));
}
