//! Deletion and expiry.

use rusqlite::params;

use crate::{Memory, Result};

const DAY_MS: i64 = 86_400_000;
/// Sources per transaction, so that other writers get their turn and a killed hook keeps its progress.
const BATCH: usize = 200;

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
    pub fn expire(&self, now: i64, keep_days: u32) -> Result<usize> {
        let oldest = if keep_days == 0 { i64::MIN } else { now - i64::from(keep_days) * DAY_MS };
        self.delete(&self.column(
            "SELECT id FROM sources WHERE automatic AND NOT pinned AND created < ? UNION ALL
             SELECT id FROM sources WHERE expires IS NOT NULL AND NOT pinned AND expires <= ?",
            [oldest, now],
        )?)
    }

    /// Deletes nothing unless every ref is known.
    pub fn forget(&self, references: &[String]) -> Result<usize> {
        let ids = references.iter().map(|reference| Ok(self.find(reference)?.0));
        self.erase(&ids.collect::<Result<Vec<_>>>()?)
    }

    pub fn forget_all(
        &self,
        Selection { session, harness, before, with_pinned }: &Selection,
    ) -> Result<usize> {
        self.erase(&self.column(
            "SELECT id FROM sources WHERE session = coalesce(?, session) AND harness = coalesce(?, harness)
             AND created <= coalesce(?, created) AND (? OR NOT pinned)",
            params![session, harness, before, with_pinned],
        )?)
    }

    /// Also rewrites the index and empties the log, which would keep the words for a while.
    fn erase(&self, ids: &[i64]) -> Result<usize> {
        let count = self.delete(ids)?;
        if count > 0 {
            self.connection.execute_batch(
                "INSERT INTO words (words) VALUES ('optimize'); PRAGMA wal_checkpoint(TRUNCATE)",
            )?;
        }
        Ok(count)
    }

    fn delete(&self, ids: &[i64]) -> Result<usize> {
        let delete_one = |id: &i64| {
            self.execute(
                "DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE source = ?)",
                [id],
            )?;
            self.execute("DELETE FROM sources WHERE id = ?", [id])
        };
        let count = ids
            .chunks(BATCH)
            .map(|batch| self.write(|| batch.iter().map(delete_one).sum::<Result<usize>>()))
            .sum::<Result<usize>>()?;
        if count > 0 {
            self.execute(
                "DELETE FROM transcripts WHERE (session, harness) NOT IN (SELECT session, harness FROM sources)",
                [],
            )?;
        }
        Ok(count)
    }
}
