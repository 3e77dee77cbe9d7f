//! What was sent, so that it can be sent again. docs/storage.md gives the file format.
//!
//! A file is named by how its conversations begin, which is how a fork finds its past. That includes the
//! first reply, so runs that only share a prompt do not share a file.

pub mod record;
mod search;
mod version_1;

use xxhash_rust::xxh3::xxh3_64;

use crate::Error;
use crate::edit::in_force::Step;
use crate::outline::Outline;
use crate::store::{LEDGERS, Store};
use record::{Record, VERSION, Verdict};
use search::{Entry, Found, search};

/// After the opening words, these many anchors hold a call's id or else the user's next words.
const NAMING_ANCHORS: u32 = 2;
const OPENINGS_LIMIT: u64 = 64 << 10;

/// The records that lead to one conversation's latest request. They outlive their file.
#[derive(Default)]
pub struct Ledger {
    name: String,
    session: String,
    /// Of the file, if nobody else has changed it.
    size: Option<u64>,
    line: Vec<Entry>,
    others: Vec<u32>,
}

/// How the line differs after [`Ledger::follow`].
#[derive(Default)]
pub struct Followed {
    pub has_other_steps: bool,
    /// Some of what was sent can no longer be known.
    pub has_loss: bool,
    pub failure: Option<Error>,
}

fn file_name(hash: u128) -> String {
    format!("{LEDGERS}/{hash:032x}.jsonl")
}

fn own_file_name(outline: &Outline) -> String {
    let (opening, anchors) = (outline.opening_length(), outline.anchor_count());
    let naming = opening + NAMING_ANCHORS;
    file_name(outline.prefix_hash(if naming <= anchors { naming } else { opening.max(1).min(anchors) }))
}

impl Ledger {
    /// Makes the line end in the longest recorded request that this one extends.
    pub fn follow(&mut self, store: &dyn Store, session: &str, outline: &Outline) -> Followed {
        let is_prefix = |entry: &Entry| outline.begins_with(entry.record.anchors, entry.hash);
        let kept = self.line.iter().rposition(is_prefix).map_or(0, |last| last + 1);
        let mut followed = Followed::default();
        let left = self.line.split_off(kept);
        followed.has_other_steps = left.iter().any(|entry| !entry.record.verdict.steps.is_empty());

        let (name, session) = (own_file_name(outline), format!("{:016x}", xxh3_64(session.as_bytes())));
        let size = store.size(&name);
        let unsure_from = self.anchors() + u32::from(left.is_empty());
        let may_be_recorded =
            |anchors| self.others.binary_search(&(outline.prefix_hash(anchors) as u32)).is_ok();
        let is_known = (&name, &session, size) == (&self.name, &self.session, self.size)
            && !(unsure_from..=outline.anchor_count()).any(may_be_recorded);
        if is_known {
            for hash in left.into_iter().map(|entry| entry.hash as u32) {
                self.others.insert(self.others.partition_point(|&other| other < hash), hash);
            }
            return followed;
        }
        (self.name, self.session, self.size) = (name, session, size);
        match self.read(store, outline) {
            Ok(found) => self.adopt(found, outline, &mut followed),
            Err(error) => (self.size, followed.failure) = (Some(u64::MAX), Some(error)),
        }
        followed
    }

    fn read(&self, store: &dyn Store, outline: &Outline) -> Result<Found, Error> {
        let old = version_1::Anchors::of(outline);
        let file = store.read(&self.name, 0)?;
        let found = search([&[], &file], &self.session, outline, &old);
        let reach = found.line.last().map_or(0, |head| head.record.anchors);
        // The file of the opening words holds first requests, and all that version 1 recorded.
        let opening = file_name(old.opening_hash(outline));
        if opening == self.name || found.has_own && reach >= outline.anchor_from(outline.last_reply()) {
            return Ok(found);
        }
        Ok(search([&store.read(&opening, 0)?, &file], &self.session, outline, &old))
    }

    /// What is in memory stands if the file has lost some of it, and is written again with the next record.
    fn adopt(&mut self, mut found: Found, outline: &Outline, followed: &mut Followed) {
        // Another conversation that opens with the same words may be in another workspace.
        let appends = |step: &Step| matches!(step, Step::Add(edit) if !edit.system.is_empty());
        let is_foreign_opening = |head: &Entry| {
            head.record.session != self.session && head.record.anchors <= outline.opening_length()
        };
        let steps = || found.line.iter().flat_map(|entry| &entry.record.verdict.steps);
        if found.line.last().is_some_and(is_foreign_opening)
            && (steps().next().is_none() || steps().any(appends))
        {
            found.line.clear();
        }

        self.others = found.others;
        let reach = found.line.last().map_or(0, |head| head.record.anchors);
        let is_stored = |(ours, theirs): &(&Entry, &Entry)| ours.id.is_some() && ours.id == theirs.id;
        let stored = self.line.iter().zip(&found.line).take_while(is_stored).count();
        let is_behind =
            stored == found.line.len() || reach < self.anchors() || reach == self.anchors() && found.has_gap;
        if is_behind && !self.line.is_empty() {
            self.line[stored..].iter_mut().for_each(|entry| entry.id = None);
            return;
        }
        let mut differing = self.line[stored..].iter().chain(&found.line[stored..]);
        followed.has_other_steps |= differing.any(|entry| !entry.record.verdict.steps.is_empty());
        let lacks_a_request = reach < outline.anchor_from(outline.last_reply()) && outline.replies() > 1;
        followed.has_loss = found.has_gap || found.has_garbled_end && lacks_a_request;
        self.line = found.line;
    }

    /// Many runs may open with the same words, and their records are not to pile up in one file.
    pub fn needs_opening(&self) -> bool {
        self.head().is_none_or(|head| head.session != self.session)
            && self.size.is_none_or(|size| size < OPENINGS_LIMIT)
    }

    /// The request has no past.
    pub fn start_over(&mut self) {
        self.line.clear();
    }

    /// The latest request that this one extends.
    pub fn head(&self) -> Option<&Record> {
        self.line.last().map(|entry| &entry.record)
    }

    /// How many anchors that had.
    pub fn anchors(&self) -> u32 {
        self.head().map_or(0, |head| head.anchors)
    }

    pub fn unopened(&self) -> u32 {
        self.head().map_or(0, |head| head.unopened)
    }

    /// Oldest first.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record> + ExactSizeIterator {
        self.line.iter().map(|entry| &entry.record)
    }

    /// How many anchors a redacting stage had passed.
    pub fn checked_by(&self, stage: &str) -> u32 {
        let passed = |record: &&Record| record.verdict.checked.iter().any(|name| name == stage);
        self.records().rfind(passed).map_or(0, |record| record.anchors)
    }

    /// Records requests, each of the outline's first so many anchors, in one write. After a failure,
    /// [`Self::follow`] finds what reached the file.
    pub fn append(
        &mut self,
        store: &dyn Store,
        outline: &Outline,
        at: u64,
        requests: Vec<(u32, Verdict)>,
    ) -> Result<(), Error> {
        let known = self.line.len();
        for (anchors, verdict) in requests {
            let (session, hash) = (self.session.clone(), outline.prefix_hash(anchors));
            let past = self.head().map(Record::total).unwrap_or_default();
            let record = Record {
                v: VERSION,
                session,
                anchors,
                hash: format!("{hash:032x}"),
                parent: None,
                at,
                past,
                unopened: self.unopened(),
                verdict,
            };
            self.line.push(Entry { record, hash, id: None });
        }
        let stored = self.line.iter().rposition(|entry| entry.id.is_some()).map_or(0, |last| last + 1);
        let (mut text, mut parent) = (String::new(), self.line[..stored].last().and_then(|entry| entry.id));
        for entry in &mut self.line[stored..] {
            parent = Some(entry.record.write(parent, &mut text));
            entry.id = parent;
        }
        let appended = store.append(&self.name, text.as_bytes());
        if appended.is_ok() {
            self.size = self.size.map(|size| size.saturating_add(text.len() as u64));
            store.sync_soon(&self.name);
        } else {
            self.line[stored..].iter_mut().for_each(|entry| entry.id = None);
            self.line.truncate(known);
        }
        appended
    }
}
