//! The results of `memory`, for people.

use std::io::IsTerminal;

use jev_engine::base::words::tame;
use serde_json::Value;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Captured output holds escape sequences, which a terminal would obey.
pub fn for_stdout(text: String) -> String {
    let is_unsafe = |character: char| character.is_control() && !"\n\r\t".contains(character);
    if std::io::stdout().is_terminal() { text.replace(is_unsafe, "\u{fffd}") } else { text }
}

pub fn warnings(result: &Value) {
    list(&result["warnings"]).for_each(|warning| eprintln!("jev-wasm: {}", tame(text(warning))));
}

pub fn counts(result: &Value) -> String {
    let numbers = result.as_object().into_iter().flatten().filter(|(_, value)| value.is_number());
    numbers.map(|(name, count)| format!("{:<18} {count}\n", name.replace('_', " "))).collect()
}

pub fn status(result: &Value) -> String {
    let mut shown =
        ["workspace", "database"].map(|name| format!("{name:<18} {}\n", text(&result[name]))).concat();
    shown += &counts(result);
    if list(&result["sessions"]).next().is_some() {
        shown += &format!("\n{:<21} {:<12} {:>7}  session\n", "last seen", "harness", "sources");
    }
    for session in list(&result["sessions"]) {
        let seen =
            jiff::Timestamp::from_second(session["last_seen"].as_i64().unwrap_or(0)).unwrap_or_default();
        let [harness, name] = ["harness", "session"].map(|name| tame(text(&session[name])));
        shown += &format!(
            "{:<21} {harness:<12} {:>7}  {name}\n",
            seen.to_string(),
            session["sources"].to_string()
        );
    }
    shown
}

pub fn captured(result: &Value) -> String {
    format!("{}\n", text(&result["ref"]))
}

pub fn pack(result: &Value) -> String {
    Some(text(&result["context"]))
        .filter(|context| !context.is_empty())
        .unwrap_or("Nothing matches.\n")
        .into()
}

pub fn page(result: &Value) -> String {
    text(&result["text"]).into()
}

pub fn pin(result: &Value) -> String {
    format!("{} is {}pinned.\n", text(&result["ref"]), if result["pinned"] == true { "" } else { "not " })
}

pub fn link(result: &Value) -> String {
    let [source, relation, target] = ["source", "relation", "target"].map(|name| text(&result[name]));
    format!(
        "{}: {source} {relation} {target}\n",
        if result["linked"] == true { "Linked" } else { "Unlinked" }
    )
}
