//! Cuts arriving results into the spans of whole lines that are judged.

use jev_stage::lines::{exits_badly, lines};
use jev_stage::{Conversation, Index, Span, Status, ToolKind, ToolOutput};
use serde::{Deserialize, Serialize};

/// A span ends at the first line end past this.
const SPAN_BYTES: u32 = 1200;
/// A smaller one would not pay for its note, and a larger one for its place in the batch.
const JUDGED_BYTES: std::ops::RangeInclusive<u32> = 300..=6000;
/// With the evidence, the batch fits in an evaluator's 32,000 tokens. What is past it stays.
const BATCH_BYTES: u32 = 60_000;
const BATCH_SPANS: usize = 64;
const SUBAGENT_TOOLS: [&str; 6] = ["task", "agent", "subagent", "delegate_task", "taskoutput", "wait_agent"];

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Piece {
    pub item: Index,
    pub start: u32,
    pub end: u32,
    pub first_line: u32,
    pub last_line: u32,
    /// It is part of a subagent's report.
    pub is_report: bool,
    pub is_covered: bool,
}

impl Piece {
    fn size(&self) -> u32 {
        self.end - self.start
    }
}

pub fn of_arrivals(conversation: &Conversation, least_bytes: u32) -> Vec<Piece> {
    let is_open = |output: &ToolOutput| {
        output.item.size >= least_bytes
            && output.status != Status::Error
            && output.call.kind != ToolKind::Write
            && !output.call.is_recall()
            // The engine may insist on a repeated call's whole result, so asking could be in vain.
            && conversation.repeated_result(*output).is_none()
    };
    let mut bytes = 0;
    let outputs = conversation.arrivals().filter(is_open);
    let pieces = outputs.flat_map(|output| cut(conversation, output)).take(BATCH_SPANS);
    pieces
        .take_while(|piece| {
            bytes += piece.size();
            bytes <= BATCH_BYTES
        })
        .collect()
}

fn cut(conversation: &Conversation, output: ToolOutput) -> Vec<Piece> {
    let text = conversation.text(output.index);
    if exits_badly(&text) {
        return Vec::new();
    }
    // Part of a credential would not be recognised for what it is, and so would not be masked.
    let secrets = jev_secrets::cautious::find(&text);
    let is_report = SUBAGENT_TOOLS.contains(&&*output.call.tool.to_ascii_lowercase());
    let (mut pieces, mut is_growing) = (Vec::<Piece>::new(), false);
    // What a harness appended is meant to be followed.
    let own_lines = lines(&text).take_while(|(_, line)| !line.contains("<system-reminder>"));
    for (row, (range, _)) in (1..).zip(own_lines) {
        let next_secret = secrets.get(secrets.partition_point(|secret| secret.end <= range.start));
        let span = output.span(range.clone());
        if next_secret.is_some_and(|secret| secret.start <= range.end) || !conversation.is_free(span) {
            is_growing = false;
            continue;
        }
        let has_room = |piece: &&mut Piece| {
            is_growing
                && piece.size() < SPAN_BYTES
                && conversation.is_free(Span { start: piece.start, ..span })
        };
        if let Some(piece) = pieces.last_mut().filter(has_room) {
            (piece.end, piece.last_line) = (span.end, row);
        } else {
            let Span { item, start, end } = span;
            pieces.push(Piece {
                item,
                start,
                end,
                first_line: row,
                last_line: row,
                is_report,
                is_covered: false,
            });
        }
        is_growing = true;
        if pieces.len() > 4 * BATCH_SPANS {
            break;
        }
    }
    pieces.retain(|piece| JUDGED_BYTES.contains(&piece.size()));
    pieces
}
