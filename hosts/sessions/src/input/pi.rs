//! A Pi session is a tree of entries. What Pi would send is the branch that ends at the last one.

use std::collections::{HashMap, HashSet};

use jev_engine::base::json::{Fields, Json};
use jev_engine::compat::prune_kit;
use jev_engine::outline::format::Format;
use jev_engine::provider::usage::Usage;

use super::log::Log;
use super::recording::{Entry, Recording, Reply, count, key, object, usage_of};

const KNOWN_ROWS: [&str; 12] = [
    "branch_summary",
    "compaction",
    "context_edit",
    "custom",
    "custom_message",
    "label",
    "message",
    "model_change",
    "session",
    "session_info",
    "thinking_level_change",
    "usage",
];

/// Any row may turn out to be on the branch, so all are kept until the end.
#[derive(Default)]
pub struct Session(Vec<String>);

impl Log for Session {
    fn row(&mut self, _: &Fields, text: &str) -> Option<Recording<'static>> {
        self.0.push(text.into());
        None
    }

    fn finish(&mut self) -> Option<Recording<'static>> {
        Some(read(&Vec::from_iter(self.0.iter().map(|row| Json::trusted(row).fields()))).into_owned())
    }
}

fn reply(row: &Fields) -> Reply {
    // A summary, or a request that kept the cache warm, has its usage in the row itself.
    let message = row.find("message").map_or_else(|| row.clone(), Json::fields);
    let counts = message.object("usage");
    let usage = usage_of(
        counts.get("input"),
        counts.get("cacheRead"),
        counts.get("cacheWrite"),
        count(counts.get("output")),
    );
    let usage = usage.map(|usage| Usage { cache_write_1h: count(counts.get("cacheWrite1h")), ..usage });
    let id = usage
        .filter(|_| row.has("id"))
        .map(|usage| key((row.get("id").raw(), row.get("timestamp").raw(), usage.input)));
    Reply { id, ..Reply::new(row.get("timestamp"), message.get("model"), usage) }
}

fn read<'a>(rows: &[Fields<'a>]) -> Recording<'a> {
    let mut recording = Recording::by("pi", Format::Pi);
    if let Some(header) = rows.iter().find(|row| row.string("type") == "session") {
        recording.session = Some(header.string("id").into());
        recording.note_folder(header.get("cwd"));
    }
    let branch = branch(rows);
    let on_branch: HashSet<_> = branch.iter().map(|&row| std::ptr::from_ref(row)).collect();
    for row in rows {
        let kind = row.string("type");
        if kind != "message" || !on_branch.contains(&std::ptr::from_ref(row)) {
            recording.set_aside([reply(row)]);
        }
        if !KNOWN_ROWS.contains(&&*kind) {
            recording.note_unknown(&kind);
        }
    }
    let saved = branch
        .iter()
        .rfind(|row| row.string("customType") == prune_kit::SCHEMA)
        .map(|row| row.object("data"));
    recording.prune_kit_receipts = saved
        .filter(|data| Some(&*data.string("session")) == recording.session.as_deref())
        .map(|data| data.get("receipts").raw().into());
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
            let summary = made(&[("role", "\"compactionSummary\""), ("summary", row.get("summary").raw())]);
            recording.histories.push(std::iter::once(summary).chain(kept).collect());
        } else if let Some(entry) = entry(row) {
            recording.note_model(row.object("message").get("model"));
            recording.current().push(entry.of(if row.has("message") {
                reply(row)
            } else {
                Reply::default()
            }));
        }
    }
    recording
}

/// Sessions from before Pi had branches have no ids, and are read in order.
fn branch<'r, 'a>(rows: &'r [Fields<'a>]) -> Vec<&'r Fields<'a>> {
    if !rows.last().is_some_and(|last| last.has("parentId")) {
        return rows.iter().collect();
    }
    let positions: HashMap<_, _> = rows.iter().enumerate().map(|(at, row)| (row.string("id"), at)).collect();
    let mut unvisited = vec![true; rows.len()];
    let parent = |&at: &usize| {
        // This ends a damaged file's cycle.
        unvisited[at] = false;
        // A parent on a damaged line most likely followed the row before that.
        let parent = positions.get(&rows[at].get("parentId").string()?).copied().or(at.checked_sub(1))?;
        unvisited[parent].then_some(parent)
    };
    let mut branch: Vec<_> =
        std::iter::successors(Some(rows.len() - 1), parent).map(|at| &rows[at]).collect();
    branch.reverse();
    branch
}

/// `replacement` is from Pi's own durable edit of this entry. Null omits the message.
fn message<'a>(row: &Fields<'a>, replacement: Option<Json<'a>>) -> Option<Entry<'a>> {
    let stored = match &*row.string("type") {
        "message" if row.get("message").is_object() => Entry::new(row.get("message").raw()),
        "custom_message" => made(&[
            ("role", "\"custom\""),
            ("customType", row.get("customType").raw()),
            ("content", row.get("content").raw()),
        ]),
        "branch_summary" => made(&[("role", "\"branchSummary\""), ("summary", row.get("summary").raw())]),
        _ => return None,
    };
    let Some(replacement) = replacement else { return Some(stored) };
    let content = replacement.fields().find("content")?.raw();
    let Some(old) = stored.json().fields().find("content").map(|old| old.range_in(&stored.text)) else {
        return Some(stored);
    };
    Some(Entry::new([&stored.text[..old.start], content, &stored.text[old.end..]].concat()))
}

fn made<'a>(members: &[(&str, &str)]) -> Entry<'a> {
    Entry::new(object(members))
}
