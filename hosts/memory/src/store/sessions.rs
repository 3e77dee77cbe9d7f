//! What is known of the sessions that sources came from.

use std::collections::HashSet;

use serde::Serialize;

use crate::{Memory, Result};

#[derive(Debug, Serialize)]
pub struct Status {
    pub database: String,
    pub sources: i64,
    pub characters: i64,
    pub pins: i64,
    pub links: i64,
    pub enriched: i64,
    /// The latest 20.
    pub sessions: Vec<Session>,
}

#[derive(Debug, Serialize)]
pub struct Session {
    pub session: String,
    pub harness: String,
    pub sources: i64,
    /// Unix seconds.
    pub last_seen: i64,
}

impl Memory {
    pub fn status(&self) -> Result<Status> {
        self.read(|| {
            let (sources, characters, pins, links, enriched) = self
                .rows(
                    "SELECT count(*), coalesce(sum(characters), 0), coalesce(sum(pinned), 0),
                     (SELECT count(*) FROM links), (SELECT count(*) FROM features) FROM sources",
                    [],
                )?
                .remove(0);
            let sessions = self.rows(
                "SELECT session, harness, count(*), max(created) / 1000 FROM sources
                 GROUP BY session, harness ORDER BY max(created) DESC LIMIT 20",
                [],
            )?;
            let session =
                |(session, harness, sources, last_seen)| Session { session, harness, sources, last_seen };
            let sessions = sessions.into_iter().map(session).collect();
            let database = self.file.display().to_string();
            Ok(Status { database, sources, characters, pins, links, enriched, sessions })
        })
    }

    /// Notes where the harness keeps the session.
    pub fn note_transcript(&self, session: &str, harness: &str, path: &str) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?)", [session, harness, path])
            .map(drop)
    }

    pub fn transcript(&self, session: &str, harness: &str) -> Result<Option<String>> {
        Ok(self
            .column("SELECT path FROM transcripts WHERE session = ? AND harness = ?", [session, harness])?
            .pop())
    }

    /// Notes that the session has this source in its context, so that it is not offered there.
    pub fn note_seen(&self, session: &str, reference: &str) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO seen SELECT ?, id FROM sources WHERE ref = ?",
            [session, reference],
        )
        .map(drop)
    }

    pub(crate) fn seen(&self, session: &str) -> Result<HashSet<i64>> {
        Ok(self.column("SELECT source FROM seen WHERE session = ?", [session])?.into_iter().collect())
    }

    /// After a compaction, everything may be offered again.
    pub fn clear_seen(&self, session: &str) -> Result<()> {
        self.execute("DELETE FROM seen WHERE session = ?", [session]).map(drop)
    }
}
