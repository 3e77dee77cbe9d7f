//! One request and its reply, as far as the receipt and later requests need to know of them.

use std::sync::Arc;

use jev_engine::base::json::Json;
use jev_engine::bus::usage_log::{Usage, UsageEntry};
use jev_engine::provider::cache::Billed;
use jev_engine::turn::outcome::Stats;

use super::api::{read_usage, reply_in};
use super::editor::{Edited, Editor};
use super::log;
use super::stored::{Asked, Items};
use super::turn::Turn;
use super::warmer::Warmer;

/// Its receipt is written when it is dropped, however the reply ended.
pub struct Exchange {
    editor: Arc<Editor>,
    receipt: UsageEntry,
    asked: Option<Asked>,
    output: Items,
    turn: Option<Turn>,
    warmer: Option<Warmer>,
}

impl Exchange {
    pub fn new(editor: Arc<Editor>, edited: Edited, warmer: Option<Warmer>) -> Exchange {
        let Edited { receipt, asked, turn, .. } = edited;
        Exchange { editor, receipt, asked, output: Vec::new(), turn, warmer }
    }

    pub fn set_status(&mut self, status: u16) {
        self.receipt.status = Some(status);
    }

    pub fn fail(&mut self, why: &str) {
        self.receipt.note = Some(why.into());
    }

    /// Takes a whole reply, or one event of a stream.
    pub fn hear(&mut self, json: &str) {
        if !json.contains("\"usage") && !json.contains("\"response.output_item.done\"") {
            return;
        }
        let Ok(event) = Json::parse(json).map(Json::fields) else { return };
        if event.string("type") == "response.output_item.done" && self.asked.is_some() {
            self.output.push(event.get("item").raw().into());
        }
        read_usage(&event, &mut self.receipt.counts.usage);
        let ending = reply_in(&event, "delta");
        self.warmer.take_if(|warmer| warmer.is_for_subagent() && ending.string("stop_reason") == "end_turn");
        let reply = reply_in(&event, "response");
        let is_over = matches!(&*reply.string("status"), "completed" | "incomplete");
        let has_ended = is_over || reply.get("status").is_null() && reply.get("usage").is_object();
        if let Some(asked) = self.asked.take_if(|_| has_ended) {
            // Some servers leave out of the last event what they have streamed.
            let mut output = std::mem::take(&mut self.output);
            if output.is_empty() {
                output.extend(reply.get("output").elements().into_iter().map(|item| item.raw().into()));
            }
            self.editor.stored.keep(asked, reply.string("id").into(), output);
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let UsageEntry { model, status, note, counts, .. } = &self.receipt;
        let sizes =
            Stats { bytes_before: counts.bytes_before, bytes_after: counts.bytes_after, ..Stats::default() };
        let Usage { input, cache_read, cache_write, .. } = counts.usage;
        if let Some(turn) = self.turn.take().filter(|_| input > 0) {
            turn.if_latest(|conversation| {
                conversation.hear(Billed { all: input, read: cache_read, written: cache_write })
            });
            // Where nothing was cached, there is nothing to keep.
            self.warmer
                .take()
                .filter(|_| cache_read + cache_write > 0)
                .into_iter()
                .for_each(|warmer| warmer.start(turn.clone()));
        }
        let judging = counts.judging;
        let facts = [
            Some(model.clone()).filter(|model| !model.is_empty()),
            status.map(|status| format!("status {status}")),
            (counts.bytes_before > 0).then(|| sizes.to_string()),
            (judging.asked > 0).then(|| {
                format!("{} of {} questions judged in {} ms", judging.answered, judging.asked, judging.ms)
            }),
            (input > 0).then(|| format!("{input} tokens in, {cache_read} from the cache")),
            note.clone(),
        ];
        log(&facts.into_iter().flatten().collect::<Vec<_>>().join("; "));
        self.editor.file(std::mem::take(&mut self.receipt));
    }
}
