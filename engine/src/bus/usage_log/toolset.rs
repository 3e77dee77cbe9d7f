//! The tools that a request offers, which are paid for whether or not the model calls them.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::UsageEntry;
use super::steps::is_name;
use crate::base::json::Json;

/// With or without an MCP server's prefix.
pub fn is_own_tool(name: &str) -> bool {
    name.starts_with("jev_") || name.contains("__jev_") || name.contains("_jev_")
}

impl UsageEntry {
    /// `definitions` are in any provider's shape.
    pub fn offers(&mut self, definitions: Vec<Json>) {
        weigh(definitions, "", &mut self.tools);
        if !self.tools.is_empty() {
            let hash = self
                .tools
                .iter()
                .fold(0, |seed, (name, bytes)| xxh3_64_with_seed(name.as_bytes(), seed ^ bytes));
            self.toolset = format!("{:08x}", hash as u32);
        }
        self.added_bytes +=
            self.tools.iter().filter(|(name, _)| is_own_tool(name)).map(|(_, bytes)| bytes).sum::<u64>();
    }
}

fn weigh(definitions: Vec<Json>, server: &str, tools: &mut BTreeMap<String, u64>) {
    for definition in definitions {
        let fields = definition.fields();
        let name = fields
            .find("function")
            .map_or_else(|| fields.string("name"), |inner| inner.fields().string("name"));
        match fields.find("tools").or(fields.find("functionDeclarations")) {
            // It is not in the prompt until a search finds it.
            _ if fields.get("defer_loading").is_true() => {}
            Some(members) if name.starts_with("mcp__") => {
                weigh(members.elements(), &format!("{}__", name.trim_end_matches('_')), tools)
            }
            Some(members) => weigh(members.elements(), "", tools),
            None if is_name(&name) => {
                tools.insert(format!("{server}{name}"), definition.raw().len() as u64);
            }
            None => {}
        }
    }
}
