//! Picks the runs of an arriving result that are worth a pointer.

use std::ops::Range;

use super::index::Library;
use super::source::{Lead, Line, Source};

/// A pointer is harder to read than the lines, so it has to save at least this much.
const LEAST_SAVING: usize = 40;
/// No note is shorter.
const SHORTEST_NOTE: usize = 45;
/// After a first match, a better one may start this many bytes further on.
const LOOKAHEAD: u32 = 160;
/// Each line that is passed earns this many times the effort of comparing it. Without such a bound, text
/// whose lines are all alike would be compared with itself at every shift.
const EFFORT: i64 = 8;
/// What it takes to compare a line beyond its bytes, and what may be spent before any is earned.
const LINE_EFFORT: i64 = 32;
const FIRST_EFFORT: i64 = 1 << 20;
/// A run in a patch goes on across fewer removed lines than this.
const MOST_REMOVED: usize = 64;

#[derive(Clone, Copy)]
pub struct Stretch {
    pub first: Line,
    pub last: Line,
}

impl Stretch {
    pub fn bytes(&self) -> Range<usize> {
        self.first.start as usize..self.last.end as usize
    }

    pub fn rows(&self) -> u32 {
        self.last.row - self.first.row + 1
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Likeness {
    /// The lines are equal after their leads, and the note gives ours back.
    Bodies,
    Whole,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub ours: Stretch,
    pub source: &'a Source,
    pub theirs: Stretch,
    pub likeness: Likeness,
}

/// Whether one phrase can say what stands before both lines.
fn is_regular(line: Line, next: Line) -> bool {
    match (line.lead, next.lead) {
        (Lead::Number(number), Lead::Number(next)) => number.checked_add(1) == Some(next),
        (lead, next) => lead == next,
    }
}

fn effort(line: Line) -> i64 {
    i64::from(line.end - line.start) + LINE_EFFORT
}

struct Search<'a> {
    arriving: &'a Source,
    /// Earlier text belongs to a run that is chosen.
    floor: u32,
    effort_left: i64,
}

impl Search<'_> {
    /// The longest run through these two lines.
    fn extend<'s>(
        &mut self,
        ours: Line,
        source: &'s Source,
        theirs: Line,
        likeness: Likeness,
    ) -> Option<Run<'s>> {
        let (arriving, floor) = (self.arriving, self.floor);
        let is_applied = likeness == Likeness::Bodies && source.is_input() && theirs.lead != Lead::None;
        let mut equal = |ours: Line, theirs: Line| {
            self.effort_left -= effort(ours);
            match (likeness, theirs.lead) {
                // Escaped text will do to say what a diff adds, but not to be quoted in an edit.
                _ if source.is_script && ours.lead != Lead::Added => false,
                (Likeness::Whole, _) => arriving.whole(ours) == source.whole(theirs),
                (_, Lead::Removed) => false,
                // To quote such a line, the agent would have to pick a diff apart.
                (_, Lead::Added) if !is_applied => false,
                _ => arriving.body(ours) == source.body(theirs),
            }
        };
        let goes_on = |ours: [Line; 2], theirs: [Line; 2]| match likeness {
            Likeness::Whole => true,
            _ if is_applied => {
                is_regular(ours[0], ours[1]) && theirs.iter().all(|line| line.lead != Lead::None)
            }
            _ => is_regular(ours[0], ours[1]) && is_regular(theirs[0], theirs[1]),
        };
        let next = |line: Line, step: fn(&Source, Line) -> Option<Line>| {
            let lines = std::iter::successors(step(source, line), |&line| step(source, line));
            lines.take(MOST_REMOVED).find(|line| !is_applied || line.lead != Lead::Removed)
        };
        if !equal(ours, theirs) {
            return None;
        }
        let [mut ours, mut theirs] = [ours, theirs].map(|line| Stretch { first: line, last: line });
        while let Some(our) = arriving.before(ours.first).filter(|line| line.start >= floor)
            && let Some(their) = next(theirs.first, Source::before)
            && goes_on([our, ours.first], [their, theirs.first])
            && equal(our, their)
        {
            (ours.first, theirs.first) = (our, their);
        }
        while let Some(our) = arriving.after(ours.last)
            && let Some(their) = next(theirs.last, Source::after)
            && goes_on([ours.last, our], [theirs.last, their])
            && equal(our, their)
        {
            (ours.last, theirs.last) = (our, their);
        }
        Some(Run { ours, source, theirs, likeness })
    }
}

/// The runs to hide, in order, each with its note.
pub fn find<'a>(
    library: &'a Library,
    arriving: &Source,
    note: impl Fn(&Run) -> String,
) -> Vec<(Run<'a>, String)> {
    let (mut chosen, mut search) = (Vec::new(), Search { arriving, floor: 0, effort_left: FIRST_EFFORT });
    let mut best: Option<(Run, u32)> = None;
    let mut settle = |run: Run<'a>, floor: &mut u32| {
        let note = note(&run);
        if run.ours.bytes().len() >= note.len() + LEAST_SAVING {
            *floor = run.ours.last.end + 1;
            chosen.push((run, note));
        }
    };
    // Notes count calls backwards, so a later call cannot be named. And what may have been respelled
    // cannot stand for text that the agent may quote.
    let may_name = |source: &Source| {
        source.call <= arriving.call && !(source.origin.may_be_respelled && arriving.origin.is_quotable)
    };
    for line in arriving.lines() {
        search.effort_left += EFFORT * effort(line);
        if let Some((run, _)) =
            best.take_if(|(run, found_at)| line.start > (*found_at + LOOKAHEAD).min(run.ours.last.end))
        {
            settle(run, &mut search.floor);
        }
        if line.start < search.floor {
            continue;
        }
        for (source, theirs) in library.places(arriving.body(line)).filter(|(source, _)| may_name(source)) {
            let is_found = |(run, _): &(Run, u32)| {
                std::ptr::eq(run.source, source) && run.theirs.bytes().contains(&(theirs.start as usize))
            };
            if search.effort_left <= 0 {
                break;
            }
            if best.as_ref().is_some_and(is_found) {
                continue;
            }
            for likeness in [Likeness::Bodies, Likeness::Whole] {
                let to_beat =
                    best.map_or(SHORTEST_NOTE + LEAST_SAVING - 1, |(run, _)| run.ours.bytes().len());
                let run = search.extend(line, source, theirs, likeness);
                if let Some(run) = run.filter(|run| run.ours.bytes().len() > to_beat) {
                    best = Some((run, best.map_or(line.start, |(_, found_at)| found_at)));
                }
            }
        }
    }
    if let Some((run, _)) = best {
        settle(run, &mut search.floor);
    }
    chosen
}
