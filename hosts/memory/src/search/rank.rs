//! Orders sources by pins, words, stored roles and links.

use std::collections::HashSet;
use std::ops::Range;

use crate::error::within;
use crate::search::bm25::{Hit, Weights};
use crate::store::features::{Signals, roles_named};
use crate::{Memory, Result};

/// In characters.
pub const QUERY_LIMIT: usize = 10_000;
const BY_WORDS: usize = 60;
const BY_ROLE: usize = 16;
const LEAST_ROLE: f64 = 0.35;
const LINK_SEEDS: usize = 12;
const BY_LINK: usize = 16;
const ROLE_WEIGHT: f64 = 0.35;
const UNRESOLVED_WEIGHT: f64 = 0.1;
/// The share of its score that a source gives a neighbour, and that a superseded or suspect one keeps.
const DAMPING: f64 = 0.3;

pub struct Candidate {
    id: i64,
    pub reference: String,
    pub pinned: bool,
    /// An evaluator's answer, which outranks the local score.
    pub relevance: Option<f64>,
    pub(crate) passage: Option<Range<usize>>,
    pub(crate) linked: bool,
    pub(crate) superseded_by: Option<String>,
    pub(crate) is_suspect: bool,
    score: f64,
}

pub struct Ranking {
    pub candidates: Vec<Candidate>,
    pub(crate) weights: Weights,
}

impl Ranking {
    /// To be called again after relevances are set.
    pub fn sort(&mut self) {
        let relevance = |candidate: &Candidate| match candidate.superseded_by {
            Some(_) => candidate.relevance.map(|relevance| relevance * DAMPING),
            None => candidate.relevance,
        };
        self.candidates.sort_by(|a, b| {
            let by_relevance = relevance(b).unwrap_or(-1.0).total_cmp(&relevance(a).unwrap_or(-1.0));
            b.pinned.cmp(&a.pinned).then(by_relevance).then(b.score.total_cmp(&a.score)).then(b.id.cmp(&a.id))
        });
    }
}

/// The candidates while they are gathered.
struct Pool<'a> {
    memory: &'a Memory,
    roles: Vec<&'static str>,
    excluded: &'a HashSet<i64>,
    candidates: Vec<Candidate>,
}

impl Memory {
    /// A blank query finds the newest sources.
    pub fn rank(&self, query: &str) -> Result<Ranking> {
        within("the query's length", query.chars().count(), 0..=QUERY_LIMIT)?;
        self.read(|| {
            let (hits, weights) = self.search(query)?;
            let mut pool = Pool {
                memory: self,
                roles: roles_named(query),
                excluded: &HashSet::new(),
                candidates: Vec::new(),
            };
            pool.add_hits(hits)?;
            if query.trim().is_empty() {
                let newest =
                    self.column("SELECT id FROM sources ORDER BY id DESC LIMIT ?", [BY_WORDS as i64])?;
                (1..)
                    .zip(newest)
                    .try_for_each(|(place, id)| pool.add(id, 1.0 / f64::from(place)).map(drop))?;
            }
            pool.add_by_role()?;
            pool.finish(weights)
        })
    }

    /// These hits, the pins, and what is linked to them.
    pub(super) fn rank_hits(
        &self,
        hits: Vec<Hit>,
        weights: Weights,
        excluded: &HashSet<i64>,
    ) -> Result<Ranking> {
        let mut pool = Pool { memory: self, roles: Vec::new(), excluded, candidates: Vec::new() };
        pool.add_hits(hits)?;
        pool.finish(weights)
    }
}

impl Pool<'_> {
    /// Returns the source's candidate, new or old.
    fn add(&mut self, id: i64, score: f64) -> Result<Option<&mut Candidate>> {
        if let Some(at) = self.candidates.iter().position(|candidate| candidate.id == id) {
            return Ok(self.candidates.get_mut(at));
        }
        let sql = "SELECT ref, pinned, data FROM sources LEFT JOIN features ON source = id WHERE id = ?";
        let row: Option<(String, bool, Option<String>)> = self.memory.rows(sql, [id])?.pop();
        let Some((reference, pinned, data)) = row.filter(|_| !self.excluded.contains(&id)) else {
            return Ok(None);
        };
        let signals = data.map(|data| Signals::read(&data, &self.roles)).unwrap_or_default();
        let is_suspect = signals.injection > 0.5;
        let score = score + ROLE_WEIGHT * signals.role + UNRESOLVED_WEIGHT * signals.unresolved;
        self.candidates.push(Candidate {
            id,
            reference,
            pinned,
            relevance: None,
            passage: None,
            linked: false,
            superseded_by: None,
            is_suspect,
            score: if is_suspect { score * DAMPING } else { score },
        });
        Ok(self.candidates.last_mut())
    }

    fn add_hits(&mut self, hits: Vec<Hit>) -> Result<()> {
        let mut sources = HashSet::new();
        let best_of_each = hits.into_iter().filter(|hit| sources.insert(hit.source));
        for (place, hit) in (1..).zip(best_of_each).take(BY_WORDS) {
            if let Some(candidate) = self.add(hit.source, 1.0 / f64::from(place))? {
                candidate.passage = Some(hit.passage);
            }
        }
        Ok(())
    }

    fn finish(mut self, weights: Weights) -> Result<Ranking> {
        for id in self.memory.column("SELECT id FROM sources WHERE pinned", [])? {
            self.add(id, 0.0)?;
        }
        self.add_by_link()?;
        self.put_successors_first()?;
        let mut ranking = Ranking { candidates: self.candidates, weights };
        ranking.sort();
        Ok(ranking)
    }

    fn add_by_role(&mut self) -> Result<()> {
        if self.roles.is_empty() {
            return Ok(());
        }
        let newest: Vec<(i64, String)> =
            self.memory.rows("SELECT source, data FROM features ORDER BY source DESC LIMIT 500", [])?;
        let likelihoods = newest.iter().map(|(id, data)| (*id, Signals::read(data, &self.roles).role));
        let mut likely: Vec<_> = likelihoods.filter(|&(_, role)| role >= LEAST_ROLE).collect();
        likely.sort_by(|a, b| b.1.total_cmp(&a.1));
        likely.into_iter().take(BY_ROLE).try_for_each(|(id, _)| self.add(id, 0.0).map(drop))
    }

    fn add_by_link(&mut self) -> Result<()> {
        let mut seeds: Vec<_> =
            self.candidates.iter().map(|seed| (seed.pinned, seed.score, seed.id)).collect();
        seeds.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
        let mut neighbours = Vec::new();
        for (_, score, seed) in seeds.into_iter().take(LINK_SEEDS) {
            let linked = self.memory.column::<i64>(
                "SELECT target FROM links WHERE source = ?1 UNION SELECT source FROM links WHERE target = ?1
                 ORDER BY 1 DESC LIMIT ?2",
                [seed, BY_LINK as i64],
            )?;
            neighbours.extend(linked.into_iter().map(|id| (id, score * DAMPING)));
        }
        neighbours.retain(|(id, _)| self.candidates.iter().all(|candidate| candidate.id != *id));
        for (id, score) in neighbours.into_iter().take(BY_LINK) {
            if let Some(candidate) = self.add(id, score)? {
                candidate.linked = true;
            }
        }
        Ok(())
    }

    /// A superseded source gives its place to the end of the chain of those that replaced it.
    fn put_successors_first(&mut self) -> Result<()> {
        let sql = "SELECT id, ref FROM links JOIN sources ON id = source
                   WHERE target = ? AND relation = 'supersedes' ORDER BY id DESC LIMIT 1";
        for at in 0..self.candidates.len() {
            let (mut chain, mut successor) = (vec![self.candidates[at].id], None);
            while let Some((id, reference)) =
                self.memory.rows::<(i64, String)>(sql, [chain[chain.len() - 1]])?.pop()
                && !chain.contains(&id)
            {
                chain.push(id);
                successor = Some((id, reference));
            }
            let Some((id, reference)) = successor else { continue };
            let superseded = &mut self.candidates[at];
            let score = superseded.score;
            (superseded.score, superseded.superseded_by) = (score * DAMPING, Some(reference));
            if let Some(successor) = self.add(id, 0.0)? {
                successor.score = successor.score.max(score);
                successor.linked |= successor.passage.is_none();
            }
        }
        Ok(())
    }
}
