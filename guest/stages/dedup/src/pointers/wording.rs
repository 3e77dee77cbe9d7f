//! What the model reads in the place of a run. docs/stages.md gives the grammar.

use jev_stage::Conversation;
use jev_stage::lines::{LineRange, NOTE_START, label};

use super::runs::{Likeness, Run, Stretch};
use super::source::{Lead, Source};

/// The leads of a stretch's first and last line, if the run leaves them out of its comparison.
fn leads(run: &Run, stretch: Stretch) -> (Lead, Lead) {
    match run.likeness {
        Likeness::Bodies => (stretch.first.lead, stretch.last.lead),
        Likeness::Whole => (Lead::None, Lead::None),
    }
}

pub fn note(conversation: &Conversation, arriving: &Source, run: &Run) -> String {
    let counted = |kind: &str| match run.ours.rows() {
        1 => format!("1 {kind}line"),
        rows => format!("{rows} {kind}lines"),
    };
    let omitted = match leads(run, run.ours) {
        (Lead::Number(first), Lead::Number(last)) => LineRange(first, last).to_string(),
        (Lead::Context, _) => counted("context "),
        (Lead::Added, _) => counted("added "),
        (Lead::Removed, _) => counted("removed "),
        _ => counted(""),
    };
    let rows = LineRange(run.theirs.first.row, run.theirs.last.row);
    let place = match leads(run, run.theirs) {
        (Lead::None, _) if run.source.is_input() => format!("input {rows} of"),
        _ if run.source.is_input() => format!("applied input {rows} of"),
        (Lead::None, _) => format!("output {rows} of"),
        theirs @ (Lead::Number(first), Lead::Number(last)) if run.source.is_ordered => {
            if theirs == leads(run, run.ours) {
                "in".into()
            } else {
                format!("{} of", LineRange(first, last))
            }
        }
        _ => format!("bare output {rows} of"),
    };
    let call = conversation.call(run.source.call);
    let mut target = call.map_or_else(String::new, |call| label(&call.tool));
    if let Some([path]) = call.map(|call| &call.paths[..]) {
        target = format!("{target} {}", label(path.rsplit(['/', '\\']).next().unwrap_or(path)));
    }
    let distance = match conversation.calls_before(arriving.call) - conversation.calls_before(run.source.call)
    {
        0 => "this call".into(),
        1 => "1 call back".into(),
        calls => format!("{calls} calls back"),
    };
    format!("{NOTE_START}{omitted} same as {place} {target}, {distance}]")
}
