//! A manifest in words, for someone who is about to trust it.

use jev_engine::base::words::tame;
use jev_engine::contract::{Claim, Manifest};

fn listed<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    Some(Vec::from_iter(words).join(", ")).filter(|list| !list.is_empty()).unwrap_or("nothing".into())
}

pub fn describe(manifest: &Manifest, sha256: &str) -> String {
    let reads = manifest.reads;
    let reads = [
        (reads.system, "the system prompt"),
        (reads.user, "your messages"),
        (reads.prose, "the assistant's prose"),
        (reads.calls, "tool arguments"),
        (reads.results, "tool results"),
        (reads.native, "the whole of those messages, with reasoning and media"),
    ];
    let changes = manifest.claims.iter().map(|claim| match claim {
        Claim::ToolResultRead => "the results of file reads",
        Claim::ToolResultAny => "any tool result",
        Claim::AssistantProse => "the assistant's prose",
        Claim::MessageRemove => "which assistant messages are sent",
        Claim::SystemAppend => "the end of the system prompt",
    });
    let order = match manifest.redacts {
        true => "first: what it hides cannot be recalled, and if it fails, tool results are withheld".into(),
        false => format!("at priority {}", manifest.priority),
    };
    format!(
        "{} {}\n  sha256      {sha256}\n  may read    {}\n  may change  {}\n  runs        {order}",
        tame(&manifest.name),
        tame(&manifest.version),
        listed(reads.into_iter().filter_map(|(is_read, words)| is_read.then_some(words))),
        listed(changes),
    )
}
