//! Finds where a line was seen before.

use std::hash::BuildHasher;

use jev_stage::Index;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::source::{Lead, Line, Source};

/// Only one line in this many bytes is indexed. Any run worth a pointer still holds one.
const SPACING: u32 = 40;
/// A shorter line, such as a closing brace, is indexed only for want of a better one.
const TELLING_LENGTH: usize = 12;
/// The newest places tried for a line, which keeps time linear when every line is alike.
const CANDIDATES: usize = 8;
const NONE: u32 = u32::MAX;

struct Entry {
    hash: u32,
    source: u32,
    start: u32,
    row: u32,
    /// The entry before it with the same hash.
    previous: u32,
}

#[derive(Default)]
pub struct Library {
    sources: Vec<Source>,
    entries: Vec<Entry>,
    newest: FxHashMap<u32, u32>,
}

/// A collision costs one comparison: matches are always checked against the text.
fn hash(body: &[u8]) -> u32 {
    FxBuildHasher.hash_one(body) as u32
}

impl Library {
    pub fn source_of(&self, item: Index) -> Option<&Source> {
        self.sources.binary_search_by_key(&item, |source| source.item).ok().map(|at| &self.sources[at])
    }

    pub fn add(&mut self, mut source: Source) {
        let number = self.sources.len() as u32;
        let (mut indexed_to, mut shown_to, mut last_number, mut is_ordered) = (0, 0, None, true);
        for line in source.lines() {
            if let Lead::Number(number) = line.lead {
                is_ordered &= last_number.replace(number) < Some(number);
            }
            // Spacing starts afresh after a gap, so it is the same whether a note or hidden text is there.
            if line.start != shown_to {
                indexed_to = line.start;
            }
            shown_to = line.end + 1;
            let body = source.body(line);
            let spacing = if body.trim_ascii().len() >= TELLING_LENGTH { SPACING } else { 2 * SPACING };
            if line.end - indexed_to < spacing {
                continue;
            }
            let hash = hash(body);
            let newest = self.newest.entry(hash).or_insert(NONE);
            // One place per source: the first has the longest run after it.
            if self.entries.get(*newest as usize).is_none_or(|entry| entry.source != number) {
                let previous = std::mem::replace(newest, self.entries.len() as u32);
                self.entries.push(Entry { hash, source: number, start: line.start, row: line.row, previous });
                indexed_to = line.end;
            }
        }
        source.is_ordered = is_ordered;
        self.sources.push(source);
    }

    /// Forgets the items from this one on.
    pub fn truncate(&mut self, item: Index) {
        let kept = self.sources.partition_point(|source| source.item < item);
        self.sources.truncate(kept);
        while let Some(entry) = self.entries.pop_if(|entry| entry.source as usize >= kept) {
            match entry.previous {
                NONE => self.newest.remove(&entry.hash),
                previous => self.newest.insert(entry.hash, previous),
            };
        }
    }

    /// Newest first.
    pub fn places(&self, body: &[u8]) -> impl Iterator<Item = (&Source, Line)> {
        let first = self.newest.get(&hash(body)).map(|&at| &self.entries[at as usize]);
        std::iter::successors(first, |entry| self.entries.get(entry.previous as usize))
            .take(CANDIDATES)
            .filter_map(|entry| {
                let source = &self.sources[entry.source as usize];
                Some((source, source.line_at(entry.start, entry.row)?))
            })
    }
}
