//! Runs one stage on one conversation three times, and says what is wrong and how to fix it.

use std::mem::take;
use std::sync::Arc;

use anyhow::Result;
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::base::words::tame;
use jev_engine::bus::{Bus, Held};
use jev_engine::stage::chain::{Options, Stage};
use jev_engine::stage::runtime::Failure;
use jev_engine::store::scratch::ScratchStore;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::outcome::{StageNote, Stats};
use jev_engine::turn::request::Request;
use serde::Serialize;

use super::watch::{Seen, Watched};

#[derive(Serialize, PartialEq)]
pub struct Finding {
    pub problem: String,
    pub fix: &'static str,
}

#[derive(Serialize)]
pub struct Trial {
    pub input: String,
    pub edits: u32,
    pub bytes_saved: i64,
    pub slowest_call_ms: f64,
    pub memory_bytes: usize,
    #[serde(skip)]
    pub findings: Vec<Finding>,
}

struct Run {
    seen: Seen,
    notes: Vec<StageNote>,
    stats: Stats,
}

/// Makes a request of the first `length` messages for each of `lengths`, under the default limits.
fn run(
    (stage, options): (&Stage, &Options),
    request: &Request,
    messages: &[Json],
    lengths: impl IntoIterator<Item = usize>,
) -> Result<Run> {
    let watched = Watched { component: stage.component.clone(), seen: Arc::default() };
    let bus: Bus = Bus::new(Arc::new(watched.clone()), Arc::new(ScratchStore::default()), options.clone());
    let (mut held, mut notes, mut stats) = (Held::new(request.format), Vec::new(), Stats::default());
    for length in lengths {
        let delta = held.conversation.outline().delta(&messages[..length]);
        let outcome = bus.advance(&mut held, request, &delta)?;
        notes.extend(outcome.notes.0);
        stats = outcome.stats;
    }
    Ok(Run { seen: take(&mut lock(&watched.seen)), notes, stats })
}

impl Trial {
    pub fn new(
        input: String,
        chain: (&Stage, &Options),
        request: Request,
        messages: &[Json],
    ) -> Result<Trial> {
        let (all, cold) = (messages.len(), Request { cold: true, ..request.clone() });
        let whole = run(chain, &cold, messages, [all])?;
        let mut findings = Vec::from_iter(refusals(&whole.notes));
        let mut runs = vec![whole];
        if runs[0].seen.failure.is_none() {
            let other_session = Request { session: format!("{}-again", cold.session), ..cold };
            runs.push(run(chain, &other_session, messages, [all])?);
            runs.push(run(chain, &Request { cold: false, ..request }, messages, 1..=all)?);
            findings.extend(difference(&runs));
        }
        findings.extend(runs.iter().find_map(|run| run.seen.failure.as_ref()).map(explain));
        let most = |measure: fn(&Seen) -> f64| runs.iter().map(|run| measure(&run.seen)).fold(0.0, f64::max);
        if findings.is_empty() && most(|seen| seen.deadline_share) > 0.5 {
            findings.push(Finding { problem: "a call took over half of its deadline".into(), fix: DO_LESS });
        }
        let Run { notes, stats, .. } = &runs[0];
        let applied = notes.iter().filter(|held| held.action == Some(Action::Applied));
        Ok(Trial {
            input,
            edits: applied.filter_map(|held| held.note.count).sum(),
            bytes_saved: stats.bytes_before as i64 - stats.bytes_after as i64,
            slowest_call_ms: most(|seen| seen.slowest_ms),
            memory_bytes: most(|seen| seen.memory_bytes as f64) as usize,
            findings,
        })
    }
}

const DO_LESS: &str = "look only at the items from `keep` on, and read each text once";

fn explain(failure: &Failure) -> Finding {
    let fix = match failure {
        Failure::Deadline => DO_LESS,
        Failure::Memory => "keep positions or hashes between turns, not texts; the host has those",
        Failure::Output => "propose fewer or shorter notes",
        Failure::Trap => "see its log; a panic traps, and so does a file, a socket or a sleep",
        Failure::Declined(_) => "give it the settings that it needs with --set, or propose nothing instead",
    };
    Finding { problem: format!("it failed: {}", tame(&failure.to_string())), fix }
}

fn refusals(notes: &[StageNote]) -> impl Iterator<Item = Finding> {
    let reasons = notes.iter().filter(|held| held.action == Some(Action::Refused));
    reasons.filter_map(|held| held.note.detail.as_ref()).map(|reason| {
        let fixes = [
            ("claims", "add the claim to the manifest, or leave such items alone"),
            ("editable", "skip items whose `editable` is false, as `arrivals` does"),
            ("character", "count bytes of UTF-8, and cut between characters"),
            ("join", "end a splice at each of the item's `joins`"),
            ("blank", "leave a note in the place of what goes"),
            ("newline", "keep each splice of a respelling within its line"),
            ("this item already", "give all the splices of a respelling in one edit"),
            ("overlap", "keep splices apart, from each other and from what is hidden"),
        ];
        let fix = fixes.into_iter().find_map(|(word, fix)| reason.contains(word).then_some(fix));
        let problem = format!("an edit was refused: {reason}");
        Finding { problem, fix: fix.unwrap_or("take items and spans from this conversation's own text") }
    })
}

fn difference(runs: &[Run]) -> Option<Finding> {
    let differs = |run: &Run| run.seen.failure.is_none() && run.seen.edits != runs[0].seen.edits;
    let (problem, fix) = match runs.iter().position(differs)? {
        1 => (
            "it is nondeterministic: the same conversation got other edits in a second session",
            "decide from the items and the settings alone",
        ),
        _ => (
            "it proposes other edits when fed turn by turn than when given the whole conversation",
            "decide about an item from what comes before it, and mind that `keep` and `frontier` move",
        ),
    };
    Some(Finding { problem: problem.into(), fix })
}
