//! What the model reads in the place of a run. docs/stages.md gives the grammar.

use jev_stage::Conversation;
use jev_stage::lines::{LineRange, NOTE_START, label};

use super::runs::Run;
use super::source::{Lens, Source};

pub fn note(conversation: &Conversation, arriving: &Source, run: &Run) -> String {
    let omitted = match (run.ours.numbers(), run.ours.rows()) {
        (Some((first, last)), _) => LineRange(first, last).to_string(),
        (None, 1) => "1 line".into(),
        (None, rows) => format!("{rows} lines"),
    };
    let rows = LineRange(run.theirs.first.row, run.theirs.last.row);
    let place = match (run.source.lens, run.theirs.numbers()) {
        (Lens::Output { .. }, Some((first, last))) if run.source.is_ordered => {
            LineRange(first, last).to_string()
        }
        (Lens::Output { .. }, _) => format!("output {rows}"),
        (Lens::Input, _) => format!("input {rows}"),
        (Lens::Patched, _) => format!("applied input {rows}"),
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
    format!("{NOTE_START}{omitted} omitted, same as {place} of {target}, {distance}]")
}
