//! Codex's code mode, in any format. The model's one tool, `exec`, takes a script that calls the others,
//! and `wait` gets the rest of a slow script's output.
//!
//! Opening a script or its output changes a part's text and keeps its hash, which ledgers know it by.

use crate::base::json::Json;
use crate::contract::{Body, Status, ToolCall};
use crate::outline::message::{Message, Part};
use crate::outline::script::Script;
use crate::outline::text::Text;
use crate::outline::{Outline, envelope, tool_kind};

const RUNNING: &str = "running with cell ID ";

/// What the header of a script's output says has become of it.
fn outcome(output: &str) -> Option<&str> {
    let (outcome, rest) = output.strip_prefix("Script ")?.split_once('\n')?;
    rest.starts_with("Wall time").then_some(outcome)
}

fn open(part: &mut Part) {
    match &mut part.body {
        Body::Call(call) if call.tool == "exec" && part.text.joins.is_empty() => {
            let Some(script) = Script::read(&part.text.decoded) else { return };
            part.text = Text::read_only(&script.strings);
            tool_kind::classify_script(call, &script, &part.text.decoded);
        }
        Body::Result(result) => {
            let Some(outcome) = outcome(&part.text.decoded) else { return };
            let (has_failed, status) = (outcome == "failed", part.text.open(envelope::find_in_output));
            if has_failed || status == Status::Error {
                result.status = Status::Error;
            } else if result.status == Status::Unknown {
                result.status = status;
            }
        }
        _ => {}
    }
}

impl Outline {
    pub(super) fn read_message(&self, at: usize, json: Json) -> Message {
        let mut message = self.format.read(json);
        for part in message.parts.iter_mut().filter(|_| at >= self.unopened) {
            let written = part.text.decoded.len();
            open(part);
            message.traits.other_bytes += written.saturating_sub(part.text.decoded.len()) as u32;
        }
        message
    }

    /// Gives a `wait` call the kind and the paths of its script. The message has just been indexed.
    pub(super) fn follow_cells(&mut self, at: usize) {
        for (number, item) in self.items_of(at as u32).enumerate() {
            let text = self.text(item);
            if let Some(cell) = outcome(text).and_then(|outcome| outcome.strip_prefix(RUNNING)) {
                let running = self.call_of(item).map(|script| (cell.to_string(), script.clone()));
                self.index.cells.extend(running);
            } else if let Some(ToolCall { kind, paths, .. }) = self.index.cells.get(text)
                && let Body::Call(call) = &mut self.messages[at].parts[number].body
                && call.tool == "wait"
            {
                (call.kind, call.paths) = (*kind, paths.clone());
            }
        }
    }

    fn messages_holding(&self, anchors: u32) -> usize {
        anchors.checked_sub(1).map_or(0, |last| self.message_of(self.item_at(last)) as usize + 1)
    }

    pub fn leaves_unopened(&self, anchors: u32) -> bool {
        self.messages_holding(anchors) == self.unopened
    }

    /// Shows the scripts and their output in the first `anchors` anchors as they are written, and no others.
    pub fn leave_unopened(&mut self, anchors: u32) {
        let (before, now) = (self.unopened, self.messages_holding(anchors));
        self.unopened = now;
        for at in before.min(now)..before.max(now).min(self.messages.len()) {
            self.messages[at] = self.read_message(at, Json::trusted(&self.messages[at].raw));
        }
        self.index = Default::default();
        self.index_new_messages();
    }
}
