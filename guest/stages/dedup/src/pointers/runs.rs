//! Picks the runs of an arriving result that are worth a pointer.

use std::ops::Range;

use super::index::Library;
use super::source::{Lens, Line, Source};

/// A pointer is harder to read than the lines, so it has to save at least this much.
const LEAST_SAVING: usize = 40;
/// No note is shorter.
const SHORTEST_NOTE: usize = 60;
/// After a first match, a better one may start this many bytes further on.
const LOOKAHEAD: u32 = 160;
/// Fewer lines do not show that their leading numbers are line numbers.
const LEAST_RENUMBERED_LINES: u32 = 3;

#[derive(Clone, Copy)]
pub struct Stretch {
    pub first: Line,
    pub last: Line,
    /// Every line has the number after the one before it.
    is_counted: bool,
}

impl Stretch {
    fn of(line: Line) -> Stretch {
        Stretch { first: line, last: line, is_counted: line.number.is_some() }
    }

    pub fn bytes(&self) -> Range<usize> {
        self.first.start as usize..self.last.end as usize
    }

    pub fn rows(&self) -> u32 {
        self.last.row - self.first.row + 1
    }

    pub fn numbers(&self) -> Option<(u32, u32)> {
        self.first.number.zip(self.last.number).filter(|_| self.is_counted)
    }
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub ours: Stretch,
    pub source: &'a Source,
    pub theirs: Stretch,
}

fn counts_on(line: Line, next: Line) -> bool {
    line.number
        .is_some_and(|number| number.checked_add(1).is_some_and(|expected| next.number == Some(expected)))
}

/// Line numbers may be dropped only if the note can give them back: as a range, or not at all.
fn is_regular(line: Line, next: Line) -> bool {
    counts_on(line, next) || line.number.is_none() && next.number.is_none()
}

/// The longest run through these two lines that starts no earlier than `floor`.
fn extend<'a>(
    arriving: &Source,
    ours: Line,
    source: &'a Source,
    theirs: Line,
    floor: u32,
    exact: bool,
) -> Option<Run<'a>> {
    let equal = |ours, theirs| {
        if exact {
            arriving.whole(ours) == source.whole(theirs)
        } else {
            arriving.body(ours) == source.body(theirs)
        }
    };
    let mut run = Run { ours: Stretch::of(ours), source, theirs: Stretch::of(theirs) };
    if !equal(ours, theirs) {
        return None;
    }
    while let Some((ours, theirs)) = arriving
        .before(run.ours.first)
        .filter(|line| line.start >= floor)
        .zip(source.before(run.theirs.first))
        && equal(ours, theirs)
        && (exact || is_regular(ours, run.ours.first) && is_regular(theirs, run.theirs.first))
    {
        for (stretch, line) in [(&mut run.ours, ours), (&mut run.theirs, theirs)] {
            stretch.is_counted &= counts_on(line, stretch.first);
            stretch.first = line;
        }
    }
    while let Some((ours, theirs)) = arriving.after(run.ours.last).zip(source.after(run.theirs.last))
        && equal(ours, theirs)
        && (exact || is_regular(run.ours.last, ours) && is_regular(run.theirs.last, theirs))
    {
        for (stretch, line) in [(&mut run.ours, ours), (&mut run.theirs, theirs)] {
            stretch.is_counted &= counts_on(stretch.last, line);
            stretch.last = line;
        }
    }
    let is_plain = ours.number.is_none() && theirs.number.is_none();
    (exact || is_plain || run.ours.rows() >= LEAST_RENUMBERED_LINES).then_some(run)
}

/// The runs to hide, in order, each with its note.
pub fn find<'a>(
    library: &'a Library,
    arriving: &Source,
    note: impl Fn(&Run) -> String,
) -> Vec<(Run<'a>, String)> {
    let (mut chosen, mut floor) = (Vec::new(), 0);
    let mut best: Option<(Run, u32)> = None;
    let mut settle = |run: Run<'a>, floor: &mut u32| {
        let note = note(&run);
        if run.ours.bytes().len() >= note.len() + LEAST_SAVING {
            *floor = run.ours.last.end + 1;
            chosen.push((run, note));
        }
    };
    for line in arriving.lines() {
        if let Some((run, _)) =
            best.take_if(|(run, found_at)| line.start > (*found_at + LOOKAHEAD).min(run.ours.last.end))
        {
            settle(run, &mut floor);
        }
        if line.start < floor {
            continue;
        }
        // Notes count calls backwards, so a later call cannot be named.
        for (source, theirs) in
            library.places(arriving.body(line)).filter(|(source, _)| source.call <= arriving.call)
        {
            let is_found = |(run, _): &(Run, u32)| {
                std::ptr::eq(run.source, source) && run.theirs.bytes().contains(&(theirs.start as usize))
            };
            if best.as_ref().is_some_and(is_found) {
                continue;
            }
            let modes = [true, false].into_iter().filter(|&exact| !exact || source.lens != Lens::Patched);
            for run in modes.filter_map(|exact| extend(arriving, line, source, theirs, floor, exact)) {
                let to_beat =
                    best.map_or(SHORTEST_NOTE + LEAST_SAVING - 1, |(run, _)| run.ours.bytes().len());
                if run.ours.bytes().len() > to_beat {
                    best = Some((run, best.map_or(line.start, |(_, found_at)| found_at)));
                }
            }
        }
    }
    if let Some((run, _)) = best {
        settle(run, &mut floor);
    }
    chosen
}
