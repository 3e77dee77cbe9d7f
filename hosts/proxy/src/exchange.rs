//! One request and its reply, as far as the receipt and later requests need to know of them.

use std::sync::Arc;

use jev_engine::base::json::{Fields, Json};
use jev_engine::bus::usage_log::{Usage, UsageEntry};
use jev_engine::turn::outcome::Stats;

use super::editor::{Edited, Editor};
use super::log;
use super::stored::{Asked, History};

/// Its receipt is written when it is dropped, however the reply ended.
pub struct Exchange {
    editor: Arc<Editor>,
    receipt: UsageEntry,
    asked: Option<Asked>,
    output: History,
}

impl Exchange {
    pub fn new(editor: Arc<Editor>, edited: Edited) -> Exchange {
        Exchange { editor, receipt: edited.receipt, asked: edited.asked, output: Vec::new() }
    }

    pub fn set_status(&mut self, status: u16) {
        self.receipt.status = Some(status);
    }

    pub fn fail(&mut self, why: &str) {
        self.receipt.note = Some(why.into());
    }

    /// Takes a whole reply, or one event of a stream, in any of the three APIs.
    pub fn hear(&mut self, json: &str) {
        if !json.contains("\"usage\"") && !json.contains("\"response.output_item.done\"") {
            return;
        }
        let Ok(event) = Json::parse(json).map(Json::fields) else { return };
        if event.string("type") == "response.output_item.done" && self.asked.is_some() {
            self.output.push(event.get("item").raw().into());
        }
        let wrapped =
            ["message", "response"].into_iter().map(|key| event.get(key)).find(|json| json.is_object());
        let reply = wrapped.map_or(event, Json::fields);
        add_usage(&mut self.receipt.counts.usage, &reply.object("usage"));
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

/// Counts in a stream only grow, and a later event may leave some out.
fn add_usage(usage: &mut Usage, given: &Fields) {
    let count = |fields: &Fields, key| fields.get(key).number().unwrap_or(0.0) as u64;
    let details = given.find("input_tokens_details").unwrap_or(given.get("prompt_tokens_details")).fields();
    // Only Anthropic counts cached input apart from the rest.
    let (read, written) =
        (count(given, "cache_read_input_tokens"), count(given, "cache_creation_input_tokens"));
    let input = count(given, "input_tokens").saturating_add(read).saturating_add(written);
    *usage = Usage {
        input: usage.input.max(input).max(count(given, "prompt_tokens")),
        cache_read: usage.cache_read.max(read).max(count(&details, "cached_tokens")),
        cache_write: usage.cache_write.max(written).max(count(&details, "cache_write_tokens")),
        output: usage.output.max(count(given, "output_tokens")).max(count(given, "completion_tokens")),
    };
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let UsageEntry { model, status, note, counts, .. } = &self.receipt;
        let sizes =
            Stats { bytes_before: counts.bytes_before, bytes_after: counts.bytes_after, ..Stats::default() };
        let Usage { input, cache_read, .. } = counts.usage;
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
