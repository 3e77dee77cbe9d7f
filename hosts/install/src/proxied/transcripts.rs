//! What the harnesses' own transcripts tell of a conversation's tools and requests.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use serde_json::Value;

use super::claude_code;
use crate::harness::Harness;

pub struct Transcript {
    harness: Harness,
    pub path: PathBuf,
    /// Unix milliseconds.
    pub modified: u64,
}

/// The newest comes first. Claude Code's subagents are left out.
pub fn list(harness: Harness, root: &Path) -> Vec<Transcript> {
    let (folder, depth) = match harness {
        Harness::ClaudeCode => ("projects", 2),
        Harness::Codex => ("sessions", 4),
        Harness::Gemini => ("tmp", 3),
        _ => return Vec::new(),
    };
    let entries =
        walkdir::WalkDir::new(root.join(folder)).min_depth(depth).max_depth(depth).into_iter().flatten();
    let describe = |entry: walkdir::DirEntry| {
        entry.path().extension().filter(|extension| *extension == "jsonl")?;
        let modified =
            entry.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64;
        Some(Transcript { harness, path: entry.into_path(), modified })
    };
    let mut transcripts = Vec::from_iter(entries.filter_map(describe));
    transcripts.sort_by_key(|transcript| std::cmp::Reverse(transcript.modified));
    transcripts
}

impl Transcript {
    fn lines(&self) -> impl Iterator<Item = String> {
        File::open(&self.path).into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok))
    }

    fn records(&self) -> impl Iterator<Item = Value> {
        self.lines().filter_map(|line| serde_json::from_str(&line).ok())
    }

    /// It ends in the conversation's id.
    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    pub fn began_in(&self, project: &Path) -> bool {
        let folder = |record: Value| {
            Some(PathBuf::from(record["cwd"].as_str().or(record["payload"]["cwd"].as_str())?))
        };
        self.records().find_map(folder).is_some_and(|folder| folder == project)
    }

    /// In a message or a result the quotes would be escaped.
    pub fn names_recall(&self) -> bool {
        let names = [claude_code::RECALL, jev_engine::turn::request::RECALL_TOOL]
            .map(|name| format!(r#""name":"{name}""#));
        self.lines().any(|line| names.iter().any(|name| line.contains(name)))
    }

    /// The last request that a model answered in full was sent between these times.
    pub fn last_request(&self) -> Option<(u64, u64)> {
        let (mut asked, mut last) = (None, None);
        for record in self.records() {
            let time = record["timestamp"].as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
            let Some(time) = time.map(|time| time.as_millisecond() as u64) else { continue };
            let (kind, payload, message) = (&record["type"], &record["payload"], &record["message"]);
            let (is_prompt, is_reply) = match self.harness {
                Harness::Codex => (payload["role"] == "user", payload["type"] == "token_count"),
                Harness::Gemini => (kind == "user", kind == "gemini"),
                _ => {
                    (kind == "user", message["stop_reason"].is_string() && message["model"] != "<synthetic>")
                }
            };
            if is_prompt {
                asked = Some(time);
            } else if is_reply {
                last = asked.map(|asked| (asked, time));
            }
        }
        last
    }
}
