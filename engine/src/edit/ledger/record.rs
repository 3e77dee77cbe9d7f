//! One request in the ledger, and its line in the file. docs/storage.md gives the format.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::base::is_default;
use crate::edit::in_force::{EditId, Step};

pub const VERSION: u32 = 2;

/// The checksum of a record's JSON.
pub type RecordId = u64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub(super) v: u32,
    pub(super) session: String,
    pub anchors: u32,
    pub(super) hash: String,
    pub(super) parent: Option<String>,
    /// Unix milliseconds.
    pub at: u64,
    /// What the records before it hold, by which the loss of one can be judged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub past: Past,
    /// The anchors that version 1 recorded. Spans count their scripts and the output of those as written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unopened: u32,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Past {
    pub steps: u32,
    pub edits: EditId,
}

/// What was decided for one request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// The redacting stages that passed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<String>,
    /// A model that binds its thinking had signed some in this history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bound: bool,
    /// For how long after it pings were to renew the cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinged_ms: u64,
    /// Its group in a holdout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub held_out: Option<bool>,
}

impl Record {
    /// The past of the record after this one.
    pub fn total(&self) -> Past {
        let edits = self.verdict.steps.iter().filter(|step| matches!(step, Step::Add(_))).count();
        Past {
            steps: self.past.steps + self.verdict.steps.len() as u32,
            edits: self.past.edits + edits as u32,
        }
    }

    /// The first newline ends any line that a killed process left half written.
    pub fn write(&mut self, parent: Option<RecordId>, out: &mut String) -> RecordId {
        self.parent = parent.map(|parent| format!("{parent:016x}"));
        let json = serde_json::to_string(self).expect("a record always serialises");
        let id = xxh3_64(json.as_bytes());
        out.extend([&format!("\n[\"{id:016x}\","), &json, "]\n"]);
        id
    }
}

/// A line of the file, of which only the head has been read.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub id: RecordId,
    pub version: u32,
    pub session: &'a str,
    pub anchors: u32,
    pub hash: u128,
    pub parent: Option<RecordId>,
    json: &'a str,
}

impl<'a> Line<'a> {
    /// The checksum shows that we wrote it, so its first fields are in their order and hold no comma.
    pub fn read(line: &'a [u8]) -> Option<Line<'a>> {
        let (checksum, json) =
            str::from_utf8(line).ok()?.strip_prefix("[\"")?.strip_suffix(']')?.split_once("\",")?;
        let id = RecordId::from_str_radix(checksum, 16).ok().filter(|&id| id == xxh3_64(json.as_bytes()))?;
        let mut values =
            json.split(',').filter_map(|member| Some(member.split_once(':')?.1.trim_matches('"')));
        Some(Line {
            id,
            version: values.next()?.parse().ok().filter(|&version| version <= VERSION)?,
            session: values.next()?,
            anchors: values.next()?.parse().ok()?,
            hash: u128::from_str_radix(values.next()?, 16).ok()?,
            parent: RecordId::from_str_radix(values.next()?, 16).ok(),
            json,
        })
    }

    pub fn has_steps(self) -> bool {
        self.json.contains("\"steps\":[")
    }

    pub fn appends_to_system(self) -> bool {
        self.json.contains("\"system\":")
    }

    pub fn record(self) -> Option<Record> {
        serde_json::from_str(self.json).ok()
    }
}

pub fn lines(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let ends = memchr::memchr_iter(b'\n', file).chain([file.len()]);
    let lines = ends.scan(0, |start, end| Some(&file[std::mem::replace(start, end + 1)..end]));
    lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}
