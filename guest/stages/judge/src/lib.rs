//! Hides the spans of an arriving result that an evaluator finds to be of no use.
//!
//! It only words the questions and reads the answers. The host asks, and the ledger keeps the outcome.

mod evidence;
mod questions;
mod spans;

use std::collections::HashMap;

use jev_stage::lines::{LineRange, NOTE_START, label};
use jev_stage::{
    Answer, BYTES_PER_TOKEN, Change, Conversation, Edit, Index, Manifest, Preview, Proposal, Readable,
    Result, Span, Stage, Timing, export_stage,
};
use serde::{Deserialize, Serialize};

use questions::Verdict;
use spans::Piece;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Judge {
    /// Nothing is judged while the request is smaller.
    least_tokens: u64,
    /// A smaller result stays whole.
    least_bytes: u32,
}

impl Default for Judge {
    fn default() -> Self {
        Judge { least_tokens: 50_000, least_bytes: 1500 }
    }
}

/// Before the answers, all that is asked about; after them, what goes.
#[derive(Default, Serialize, Deserialize)]
struct Plan {
    pieces: Vec<Piece>,
    /// The earlier text that the evaluator was shown.
    shown: Vec<(Index, u32, u32)>,
}

impl Stage for Judge {
    fn manifest() -> Manifest {
        // After trim, so that nothing is asked about what is cut anyway.
        let reads = Readable::RESULTS | Readable::CALLS;
        Manifest { priority: 160, reads, ..Manifest::for_results("judge", env!("CARGO_PKG_VERSION")) }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        for approval in conversation.approvals.iter().filter(|_| conversation.approvals_changed) {
            let plan = read(approval)?;
            let results = plan.pieces.chunk_by(|a, b| a.item == b.item);
            proposal.edits.extend(results.map(|pieces| edit(conversation, pieces, &plan.shown)));
        }
        Ok(())
    }

    fn plan(&mut self, conversation: &Conversation, goal: &str, arrivals_only: bool) -> Result<Preview> {
        let bytes: u64 = conversation.items.iter().map(|item| u64::from(item.size)).sum();
        let (mut plan, mut inquiries) = (Plan::default(), Vec::new());
        if arrivals_only && bytes / BYTES_PER_TOKEN >= self.least_tokens {
            plan.pieces = spans::of_arrivals(conversation, self.least_bytes);
        }
        if !plan.pieces.is_empty() {
            let (state, shown) = evidence::gather(conversation, goal, &plan.pieces);
            plan.shown = shown.iter().map(|span| (span.item, span.start, span.end)).collect();
            let questions = questions::about(&plan.pieces, !shown.is_empty());
            inquiries.push(jev_stage::Inquiry { state, questions });
        }
        Ok(Preview { plan: write(&plan), edits: Vec::new(), notes: Vec::new(), inquiries })
    }

    fn approve(&mut self, plan: &str, answers: &[Answer]) -> Result<String> {
        let answers: HashMap<&str, f64> =
            answers.iter().filter_map(|answer| Some((&*answer.name, answer.probability?))).collect();
        let Plan { pieces, shown } = read(plan)?;
        let goes = |(number, piece): (usize, Piece)| match questions::verdict(number, &piece, &answers) {
            Verdict::Keep => None,
            verdict => Some(Piece { is_covered: verdict == Verdict::Covered, ..piece }),
        };
        Ok(write(&Plan { pieces: pieces.into_iter().enumerate().filter_map(goes).collect(), shown }))
    }
}

fn read(plan: &str) -> Result<Plan> {
    serde_json::from_str(plan).map_err(|_| "the plan is damaged".into())
}

fn write(plan: &Plan) -> String {
    serde_json::to_string(plan).expect("a plan always serialises")
}

/// Of one result. What went because earlier text covers it needs that text to stay.
fn edit(conversation: &Conversation, pieces: &[Piece], shown: &[(Index, u32, u32)]) -> Edit {
    let item = pieces[0].item;
    let way_back = match &conversation.recall_tool {
        Some(tool) => format!("{} ref {} returns any cut lines", label(tool), conversation.item(item).key),
        None => "the same call, made next, is answered in full".into(),
    };
    let joins = &conversation.item(item).joins;
    let gaps = pieces.chunk_by(|a, b| a.end + 1 == b.start && !joins.contains(&a.end)).map(|run| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let rows = LineRange(first.first_line, last.last_line);
        let note = format!("{NOTE_START}output {rows} cut, judged not needed; {way_back}]");
        Change::splice(Span { item, start: first.start, end: last.end }, note)
    });
    let mut edit = Edit::new(Timing::OnArrival, gaps);
    if pieces.iter().any(|piece| piece.is_covered) {
        edit.needs.extend(shown.iter().map(|&(item, start, end)| Span { item, start, end }));
    }
    edit
}

export_stage!(Judge);
