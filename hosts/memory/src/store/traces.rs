//! What the home holds of a source outside its database: evidence that was sent, and saved copies.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use jev_engine::edit::evidence;
use jev_engine::store::Store;
use jev_engine::turn::recall;

use super::database::{connect, rows};
use super::workspace::DATABASES;
use crate::search::pack::quoted_refs;
use crate::search::passages::line_hashes;
use crate::{Memory, Result};

/// A shorter text is found in others by chance.
const LEAST_PHRASE: usize = 8;
/// Each is searched for in every saved copy.
const PHRASE_LIMIT: usize = 256;

/// Which texts go with a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// Those that hold most of it, or are mostly part of it.
    Quotes,
    /// Only its own copy, since a live conversation may need to recall a text that merely resembles it.
    Same,
}

#[derive(Default)]
struct Traces {
    references: HashSet<String>,
    /// For each line, the sources that hold it, as positions in `line_counts`.
    lines: HashMap<u64, Vec<usize>>,
    line_counts: Vec<usize>,
    /// Sources of one line, which may stand inside a longer one.
    phrases: Vec<String>,
}

impl Traces {
    fn add(&mut self, text: &str) {
        let lines = line_hashes(text);
        lines.iter().for_each(|&line| self.lines.entry(line).or_default().push(self.line_counts.len()));
        self.line_counts.push(lines.len());
        let text = text.trim();
        if !text.contains('\n') && text.len() >= LEAST_PHRASE && self.phrases.len() < PHRASE_LIMIT {
            self.phrases.push(text.into());
        }
    }

    fn are_in(&self, text: &str, likeness: Likeness) -> bool {
        let (lines, mut shared) = (line_hashes(text), HashMap::<usize, usize>::new());
        for &source in lines.iter().filter_map(|line| self.lines.get(line)).flatten() {
            *shared.entry(source).or_default() += 1;
        }
        let is_alike = |(source, count): (usize, usize)| match likeness {
            Likeness::Quotes => 2 * count >= self.line_counts[source].min(lines.len()),
            // A hook's text has a few lines of fields, such as a file's path, that the copy lacks.
            Likeness::Same => 10 * count >= 9 * lines.len() && 2 * count >= self.line_counts[source],
        };
        quoted_refs(text).any(|reference| self.references.contains(reference))
            || shared.into_iter().any(is_alike)
            || likeness == Likeness::Quotes && self.phrases.iter().any(|phrase| text.contains(phrase))
    }
}

impl Memory {
    /// For sources that are about to be deleted.
    pub(super) fn erase_traces(&self, ids: &[i64], likeness: Likeness) -> Result<()> {
        let (mut gone, mut kept) = (Traces::default(), Traces::default());
        let doomed: HashSet<i64> = ids.iter().copied().collect();
        let sql = "SELECT id, ref FROM sources ORDER BY automatic, id DESC";
        for (id, reference) in self.rows::<(i64, String)>(sql, [])? {
            if doomed.contains(&id) {
                gone.add(&self.masked_text(id)?);
                gone.references.insert(reference);
            }
        }
        // Evidence may also quote a source that expired before anything removed its traces.
        let known = LazyCell::new(|| self.refs_in_home());
        let is_unknown = |reference: &str| known.as_ref().is_some_and(|known| !known.contains(reference));
        evidence::forget(&self.home, |text| {
            gone.are_in(text, likeness) || quoted_refs(text).any(is_unknown)
        })?;

        if likeness == Likeness::Same {
            // Agents read the same file for months, and today's copy is not the expired one.
            let sql = "SELECT max(id) FROM sources GROUP BY masked_sha256 HAVING count(*) > 1";
            for id in self.column(sql, [])?.into_iter().filter(|id| !doomed.contains(id)) {
                kept.add(&self.masked_text(id)?);
            }
        }
        if !ids.is_empty() {
            recall::forget(&self.home, |text| gone.are_in(text, likeness) && !kept.are_in(text, likeness))?;
        }
        Ok(())
    }

    /// Of every workspace. None if one cannot be read.
    fn refs_in_home(&self) -> Option<HashSet<String>> {
        let mut references = HashSet::new();
        for file in self.home.list(DATABASES).ok()?.iter().filter(|file| file.name.ends_with(".sqlite3")) {
            let connection = connect(&self.home.path().join(DATABASES).join(&file.name)).ok()?;
            let found: Vec<(String,)> = rows(&connection, "SELECT ref FROM sources", []).ok()?;
            references.extend(found.into_iter().map(|(reference,)| reference));
        }
        Some(references)
    }
}
