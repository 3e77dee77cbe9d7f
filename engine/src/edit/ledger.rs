//! What was sent, so that it can be sent again. docs/storage.md gives the file format.
//!
//! Conversations that open with the same words share a file, which is how a fork finds its past.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::contract::Body;
use crate::edit::in_force::Step;
use crate::outline::Outline;
use crate::store::Store;

const VERSION: u32 = 1;

/// The checksum of a record's JSON.
pub type RecordId = u64;

/// One request.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    session: String,
    pub anchors: u32,
    hash: String,
    parent: Option<String>,
    /// Unix milliseconds.
    pub at: u64,
    #[serde(flatten)]
    verdict: Verdict,
}

/// What was decided for one request.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// The redacting stages that passed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checked: Vec<String>,
}

impl Record {
    fn parent(&self) -> Option<RecordId> {
        RecordId::from_str_radix(self.parent.as_ref()?, 16).ok()
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    name: String,
    session: String,
    read_up_to: u64,
    /// Bytes that this ledger has appended since it last read.
    written: u64,
    records: HashMap<RecordId, Record>,
    /// The latest record of each request hash: this session's, and any session's.
    own: HashMap<u128, RecordId>,
    any: HashMap<u128, RecordId>,
}

impl Ledger {
    /// Reads what other processes have recorded since the last call.
    pub fn sync(&mut self, store: &dyn Store, session: &str, outline: &Outline) -> Result<(), Error> {
        let is_user = |&anchor: &u32| *outline.body(outline.item_at(anchor)) == Body::User;
        let opening = (0..outline.anchor_count()).take_while(is_user).count() as u32;
        let name =
            format!("ledger/{:032x}.jsonl", outline.prefix_hash(opening.max(1).min(outline.anchor_count())));
        if name != self.name {
            *self = Ledger {
                name,
                session: format!("{:016x}", xxh3_64(session.as_bytes())),
                ..Ledger::default()
            };
        }
        let (size, unshared_size) =
            (store.size(&self.name), self.read_up_to + std::mem::take(&mut self.written));
        if size == Some(unshared_size) {
            self.read_up_to = unshared_size;
            return Ok(());
        }
        // If the file was deleted or cut, what it held has to be forgotten: records that name a lost parent
        // would be of no use after a restart. The newline that was read last is read again, to tell.
        let may_be_lost =
            size.is_some_and(|size| size < unshared_size || self.read_up_to == 0 && unshared_size > 0);
        self.read_up_to = self.read_up_to.saturating_sub(1);
        let bytes = store.read(&self.name, self.read_up_to)?;
        if may_be_lost || self.read_up_to > 0 && !bytes.starts_with(b"\n") {
            self.name.clear();
            return self.sync(store, session, outline);
        }
        let complete = memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1);
        self.read_up_to += complete as u64;
        for (id, record) in bytes[..complete].split(|&byte| byte == b'\n').filter_map(parse_line) {
            self.insert(id, record);
        }
        Ok(())
    }

    /// A record whose parent was lost is of no use: its edits would be only a part of what was sent.
    fn insert(&mut self, id: RecordId, record: Record) {
        let Ok(hash) = u128::from_str_radix(&record.hash, 16) else { return };
        if record.parent().is_some_and(|parent| !self.records.contains_key(&parent)) {
            return;
        }
        if record.session == self.session {
            self.own.insert(hash, id);
        }
        self.any.insert(hash, id);
        self.records.insert(id, record);
    }

    /// The longest recorded request that is a prefix of this one, its own session's first.
    pub fn longest_prefix(&self, outline: &Outline) -> Option<RecordId> {
        [&self.own, &self.any].into_iter().filter(|known| !known.is_empty()).find_map(|known| {
            (1..=outline.anchor_count())
                .rev()
                .find_map(|anchors| known.get(&outline.prefix_hash(anchors)).copied())
        })
    }

    pub fn record(&self, id: RecordId) -> &Record {
        &self.records[&id]
    }

    pub fn is_own(&self, id: RecordId) -> bool {
        self.record(id).session == self.session
    }

    /// This request and those before it, newest first.
    fn line(&self, id: Option<RecordId>) -> impl Iterator<Item = &Record> {
        std::iter::successors(id.map(|id| self.record(id)), |record| self.records.get(&record.parent()?))
    }

    /// Every step that led to this request, oldest first.
    pub fn steps(&self, id: Option<RecordId>) -> impl Iterator<Item = &Step> {
        self.line(id).collect::<Vec<_>>().into_iter().rev().flat_map(|record| &record.verdict.steps)
    }

    /// How many anchors a redacting stage had passed by this request.
    pub fn checked_by(&self, stage: &str, id: Option<RecordId>) -> u32 {
        self.line(id)
            .find(|record| record.verdict.checked.iter().any(|name| name == stage))
            .map_or(0, |record| record.anchors)
    }

    /// Records the first `anchors` anchors of the outline as a request.
    pub fn append(
        &mut self,
        store: &dyn Store,
        (outline, anchors): (&Outline, u32),
        parent: Option<RecordId>,
        at: u64,
        verdict: Verdict,
    ) -> Result<RecordId, Error> {
        let record = Record {
            v: VERSION,
            session: self.session.clone(),
            anchors,
            hash: format!("{:032x}", outline.prefix_hash(anchors)),
            parent: parent.map(|parent| format!("{parent:016x}")),
            at,
            verdict,
        };
        let json = serde_json::to_string(&record).expect("a record always serialises");
        let id = xxh3_64(json.as_bytes());
        // The first newline ends any line that a killed process left half written.
        let line = format!("\n[\"{id:016x}\",{json}]\n");
        store.append(&self.name, line.as_bytes())?;
        self.written += line.len() as u64;
        self.insert(id, record);
        Ok(id)
    }
}

fn parse_line(line: &[u8]) -> Option<(RecordId, Record)> {
    let (checksum, json) =
        str::from_utf8(line).ok()?.strip_prefix("[\"")?.strip_suffix(']')?.split_once("\",")?;
    let id = RecordId::from_str_radix(checksum, 16).ok().filter(|&id| id == xxh3_64(json.as_bytes()))?;
    serde_json::from_str(json).ok().filter(|record: &Record| record.v == VERSION).map(|record| (id, record))
}
