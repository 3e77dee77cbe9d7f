//! Chooses the parts of one result that stay, and words the notes between them.

use std::cmp::Reverse;
use std::ops::Range;

use jev_stage::lines::{LineRange, NOTE_START, exits_badly, gutter, holds_note, label};
use jev_stage::{Conversation, Index, Status, Timing, ToolKind};

use crate::facts::Facts;
use crate::parts::{self, Fate, Part, around, keep};
use crate::{Terms, failure};

/// Of the head and of the tail, in bytes. What the model has yet to read keeps more of both.
const STALE_EDGE: usize = 120;
const ARRIVING_EDGE: usize = 300;
/// What a gap costs: its note, and the model's attention.
const NOTE_BYTES: usize = 32;
const LEAST_GAP: usize = 100;

/// The gaps in order, each with its note.
pub fn choose(
    conversation: &Conversation,
    index: Index,
    terms: &Terms,
    tool: &str,
    timing: Timing,
) -> Vec<(Range<usize>, String)> {
    let (text, item) = (conversation.text(index), conversation.item(index));
    let Some(output) = conversation.output(index).filter(|_| !holds_note(&text)) else { return Vec::new() };
    let (is_arriving, is_code) = (timing == Timing::OnArrival, output.call.kind == ToolKind::Read);
    let mut parts = parts::of(&text);
    for hidden in conversation.hidden(index) {
        // A splice within a line, such as a dropped colour code, leaves that line to be judged.
        let covered = around(&mut parts, hidden.range()).iter_mut();
        let is_within = |part: &&mut Part| {
            hidden.start as usize <= part.range.start && part.range.end <= hidden.end as usize
        };
        covered.filter(is_within).for_each(|part| part.fate = Fate::Hidden);
    }
    let open_bytes = |parts: &[Part]| {
        parts.iter().filter(|part| part.fate == Fate::Open).map(|part| part.text.len()).sum::<usize>()
    };
    // A saved copy masks credentials, so recall could not give them back.
    for kept in terms.needed.iter().cloned().chain(jev_secrets::find(&text)) {
        keep(around(&mut parts, kept).iter_mut(), usize::MAX);
    }
    keep_instructions(&mut parts, &item.joins);
    if terms.share > 0.0 {
        let edge = if is_arriving { ARRIVING_EDGE } else { STALE_EDGE };
        keep(parts.iter_mut(), edge);
        keep(parts.iter_mut().rev(), edge);
    }
    if output.status == Status::Error
        || exits_badly(&text)
        || !is_code && parts.iter().any(|part| failure::names_failed_test(part.text))
    {
        failure::keep_evidence(&mut parts, is_arriving);
    }
    keep_facts(
        &mut parts,
        (terms.share * text.len().saturating_sub(terms.replaced) as f32) as usize,
        is_code,
    );

    if is_arriving {
        // A pointer tells the model more than a cut would, in as few words.
        parts.iter_mut().filter(|part| part.fate == Fate::Hidden).for_each(|part| part.fate = Fate::Kept);
    }

    let is_one_gap = |a: &Part, b: &Part| {
        a.fate != Fate::Kept
            && b.fate != Fate::Kept
            && item.joins.binary_search(&(a.range.end as u32)).is_err()
    };
    let (mut gaps, mut newly_cut) = (Vec::new(), 0);
    let mut recall = format!("; {} ref {} returns any cut lines", label(tool), item.key);
    for run in parts.chunk_by(is_one_gap).filter(|run| run[0].fate != Fate::Kept) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let range = first.range.start..last.range.end;
        if range.len() >= LEAST_GAP + recall.len() || run.iter().any(|part| part.fate == Fate::Hidden) {
            newly_cut += open_bytes(run);
            gaps.push((
                range.clone(),
                note(&text, range, LineRange(first.row, last.row), &std::mem::take(&mut recall)),
            ));
        }
    }
    // Only to take the place of pointers is worth a batch's while too, since it frees what they name.
    if newly_cut < LEAST_GAP && terms.replaced == 0 { Vec::new() } else { gaps }
}

/// A note always has a line to itself, even in the middle of a line that it cuts.
fn note(text: &str, gap: Range<usize>, rows: LineRange, recall: &str) -> String {
    let before = if gap.start == 0 || text[..gap.start].ends_with('\n') { "" } else { "\n" };
    let after = if gap.end == text.len() || text[gap.end..].starts_with('\n') { "" } else { "\n" };
    let part = if before.is_empty() && after.is_empty() {
        String::new()
    } else {
        format!("{} bytes of ", gap.len())
    };
    format!("{before}{NOTE_START}{part}output {rows} cut{recall}]{after}")
}

/// What a harness appended to a result is meant to be followed, and may be there only once.
fn keep_instructions(parts: &mut [Part], joins: &[u32]) {
    let mut is_reminder = false;
    for part in parts.iter_mut().filter(|part| part.fate != Fate::Hidden) {
        is_reminder |= part.text.starts_with("<system-reminder>");
        if is_reminder {
            (part.fate, is_reminder) = (Fate::Kept, !part.text.contains("</system-reminder>"));
        }
    }
    // Text after a JSON envelope is the last string, and starts with a blank line.
    let last = joins
        .last()
        .map_or(parts.len(), |&join| parts.partition_point(|part| part.range.start <= join as usize));
    if parts[last..].iter().take(2).all(|part| part.text.is_empty()) {
        keep(parts[last..].iter_mut(), usize::MAX);
    }
}

fn keep_facts(parts: &mut [Part], mut room: usize, is_code: bool) {
    if room == 0 {
        return;
    }
    let mut facts = Facts::new(parts.len(), is_code);
    let mut ranked: Vec<(f32, usize)> = Vec::with_capacity(parts.len());
    for (at, part) in parts.iter().enumerate().filter(|(_, part)| part.fate != Fate::Hidden) {
        let value = facts.value(&part.text[gutter(part.text, true).map_or(0, |(_, length)| length)..]);
        if value > 0.0 && part.fate == Fate::Open {
            ranked.push((value / (part.text.len() + NOTE_BYTES) as f32, at));
        }
    }
    ranked.sort_unstable_by_key(|&(worth, at)| (Reverse(worth.to_bits()), at));
    for (_, at) in ranked {
        let has_neighbour = [at.wrapping_sub(1), at + 1]
            .iter()
            .any(|&near| parts.get(near).is_some_and(|part| part.fate == Fate::Kept));
        if let Some(left) =
            room.checked_sub(parts[at].text.len() + if has_neighbour { 0 } else { NOTE_BYTES })
        {
            (room, parts[at].fate) = (left, Fate::Kept);
        }
    }
}

pub fn stub_note(tool: &str, key: &str) -> String {
    format!(
        "{NOTE_START}the earlier result is shortened above; {} ref {key} returns it whole]\n",
        label(tool)
    )
}
