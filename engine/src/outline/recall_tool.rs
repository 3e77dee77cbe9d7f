//! Whether the model has the tool that brings cut text back, and under what name.

use crate::base::json::Json;

pub use jev_rules::RECALL_TOOL;

/// Of a namespace, and of Gemini's group of functions.
const MEMBER_KEYS: [&str; 3] = ["tools", "functionDeclarations", "function_declarations"];
/// Namespaces within namespaces.
const NESTING_LIMIT: usize = 4;

/// A message gave the model that tool, or took tools away.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecallChange {
    Added(String),
    Removed,
}

impl RecallChange {
    /// `tool` is a definition or a reference, to one tool or to all of an MCP server's.
    pub fn of(is_added: bool, tool: Json) -> Option<RecallChange> {
        let name = tool.strings().filter_map(Json::string).find(|name| is_recall_tool(name));
        let fields = tool.fields();
        let is_our_server = !fields.has("name") && fields.string("server_name").contains("jev");
        match name {
            Some(name) if is_added => Some(RecallChange::Added(name.into())),
            None if is_added || !is_our_server => None,
            _ => Some(RecallChange::Removed),
        }
    }
}

pub fn is_recall_tool(name: &str) -> bool {
    let is_plain = name.len() <= 100 && name.bytes().all(|byte| byte.is_ascii_graphic());
    is_plain && name.strip_suffix(RECALL_TOOL).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
}

/// The recall tool's name, if it is among these tools or in one of their namespaces.
pub fn recall_tool(tools: Vec<Json>) -> Option<String> {
    find_among(tools, NESTING_LIMIT)
}

fn find_among(tools: Vec<Json>, depth: usize) -> Option<String> {
    tools.into_iter().filter(|tool| tool.raw().contains(RECALL_TOOL)).find_map(|tool| {
        let own = tool_name(tool).filter(|name| is_recall_tool(name));
        let members = || MEMBER_KEYS.iter().flat_map(|key| tool.fields().get(key).elements()).collect();
        own.or_else(|| find_among(members(), depth.checked_sub(1)?))
    })
}

/// A name, or a tool's definition in a request body.
fn tool_name(tool: Json) -> Option<String> {
    let fields = tool.fields();
    let name =
        [tool, fields.get("name"), fields.object("function").get("name")].into_iter().find_map(Json::string);
    name.map(String::from)
}
