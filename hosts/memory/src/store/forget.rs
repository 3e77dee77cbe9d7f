//! Deletion and expiry.

use rusqlite::params;

use super::traces::Likeness;
use crate::{Memory, Result};

const DAY_MS: i64 = 86_400_000;
/// Deleting rewrites the index, so it takes along what is this close to its end: 12 hours of 30 days.
const EARLY_SHARE: i64 = 60;
/// Sources per transaction, so that other writers get their turn and a killed hook keeps its progress.
pub(super) const BATCH: usize = 200;

/// Every condition that is given must hold. With none, that is every source.
#[derive(Default)]
pub struct Selection {
    pub session: Option<String>,
    pub harness: Option<String>,
    /// Unix milliseconds.
    pub before: Option<i64>,
    pub with_pinned: bool,
}

impl Memory {
    /// Deletes what has outlived its lifetime. With `keep_days` 0, what hooks captured stays.
    pub fn expire(&self, now: i64, keep_days: u32) -> Result<()> {
        let timed = self.column(
            "SELECT id FROM sources WHERE expires IS NOT NULL AND NOT pinned AND expires <= ?",
            [now],
        )?;
        if !timed.is_empty() {
            self.erase(&timed, Likeness::Quotes)?;
        }
        let kept = i64::from(keep_days) * DAY_MS;
        let older = |age: i64| {
            self.column("SELECT id FROM sources WHERE automatic AND NOT pinned AND created < ?", [now - age])
        };
        if kept > 0 && !older(kept)?.is_empty() {
            self.erase(&older(kept - kept / EARLY_SHARE)?, Likeness::Same)?;
        }
        Ok(())
    }

    /// Deletes nothing unless every ref is known.
    pub fn forget(&self, references: &[String]) -> Result<usize> {
        let ids = references.iter().map(|reference| Ok(self.find(reference)?.0));
        self.erase(&ids.collect::<Result<Vec<_>>>()?, Likeness::Quotes)
    }

    pub fn forget_all(
        &self,
        Selection { session, harness, before, with_pinned }: &Selection,
    ) -> Result<usize> {
        let ids = self.column(
            "SELECT id FROM sources WHERE session = coalesce(?, session) AND harness = coalesce(?, harness)
             AND created <= coalesce(?, created) AND (? OR NOT pinned)",
            params![session, harness, before, with_pinned],
        )?;
        self.erase(&ids, Likeness::Quotes)
    }

    /// The other files go first, because they are found by the text.
    fn erase(&self, ids: &[i64], likeness: Likeness) -> Result<usize> {
        self.erase_traces(ids, likeness)?;
        let delete = |&id: &i64| {
            self.delete_text(id).and_then(|()| self.execute("DELETE FROM sources WHERE id = ?", [id]))
        };
        let batches =
            ids.chunks(BATCH).map(|batch| self.write(|| batch.iter().map(delete).sum::<Result<usize>>()));
        let count = batches.sum::<Result<usize>>()?;
        self.purge().map(|()| count)
    }

    pub(super) fn delete_text(&self, id: i64) -> Result<()> {
        self.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE source = ?)", [id])?;
        self.execute("DELETE FROM passages WHERE source = ?", [id])?;
        self.execute("DELETE FROM originals WHERE source = ?", [id]).map(drop)
    }

    /// Rewrites the index and empties the log, which would keep deleted words.
    pub(super) fn purge(&self) -> Result<()> {
        Ok(self.connection.execute_batch(
            "DELETE FROM transcripts WHERE (session, harness) NOT IN (SELECT session, harness FROM sources);
             INSERT INTO words (words) VALUES ('optimize');
             PRAGMA wal_checkpoint(TRUNCATE)",
        )?)
    }
}
