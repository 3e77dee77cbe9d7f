//! Chooses the lines of one result that stay, and words the notes between them.

use std::ops::Range;

use jev_stage::lines::{LineRange, NOTE_START, exits_badly, gutter, holds_note, label, lines};
use jev_stage::{Conversation, Index, Status, Timing, ToolKind};

use crate::Terms;
use crate::facts::{Facts, reports_error};

/// Of the head and of the tail, in bytes. What the model has yet to read keeps more of both.
const STALE_EDGE: usize = 120;
const ARRIVING_EDGE: usize = 700;
/// A failure keeps its error lines, up to this many bytes.
const ERROR_BYTES: usize = 4000;
/// What a gap costs: its note, and the model's attention.
const NOTE_BYTES: usize = 32;
const LEAST_GAP: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Open,
    Kept,
    /// An earlier edit hides it already.
    Hidden,
}

struct Line<'a> {
    range: Range<usize>,
    text: &'a str,
    fate: Fate,
}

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
    let mut lines: Vec<Line> =
        lines(&text).map(|(range, text)| Line { range, text, fate: Fate::Open }).collect();
    for hidden in conversation.hidden(index) {
        // A splice within a line, such as a dropped colour code, leaves that line to be judged.
        let covered = overlapping(&mut lines, hidden.range());
        if covered.len() > 1 || covered.first().is_some_and(|line| line.range == hidden.range()) {
            covered.iter_mut().for_each(|line| line.fate = Fate::Hidden);
        }
    }
    let shown: usize = lines.iter().filter(|line| line.fate == Fate::Open).map(|line| line.text.len()).sum();
    for needed in &terms.needed {
        keep(overlapping(&mut lines, needed.clone()).iter_mut(), usize::MAX);
    }
    keep_instructions(&mut lines, &item.joins);
    if terms.share > 0.0 {
        let edge = if timing == Timing::OnArrival { ARRIVING_EDGE } else { STALE_EDGE };
        keep(lines.iter_mut(), edge);
        keep(lines.iter_mut().rev(), edge);
    }
    if output.status == Status::Error || exits_badly(&text) {
        keep(lines.iter_mut().filter(|line| reports_error(line.text)), ERROR_BYTES);
    }
    keep_facts(&mut lines, (terms.share * shown as f32) as usize, output.call.kind == ToolKind::Read);

    let mut gaps: Vec<(Range<usize>, String)> = Vec::new();
    let is_one_gap = |a: &Line, b: &Line| {
        a.fate != Fate::Kept
            && b.fate != Fate::Kept
            && item.joins.binary_search(&(a.range.end as u32)).is_err()
    };
    let mut row = 1;
    for run in lines.chunk_by(is_one_gap) {
        let (rows, range) =
            (LineRange(row, row + run.len() as u32 - 1), run[0].range.start..run[run.len() - 1].range.end);
        row += run.len() as u32;
        let recall = if gaps.is_empty() {
            format!("; {} ref {} returns any cut lines", label(tool), item.key)
        } else {
            String::new()
        };
        if run[0].fate != Fate::Kept
            && (range.len() >= LEAST_GAP + recall.len() || run.iter().any(|line| line.fate == Fate::Hidden))
        {
            gaps.push((range, format!("{NOTE_START}output {rows} cut{recall}]")));
        }
    }
    gaps
}

fn overlapping<'l, 'a>(lines: &'l mut [Line<'a>], range: Range<usize>) -> &'l mut [Line<'a>] {
    let first = lines.partition_point(|line| line.range.end < range.start);
    let count = lines[first..].partition_point(|line| line.range.start <= range.end);
    &mut lines[first..first + count]
}

/// Keeps these lines, in order, for as long as they fit.
fn keep<'l, 'a: 'l>(lines: impl Iterator<Item = &'l mut Line<'a>>, mut room: usize) {
    for line in lines.filter(|line| line.fate != Fate::Hidden) {
        let Some(left) = room.checked_sub(line.text.len() + 1) else { return };
        (room, line.fate) = (left, Fate::Kept);
    }
}

/// What a harness appended to a result is meant to be followed, and may be there only once.
fn keep_instructions(lines: &mut [Line], joins: &[u32]) {
    let mut is_reminder = false;
    for line in lines.iter_mut().filter(|line| line.fate != Fate::Hidden) {
        is_reminder |= line.text.starts_with("<system-reminder>");
        if is_reminder {
            line.fate = Fate::Kept;
        }
        is_reminder &= !line.text.contains("</system-reminder>");
    }
    // Text after a JSON envelope is the last string, and starts with a blank line.
    let last = joins
        .last()
        .map_or(lines.len(), |&join| lines.partition_point(|line| line.range.start <= join as usize));
    if lines[last..].iter().take(2).all(|line| line.text.is_empty()) {
        keep(lines[last..].iter_mut(), usize::MAX);
    }
}

fn keep_facts(lines: &mut [Line], mut room: usize, is_code: bool) {
    if room == 0 {
        return;
    }
    let mut facts = Facts::new(lines.len(), is_code);
    let mut ranked: Vec<(f32, usize)> = Vec::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.fate != Fate::Hidden) {
        let value = facts.value(&line.text[gutter(line.text, true).map_or(0, |(_, length)| length)..]);
        if value > 0.0 && line.fate == Fate::Open {
            ranked.push((value / (line.text.len() + NOTE_BYTES) as f32, at));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, at) in ranked {
        let has_neighbour = [at.wrapping_sub(1), at + 1]
            .iter()
            .any(|&near| lines.get(near).is_some_and(|line| line.fate == Fate::Kept));
        if let Some(left) =
            room.checked_sub(lines[at].text.len() + if has_neighbour { 0 } else { NOTE_BYTES })
        {
            (room, lines[at].fate) = (left, Fate::Kept);
        }
    }
}

pub fn stub_note(tool: &str, key: &str) -> String {
    format!(
        "{NOTE_START}the earlier result is shortened above; {} ref {key} returns it whole]\n",
        label(tool)
    )
}
