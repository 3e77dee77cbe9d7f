//! What the evaluator is shown.

use jev_stage::{Conversation, Index, Span, ToolOutput};
use serde_json::{Map, Value, json};

use crate::questions::name_of;
use crate::spans::Piece;

const GOAL_BYTES: usize = 4000;
const ARGUMENT_BYTES: usize = 400;
const EARLIER_BYTES: usize = 24_000;
const EARLIER_RESULTS: usize = 24;

/// The state as JSON, and where the earlier text in it lies.
pub fn gather(conversation: &Conversation, goal: &str, pieces: &[Piece]) -> (String, Vec<Span>) {
    let mut spans = Map::new();
    for pieces in pieces.chunk_by(|a, b| a.item == b.item) {
        let (text, call) = (conversation.text(pieces[0].item), call_of(conversation, pieces[0].item));
        for piece in pieces {
            let text = &text[piece.start as usize..piece.end as usize];
            spans.insert(name_of(spans.len()), json!({"call": call, "text": text}));
        }
    }

    let (mut earlier, mut shown, mut room) = (Vec::new(), Vec::new(), EARLIER_BYTES);
    let sent = (0..conversation.frontier).rev().filter_map(|index| conversation.output(index));
    for output in sent.take(EARLIER_RESULTS) {
        let visible = visible(conversation, output);
        let size: usize = visible.iter().map(|span| span.range().len()).sum();
        if !(1..=room).contains(&size) {
            continue;
        }
        let text = conversation.text(output.index);
        if jev_secrets::cautious::find(&text).is_empty() {
            let parts: Vec<&str> = visible.iter().map(|span| &text[span.range()]).collect();
            earlier.push(json!({"call": call_of(conversation, output.index), "text": parts}));
            shown.extend(visible);
            room -= size;
        }
    }
    earlier.reverse();
    (json!({"goal": ending(goal, GOAL_BYTES), "earlier": earlier, "spans": spans}).to_string(), shown)
}

/// What the model cannot see must never be the reason to hide more.
fn visible(conversation: &Conversation, output: ToolOutput) -> Vec<Span> {
    let hidden = conversation.hidden(output.index);
    let starts = [0].into_iter().chain(hidden.iter().map(|span| span.end));
    let ends = hidden.iter().map(|span| span.start).chain([output.item.size]);
    let spans = starts.zip(ends).map(|(start, end)| Span { item: output.index, start, end });
    spans.filter(|span| span.start < span.end).collect()
}

fn call_of(conversation: &Conversation, result: Index) -> Value {
    let describe = |output: ToolOutput| {
        let arguments = jev_secrets::cautious::mask(&conversation.text(output.call_index));
        json!({"tool": output.call.tool, "arguments": arguments[..arguments.floor_char_boundary(ARGUMENT_BYTES)]})
    };
    conversation.output(result).map(describe).into()
}

/// Harnesses put their own words before the user's.
fn ending(text: &str, bytes: usize) -> String {
    let masked = jev_secrets::cautious::mask(text);
    masked[masked.ceil_char_boundary(masked.len().saturating_sub(bytes))..].into()
}
