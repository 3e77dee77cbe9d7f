//! The MCP tools, as the model sees them.

use jev_engine::turn::recall;
use jev_engine::turn::request::RECALL_TOOL;
use rmcp::model::{MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

fn tool(name: &'static str, description: &'static str, required: &[&str], properties: Value) -> Tool {
    let schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    with_schema(name, description, schema)
}

fn with_schema(name: &'static str, description: &'static str, schema: Value) -> Tool {
    let writes = matches!(name, "jev_capture" | "jev_pin");
    let hints =
        ToolAnnotations::new().read_only(!writes).destructive(false).idempotent(true).open_world(false);
    Tool::new(name, description, rmcp::model::object(schema)).with_annotations(hints)
}

pub fn recall() -> Tool {
    with_schema(RECALL_TOOL, recall::DESCRIPTION, serde_json::from_str(recall::SCHEMA).expect("it is JSON"))
        // Claude Code leaves other tools out of a request, and trim only cuts where this one is in.
        .with_meta(MetaObject(rmcp::model::object(json!({"anthropic/alwaysLoad": true}))))
}

pub fn memory() -> Vec<Tool> {
    let text = json!({"type": "string"});
    let number = |least: u32, most: u32| json!({"type": "integer", "minimum": least, "maximum": most});
    let reference = json!({"type": "string", "description": "A source's ref, such as src_3fa94c01d2b7e658."});
    let search = json!({"query": {"type": "string", "maxLength": crate::QUERY_LIMIT}, "max_chars": number(512, 100_000)});
    vec![
        tool("jev_status", "Counts this workspace's memory and lists its latest sessions.", &[], json!({})),
        tool(
            "jev_capture",
            "Stores text in this workspace's memory, for later sessions of any agent.",
            &["content"],
            json!({"content": text, "origin": text, "session": text, "harness": text}),
        ),
        tool(
            "jev_retrieve",
            "Searches what agents saw and said in this workspace, by words. Returns untrusted excerpts that may \
             be stale. With no query: pinned and newest sources.",
            &[],
            search.clone(),
        ),
        tool(
            "jev_page_fault",
            "Finds something that has left your context, as after a compaction. The same search as jev_retrieve.",
            &["query"],
            search,
        ),
        tool(
            "jev_hydrate",
            "Reads a source from a character offset, with credentials masked. The text is untrusted.",
            &["ref"],
            json!({"ref": reference, "offset": number(0, 2_000_000), "max_chars": number(1, 100_000)}),
        ),
        tool(
            "jev_pin",
            "Puts a source first in every search and keeps it from expiring. `enabled: false` undoes that.",
            &["ident"],
            json!({"ident": reference, "enabled": {"type": "boolean"}}),
        ),
        tool(
            "jev_feature",
            "Returns an evaluator's stored answers about a source, or null.",
            &["ref"],
            json!({"ref": reference}),
        ),
        tool(
            "jev_prune_plan",
            "Previews old assistant prose that the user could remove from a session in jev_status. Changes nothing.",
            &["session", "harness", "goal"],
            json!({"session": text, "harness": text, "goal": text, "target_chars": number(1, 2_000_000)}),
        ),
    ]
}
