//! A Pi session is a tree of entries. What Pi would send is the branch that ends at the last one.

use std::collections::HashMap;

use jev_engine::base::json::{Fields, Json};
use jev_engine::compat::prune_kit;
use jev_engine::outline::format::Format;

use super::{Entry, Recording, Usage};

pub fn read<'a>(rows: &[Fields<'a>]) -> Recording<'a> {
    let mut recording = Recording::in_format(Format::Pi);
    recording.session =
        rows.iter().find(|row| row.string("type") == "session").map(|header| header.string("id").into());
    let branch = branch(rows);
    let saved = branch
        .iter()
        .rfind(|row| row.string("customType") == prune_kit::SCHEMA)
        .map(|row| row.object("data"));
    recording.prune_kit_receipts = saved
        .filter(|data| Some(&*data.string("session")) == recording.session.as_deref())
        .map(|data| data.get("receipts"));
    let edits: HashMap<_, _> = branch
        .iter()
        .filter(|row| row.string("type") == "context_edit")
        .map(|row| (row.string("targetId"), row.get("replacement")))
        .collect();
    let entry = |row: &Fields<'a>| message(row, edits.get(&row.string("id")).copied());

    for (position, row) in branch.iter().enumerate() {
        if row.string("type") == "compaction" {
            let by_id = || {
                branch.iter().position(|kept| kept.has("id") && kept.get("id") == row.get("firstKeptEntryId"))
            };
            let first_kept =
                row.get("firstKeptEntryIndex").raw().parse().ok().or_else(by_id).unwrap_or(position);
            let kept = branch[first_kept.min(position)..position]
                .iter()
                .filter_map(|row| entry(row))
                .map(Entry::carried);
            let summary = object(&[("role", "\"compactionSummary\""), ("summary", row.get("summary").raw())]);
            recording.histories.push(std::iter::once(summary).chain(kept).collect());
        } else if let Some(entry) = entry(row) {
            let message = row.object("message");
            let usage = message.object("usage");
            recording.note_model(message.get("model"));
            recording.current().push(entry.made(
                row.get("timestamp"),
                Usage::of(usage.get("input"), usage.get("cacheRead"), usage.get("cacheWrite")),
            ));
        }
    }
    recording
}

/// Sessions from before Pi had branches have no ids, and are read in order.
fn branch<'r, 'a>(rows: &'r [Fields<'a>]) -> Vec<&'r Fields<'a>> {
    if !rows.last().is_some_and(|last| last.has("parentId")) {
        return rows.iter().collect();
    }
    let mut by_id: HashMap<_, _> = rows.iter().map(|row| (row.string("id"), row)).collect();
    // Taking each entry out as it is visited ends a damaged file's cycle.
    let mut branch: Vec<_> = std::iter::successors(rows.last(), |row| {
        by_id.remove(&row.string("id"));
        by_id.remove(&row.get("parentId").string()?)
    })
    .collect();
    branch.reverse();
    branch
}

/// `replacement` is from Pi's own durable edit of this entry. Null omits the message.
fn message<'a>(row: &Fields<'a>, replacement: Option<Json<'a>>) -> Option<Entry<'a>> {
    let stored = match &*row.string("type") {
        "message" if row.get("message").is_object() => Entry::new(row.get("message").raw()),
        "custom_message" => object(&[
            ("role", "\"custom\""),
            ("customType", row.get("customType").raw()),
            ("content", row.get("content").raw()),
        ]),
        "branch_summary" => object(&[("role", "\"branchSummary\""), ("summary", row.get("summary").raw())]),
        _ => return None,
    };
    let Some(replacement) = replacement else { return Some(stored) };
    let content = replacement.fields().find("content")?.raw();
    let Some(old) = stored.json().fields().find("content").map(|old| old.range_in(&stored.text)) else {
        return Some(stored);
    };
    Some(Entry::new([&stored.text[..old.start], content, &stored.text[old.end..]].concat()))
}

fn object<'a>(members: &[(&str, &str)]) -> Entry<'a> {
    let members: Vec<String> = members.iter().map(|(key, json)| format!("\"{key}\":{json}")).collect();
    Entry::new(format!("{{{}}}", members.join(",")))
}
