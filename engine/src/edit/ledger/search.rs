//! Finds, in a conversation's files, the records that lead to a request. No other record is parsed or kept.

use std::collections::HashMap;

use super::record::{Line, Past, Record, RecordId, VERSION, lines};
use super::version_1;
use crate::outline::Outline;

pub struct Entry {
    pub record: Record,
    pub hash: u128,
    /// None until it is in the conversation's file as it is here.
    pub id: Option<RecordId>,
}

#[derive(Default)]
pub struct Found {
    /// Oldest first.
    pub line: Vec<Entry>,
    /// The ends of the other records' hashes, sorted.
    pub others: Vec<u32>,
    /// A record in the line is gone, and its steps with it.
    pub has_gap: bool,
    /// A line after the last of them is cut or garbled.
    pub has_garbled_end: bool,
    /// The session has a record among those that the request extends.
    pub has_own: bool,
}

struct Candidate<'a> {
    line: Line<'a>,
    /// As the outline counts them.
    anchors: u32,
    parent: Option<usize>,
    is_orphan: bool,
    is_in_own_file: bool,
}

/// `files` are the file of the opening words, if that is to be read, and the conversation's own.
pub fn search(files: [&[u8]; 2], session: &str, outline: &Outline, old: &version_1::Anchors) -> Found {
    let (mut found, mut candidates, mut places) = (Found::default(), Vec::<Candidate>::new(), HashMap::new());
    let mut before_garbled = None;
    for (line, is_in_own_file) in files
        .into_iter()
        .zip([false, true])
        .flat_map(|(file, is_own)| lines(file).map(move |line| (line, is_own)))
    {
        let Some(line) = Line::read(line) else {
            before_garbled = Some(candidates.len());
            continue;
        };
        let anchors = match line.version {
            1 => old.count(line.anchors, line.hash),
            _ => outline.begins_with(line.anchors, line.hash).then_some(line.anchors),
        };
        let Some(anchors) = anchors else {
            found.others.extend(is_in_own_file.then_some(line.hash as u32));
            continue;
        };
        let parent = line.parent.and_then(|parent| places.get(&parent).copied());
        // What is left of its past is the best that can be known.
        let is_orphan = line.parent.is_some() && parent.is_none();
        let parent = if is_orphan { best(&candidates, line.session, anchors) } else { parent };
        places.insert(line.id, candidates.len());
        candidates.push(Candidate { line, anchors, parent, is_orphan, is_in_own_file });
    }

    let head = best(&candidates, session, u32::MAX);
    found.has_garbled_end = before_garbled.is_some_and(|count| head.is_none_or(|head| head < count));
    found.has_own = candidates.iter().any(|candidate| candidate.line.session == session);
    let chain: Vec<usize> = ancestry(&candidates, head).collect();
    let (mut past, mut is_as_stored) = (Past::default(), true);
    for &Candidate { line, anchors, is_orphan, is_in_own_file, .. } in
        chain.iter().rev().map(|&at| &candidates[at])
    {
        let renumbered = |mut record| old.renumber(&mut record).map(|()| record);
        let record = if line.version == 1 { line.record().and_then(renumbered) } else { line.record() };
        let Some(record) = record else {
            (found.has_gap, is_as_stored) = (true, false);
            continue;
        };
        found.has_gap |= is_orphan && (line.version == 1 || record.past.steps != past.steps);
        is_as_stored &= is_in_own_file && !is_orphan && line.version == VERSION;
        let hash = outline.prefix_hash(anchors);
        let past_now = if line.version == 1 { past } else { record.past };
        let unopened = if line.version == 1 { anchors } else { record.unopened };
        let record =
            Record { v: VERSION, unopened, anchors, hash: format!("{hash:032x}"), past: past_now, ..record };
        past = record.total();
        found.line.push(Entry { record, hash, id: is_as_stored.then_some(line.id) });
    }
    let is_unused = |at: &usize| chain.binary_search_by(|used| at.cmp(used)).is_err();
    found.others.extend((0..candidates.len()).filter(is_unused).map(|at| candidates[at].line.hash as u32));
    found.others.sort_unstable();
    found.others.dedup();
    found.others.shrink_to_fit();
    found
}

fn ancestry(candidates: &[Candidate], from: Option<usize>) -> impl Iterator<Item = usize> {
    std::iter::successors(from, |&at| candidates[at].parent)
}

/// The longest of up to `most` anchors, and of equal ones the session's own and then the latest. Another
/// session's longer one counts only if it went on from what this one sent, as after a change of API key.
fn best(candidates: &[Candidate], session: &str, most: u32) -> Option<usize> {
    let mut ranked: Vec<usize> = (0..candidates.len()).filter(|&at| candidates[at].anchors <= most).collect();
    let is_own = |at: usize| candidates[at].line.session == session;
    ranked.sort_by_key(|&at| std::cmp::Reverse((candidates[at].anchors, is_own(at), at)));
    let Some(&own) = ranked.iter().find(|&&at| is_own(at)) else { return ranked.first().copied() };
    let last_change = ancestry(candidates, Some(own)).find(|&at| candidates[at].line.has_steps());
    let has_evidence =
        |from| ancestry(candidates, Some(from)).any(|at| candidates[at].line.appends_to_system());
    let goes_on = |&at: &usize| match last_change {
        Some(change) if !ancestry(candidates, Some(at)).any(|at| at == change) => false,
        _ => has_evidence(at) == has_evidence(own),
    };
    ranked.into_iter().find(goes_on)
}
