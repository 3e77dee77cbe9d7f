//! Masks anew what release 0.1.0 stored, since its rules missed many credentials.

use jev_engine::base::canonical::sha256;
use jev_engine::base::secrets::mask;
use jev_engine::edit::evidence;
use rusqlite::params;

use super::forget::BATCH;
use super::sources::index;
use crate::{Error, Memory, Result};

pub const SEALS: &str = include_str!("seals.sql");

impl Memory {
    /// Refs, pins and links stay as they are.
    pub(super) fn remask(&self) -> Result<()> {
        let sql = "SELECT name FROM sqlite_schema WHERE name = 'sources_unsealed'";
        let has_seals = || self.column::<String>(sql, []).map(|found| !found.is_empty());
        if !has_seals()? {
            // Another process may have come first.
            self.write(|| Ok(self.connection.execute_batch(if has_seals()? { "" } else { SEALS })?))?;
        }
        let sql = "SELECT id, ref, automatic FROM sources WHERE seal IS NULL";
        let unsealed: Vec<(i64, String, bool)> = self.rows(sql, [])?;
        if unsealed.is_empty() {
            return Ok(());
        }
        evidence::forget(&self.home, |text| mask(text) != text)?;
        for batch in unsealed.chunks(BATCH) {
            self.write(|| {
                batch.iter().try_for_each(|(id, reference, automatic)| self.seal(*id, reference, *automatic))
            })?;
        }
        self.purge()
    }

    fn seal(&self, id: i64, reference: &str, automatic: bool) -> Result<()> {
        let source = match self.source(reference) {
            // It goes on failing its check, and so is never returned.
            Err(Error::Damaged(_) | Error::Missing(_)) => {
                return self
                    .execute("UPDATE sources SET seal = coalesce(seal, ref) WHERE id = ?", [id])
                    .map(drop);
            }
            source => source?,
        };
        // Starting from the masked text, nothing comes to light that was hidden before.
        let [session, harness, origin, text] =
            [&source.session, &source.harness, &source.origin, &source.text].map(|field| mask(field));
        let original = source.original.as_ref().unwrap_or(&source.text);
        let original = if automatic { mask(original) } else { original.clone() };
        let content_sha256 = sha256(&original);
        if text != source.text || origin != source.origin || content_sha256 != source.sha256 {
            self.delete_text(id)?;
            self.insert_text(
                id,
                &index(&text, &origin),
                Some(&*original).filter(|&original| original != text),
            )?;
        }
        let seal = self.reference(&session, &harness, &origin, &content_sha256);
        self.execute(
            "UPDATE sources SET seal = ?, session = ?, harness = ?, origin = ?, masked_sha256 = ? WHERE id = ?",
            params![seal, session, harness, origin, sha256(&text), id],
        )
        .map(drop)
    }
}
