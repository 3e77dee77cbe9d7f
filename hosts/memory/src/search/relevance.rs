//! Evidence that nobody asked for. It is billed with every later request, so a shared word is not enough.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::bm25::{Hit, STOP_WORDS, Weights};
use super::passages::line_hash;
use super::terms::{terms, words};
use crate::store::sources::PROMPT_ORIGIN;
use crate::{Memory, Pack, QUERY_LIMIT, Result};

/// What people say to an agent, whatever the work is about.
static SMALL_TALK: LazyLock<HashSet<String>> =
    LazyLock::new(|| words(include_str!("small_talk.txt")).chain(STOP_WORDS).flat_map(terms).collect());

/// A passage shares half of a prompt's subject, or this many terms of a long one.
const ENOUGH_TERMS: usize = 10;
/// For a short note, the cosine between its terms and the prompt's.
const LEAST_COSINE: f64 = 0.25;
/// A term is rare if it is in this few passages, or its weight says one in fifty.
const RARE_PASSAGES: usize = 40;
const RARE_WEIGHT: f64 = 3.9;

/// What a passage has to do with a prompt's subject.
enum Bearing {
    None,
    /// Among much else. It is given only if the session has no better match.
    Mentions,
    IsAboutIt,
}

/// The terms that say what a text is about.
fn subject(text: &str) -> HashSet<String> {
    let is_telling = |term: &String| {
        !SMALL_TALK.contains(term) && term.len() > 1 && (term.len() > 2 || term.parse::<u8>().is_err())
    };
    words(text).flat_map(terms).filter(is_telling).collect()
}

impl Memory {
    /// What bears on `prompt` and is new to the session. With no prompt, as at its start, only the pins.
    pub(crate) fn evidence(
        &self,
        prompt: Option<&str>,
        session: &str,
        budget: usize,
    ) -> Result<Option<Pack>> {
        let text: String = prompt.unwrap_or_default().chars().take(QUERY_LIMIT).collect();
        let asked = subject(&text);
        if prompt.is_some() && asked.is_empty() {
            return Ok(None);
        }
        let query = Vec::from_iter(words(&text).filter(|word| !subject(word).is_empty())).join(" ");
        let ranking = self.read(|| {
            let ((mut hits, weights), seen) = (self.search(&query)?, self.seen(session)?);
            let rare = self.rare_terms(&asked, &weights)?;
            // Another session's read of the same file is another source, with the same lines.
            let seen_hits = hits.iter().filter(|hit| seen.contains(&hit.source));
            let mut seen_lines: HashSet<u64> =
                seen_hits.flat_map(|hit| hit.text.lines()).map(line_hash).collect();
            let mut has_better = false;
            hits.retain(|hit| {
                if seen.contains(&hit.source) {
                    has_better |= hit.origin != PROMPT_ORIGIN;
                    return false;
                }
                let is_given =
                    match bearing(hit, &asked, &rare, |line| !seen_lines.contains(&line_hash(line))) {
                        Bearing::IsAboutIt => true,
                        Bearing::Mentions => !has_better,
                        Bearing::None => false,
                    };
                seen_lines.extend(hit.text.lines().filter(|_| is_given).map(line_hash));
                is_given
            });
            self.rank_hits(hits, weights, &seen)
        })?;
        Ok(Some(self.pack(&ranking, budget)?).filter(|pack| !pack.evidence.is_empty()))
    }

    fn rare_terms<'a>(&self, terms: &'a HashSet<String>, weights: &Weights) -> Result<Vec<&'a String>> {
        let mut rare = Vec::new();
        for (term, weight) in terms.iter().filter_map(|term| Some((term, weights.of(term)?))) {
            if weight >= RARE_WEIGHT || self.matches([term], RARE_PASSAGES + 1)?.len() <= RARE_PASSAGES {
                rare.push(term);
            }
        }
        Ok(rare)
    }
}

fn bearing(hit: &Hit, asked: &HashSet<String>, rare: &[&String], is_news: impl Fn(&str) -> bool) -> Bearing {
    let news = Vec::from_iter(hit.text.lines().filter(|line| is_news(line))).join("\n");
    let mut held = subject(&news);
    if held.is_empty() || hit.origin == PROMPT_ORIGIN && held.is_subset(asked) {
        return Bearing::None;
    }
    // The origin says what a result is of, unless the session has some of that result already.
    if hit.origin != PROMPT_ORIGIN && hit.text.lines().all(is_news) {
        held.extend(subject(hit.origin.split_once(": ").map_or("", |(_, arguments)| arguments)));
    }
    let shared = asked.intersection(&held).count();
    if shared < 3 && !rare.iter().any(|&term| held.contains(term)) {
        Bearing::None
    } else if shared as f64 >= LEAST_COSINE * ((asked.len() * held.len()) as f64).sqrt() {
        Bearing::IsAboutIt
    } else if shared == asked.len() || shared >= ENOUGH_TERMS || shared >= 2 && 2 * shared >= asked.len() {
        Bearing::Mentions
    } else {
        Bearing::None
    }
}
