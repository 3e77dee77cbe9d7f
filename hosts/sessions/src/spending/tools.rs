//! Tools and MCP servers that go out with every request, and that the model never calls.

use std::collections::{BTreeMap, HashMap, HashSet};

use jev_engine::base::words::tame;
use serde::Serialize;

use super::Spending;
use crate::page::Section;
use crate::words::{Table, dollars};

const SHOWN: usize = 8;
/// Definitions are prose and JSON, which have larger tokens than tool results.
const BYTES_PER_TOKEN: f64 = 3.5;

/// A tool, or a whole MCP server.
#[derive(Default, Serialize)]
pub struct Unused {
    harness: String,
    name: String,
    /// In each request.
    tokens: u64,
    requests: u64,
    dollars: f64,
}

fn owner(tool: &str) -> String {
    let server = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
    server.map_or_else(|| tool.into(), |(server, _)| format!("MCP server {server}"))
}

/// The dearest first.
pub fn unused(spending: &Spending) -> Vec<Unused> {
    let entries = || spending.real().map(|receipt| &receipt.entry);
    let called: HashSet<_> =
        entries().flat_map(|entry| entry.called.iter().map(|tool| (entry.harness(), owner(tool)))).collect();
    // A function's namespace is not in its call.
    let was_called = |harness, tool: &str| {
        [owner(tool), tool.rsplit("__").next().unwrap_or(tool).into()]
            .into_iter()
            .any(|name| called.contains(&(harness, name)))
    };
    // By harness and toolset: its requests, and what one token at their start has cost.
    let mut uses = HashMap::<_, (u64, f64)>::new();
    for entry in entries() {
        let (counts, (requests, price)) =
            (&entry.counts, uses.entry((entry.harness(), &entry.toolset)).or_default());
        *requests += counts.requests;
        if let Some(tariff) = spending.prices.tariff(&entry.model, entry.at, entry.labels.fast) {
            let (usage, warm) = (counts.usage, counts.billed.saturating_sub(counts.cold));
            let rates = tariff.rates(usage.input / counts.billed.max(1));
            let unread = usage.resized(usage.input as f64, 0.0);
            *price += warm as f64 * rates.cache_read / 1e6
                + counts.cold as f64 * rates.input_cost(&unread) / unread.input.max(1) as f64;
        }
    }
    let mut found = BTreeMap::<_, Unused>::new();
    for ((harness, toolset), (requests, price)) in uses {
        let mut owners = BTreeMap::<_, (f64, bool)>::new();
        for (tool, &bytes) in spending.toolsets.get(toolset).into_iter().flatten() {
            let (tokens, is_used) = owners.entry(owner(tool)).or_default();
            (*tokens, *is_used) =
                (*tokens + bytes as f64 / BYTES_PER_TOKEN, *is_used || was_called(harness, tool));
        }
        for (name, (tokens, _)) in owners.into_iter().filter(|(_, (_, is_used))| !is_used) {
            let unused = found.entry((harness, name.clone())).or_insert(Unused {
                harness: harness.into(),
                name,
                ..Unused::default()
            });
            unused.tokens = unused.tokens.max(tokens as u64);
            unused.requests += requests;
            unused.dollars += tokens * price;
        }
    }
    let mut found = Vec::from_iter(found.into_values());
    found.sort_by(|a, b| b.dollars.total_cmp(&a.dollars).then(b.tokens.cmp(&a.tokens)));
    found
}

pub fn section(unused: &[Unused]) -> Option<Section> {
    let mut table = Table::new(&["tool", "harness", "tokens", "requests", "cost"]);
    for tool in unused.iter().take(SHOWN) {
        table.0.push(vec![
            tame(&tool.name),
            tame(&tool.harness),
            tool.tokens.to_string(),
            tool.requests.to_string(),
            dollars(tool.dollars),
        ]);
    }
    let note =
        format!("All {} cost about {}.", unused.len(), dollars(unused.iter().map(|tool| tool.dollars).sum()));
    let note = if unused.len() > SHOWN { note } else { String::new() };
    (!unused.is_empty()).then(|| Section { title: "Sent, and never called".into(), table, note })
}
