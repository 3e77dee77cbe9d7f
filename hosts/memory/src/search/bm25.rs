//! BM25 over passages, with work that does not grow with the store.
//!
//! FTS5's own `bm25()` reads every match of every word. Here the index only names candidates: the
//! newest matches of each word, and of the rarest common words together. The best are scored exactly.

use std::collections::{HashMap, HashSet};

use rusqlite::params;

use crate::search::terms::{Lexicon, plain_start, terms, words};
use crate::{Memory, Result};

/// Of a long query, this many terms are looked up and the rarest of them count.
const TERMS_LOOKED_UP: usize = 96;
const TERMS_USED: usize = 32;
const MATCHES_PER_TERM: usize = 400;
const MATCHES_PER_CONJUNCTION: usize = 40;
const PASSAGES_READ: usize = 600;
const PASSAGES_SCORED: usize = 120;
const K1: f64 = 1.2;
const B: f64 = 0.5;
const TYPICAL_TERMS: f64 = 150.0;

pub(super) const STOP_WORDS: [&str; 48] = [
    "a", "about", "an", "and", "are", "as", "at", "be", "by", "can", "did", "do", "does", "for", "from",
    "has", "have", "how", "i", "in", "is", "it", "me", "my", "of", "on", "or", "our", "please", "s", "so",
    "that", "the", "this", "to", "was", "we", "were", "what", "when", "where", "which", "who", "why", "will",
    "with", "you", "your",
];

/// A query's terms, each with its inverse document frequency.
#[derive(Default)]
pub(crate) struct Weights(Vec<(String, f64)>);

impl Weights {
    pub fn of(&self, term: &str) -> Option<f64> {
        self.0.iter().find(|(known, _)| known == term).map(|&(_, weight)| weight)
    }

    /// Scores one text after another.
    pub fn scorer(&self) -> impl FnMut(&[&str]) -> f64 {
        let position = |term: &String| self.0.iter().position(|(known, _)| known == term);
        let mut lexicon =
            Lexicon::new(move |terms| (terms.len(), terms.iter().filter_map(position).collect::<Vec<_>>()));
        let starts: Vec<[u8; 2]> =
            self.0.iter().filter_map(|(term, _)| term.as_bytes().first_chunk().copied()).collect();
        move |parts| {
            let (mut counts, mut length) = ([0.0; TERMS_USED], 0);
            for part in parts {
                // Stemming takes most of a search's time, and most words can be ruled out without it.
                let mut ruled_out = 0;
                let possible = words(part).filter(|word| {
                    let is_possible = plain_start(word).is_none_or(|start| starts.contains(&start));
                    ruled_out += usize::from(!is_possible);
                    is_possible
                });
                lexicon.visit(possible, |(terms, matched)| {
                    length += terms;
                    matched.iter().for_each(|&term| counts[term] += 1.0);
                });
                length += ruled_out;
            }
            let damping = K1 * (1.0 - B + B * length as f64 / TYPICAL_TERMS);
            self.0.iter().zip(counts).map(|((_, weight), count)| weight * count / (count + damping)).sum()
        }
    }
}

/// A passage, and where it lies in its source.
pub(crate) struct Hit {
    pub source: i64,
    pub passage: std::ops::Range<usize>,
    pub text: String,
    /// Empty for any passage but the first.
    pub origin: String,
    score: f64,
}

struct Term {
    text: String,
    weight: f64,
    /// Newest first.
    passages: Vec<i64>,
}

fn query_terms(query: &str) -> Vec<String> {
    let is_telling = |word: &&str| !STOP_WORDS.iter().any(|stop| stop.eq_ignore_ascii_case(word));
    let (has_telling, mut seen) = (words(query).any(|word| is_telling(&word)), HashSet::new());
    let chosen = words(query).filter(|word| !has_telling || is_telling(word));
    chosen.flat_map(terms).filter(|term| seen.insert(term.clone())).take(TERMS_LOOKED_UP).collect()
}

impl Memory {
    /// The passages that match, best first.
    pub(crate) fn search(&self, query: &str) -> Result<(Vec<Hit>, Weights)> {
        let terms = self.look_up(query)?;
        let candidates = self.candidates(&terms)?;
        let weights = Weights(terms.into_iter().map(|term| (term.text, term.weight)).collect());

        let (mut hits, mut scores, mut score) = (Vec::new(), HashMap::new(), weights.scorer());
        for passage in candidates.into_iter().take(PASSAGES_READ) {
            let found: Option<(i64, u32, String, String)> = self
                .rows(
                    "SELECT source, start, text, iif(start, '', origin)
                     FROM passages JOIN sources ON sources.id = source WHERE passages.id = ?",
                    [passage],
                )?
                .pop();
            let Some((source, start, text, origin)) = found else {
                continue;
            };
            let passage = start as usize..start as usize + text.len();
            // Agents read the same file again and again, and copies must not use up the places.
            let score = *scores
                .entry((origin.clone(), text.clone()))
                .or_insert_with_key(|(origin, text)| score(&[origin, text]));
            hits.push(Hit { source, passage, text, origin, score });
            if scores.len() == PASSAGES_SCORED {
                break;
            }
        }
        drop(score);
        hits.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.source.cmp(&a.source)));
        Ok((hits, weights))
    }

    /// The query's terms that occur at all, rarest first.
    fn look_up(&self, query: &str) -> Result<Vec<Term>> {
        let (oldest, newest): (i64, i64) = self
            .rows("SELECT coalesce((SELECT min(id) FROM passages), 0), coalesce((SELECT max(id) FROM passages), 0)", [])?
            .remove(0);
        let total = (newest - oldest + 1) as f64;
        let mut found = Vec::new();
        for text in query_terms(query) {
            let passages = self.matches([&text], MATCHES_PER_TERM)?;
            let Some(last) = passages.last() else { continue };
            // A common term is taken to be as common throughout as among the newest passages.
            let searched = if passages.len() < MATCHES_PER_TERM { total } else { (newest - last + 1) as f64 };
            let count = passages.len() as f64 * total / searched;
            found.push(Term { text, weight: ((total + 1.0) / (count + 0.5)).ln(), passages });
        }
        found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        found.truncate(TERMS_USED);
        Ok(found)
    }

    /// Passages, by the weight of the terms that they are known to hold.
    fn candidates(&self, terms: &[Term]) -> Result<Vec<i64>> {
        let mut held: HashMap<i64, u32> = HashMap::new();
        let mut credit = |passages: &[i64], bits: u32| {
            passages.iter().for_each(|&passage| *held.entry(passage).or_default() |= bits);
        };
        let (mut common, mut bits) = (Vec::new(), 0);
        let mut is_narrowing = true;
        for (at, term) in terms.iter().enumerate() {
            credit(&term.passages, 1 << at);
            // An old passage may hold only common terms. Each one added narrows the search for it.
            if is_narrowing && term.passages.len() == MATCHES_PER_TERM {
                common.push(&term.text);
                bits |= 1 << at;
                if common.len() > 1 {
                    let together = self.matches(common.iter().copied(), MATCHES_PER_CONJUNCTION)?;
                    credit(&together, bits);
                    is_narrowing = together.len() == MATCHES_PER_CONJUNCTION;
                }
            }
        }
        let weight = |bits: u32| -> f64 {
            terms.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1).map(|(_, term)| term.weight).sum()
        };
        let mut weighed: Vec<_> = held.into_iter().map(|(passage, bits)| (weight(bits), passage)).collect();
        weighed.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        Ok(weighed.into_iter().map(|(_, passage)| passage).collect())
    }

    /// The newest passages that hold all the terms. A term has no quote in it, so quoted it is only text.
    pub(super) fn matches<'a>(
        &self,
        terms: impl IntoIterator<Item = &'a String>,
        limit: usize,
    ) -> Result<Vec<i64>> {
        let quoted: Vec<String> = terms.into_iter().map(|term| format!("\"{term}\"")).collect();
        self.column(
            "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rowid DESC LIMIT ?",
            params![quoted.join(" AND "), limit as i64],
        )
    }
}
