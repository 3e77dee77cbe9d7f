//! The conversations in memory, found by what they hold.
//!
//! A wrong guess here only costs time: which edits a request inherits is the ledger's to say.

use std::sync::{Arc, Mutex};

use jev_engine::base::json::{Json, skip_space};
use jev_engine::base::lock;
use jev_engine::bus::Held;
use jev_engine::bus::recent::Recent;
use jev_engine::outline::Outline;
use jev_engine::outline::format::Format;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::turn::Turns;

const CONVERSATION_LIMIT: usize = 128;
/// How many messages are compared to tell one conversation from another.
const SAMPLES: usize = 8;
const END_BYTES: usize = 96;

pub type Shared = Arc<Mutex<Held<Turns>>>;

struct Entry {
    held: Shared,
    caller: String,
    format: Format,
    /// Of the request that took it last.
    fingerprint: u64,
}

impl Entry {
    /// None while a request is being edited.
    fn outline(&self) -> Option<Arc<Outline>> {
        Some(self.held.try_lock().ok()?.conversation.outline().clone())
    }
}

pub struct Pool(Mutex<Recent<Entry>>);

impl Default for Pool {
    fn default() -> Self {
        Pool(Mutex::new(Recent::new(CONVERSATION_LIMIT)))
    }
}

impl Pool {
    /// The conversation that spares the most parsing of a list of messages that starts with `text`.
    pub fn likeliest(&self, caller: &str, format: Format, text: &str) -> Option<Arc<Outline>> {
        let entries = lock(&self.0);
        let own = entries
            .kept
            .iter()
            .map(|kept| &kept.value)
            .filter(|entry| entry.caller == caller && entry.format == format);
        let scored = own.filter_map(Entry::outline).map(|outline| (common_bytes(&outline, text), outline));
        scored.max_by_key(|&(bytes, _)| bytes).map(|(_, outline)| outline)
    }

    /// The conversation that these messages continue, or a new one. Identical requests get the same,
    /// so that one waits for the other's edits.
    pub fn claim(&self, caller: &str, format: Format, messages: &[Json]) -> Shared {
        let last = messages.last().map_or("", |message| message.raw());
        let fingerprint = xxh3_64_with_seed(last.as_bytes(), messages.len() as u64);
        let bytes = messages.iter().map(|message| message.raw().len()).sum();
        let samples = sample(messages.len(), |at| messages.get(at).map(|message| message.raw()));
        let fingerprint =
            samples.flatten().fold(fingerprint, |seed, raw| xxh3_64_with_seed(raw.as_bytes(), seed));

        let mut entries = lock(&self.0);
        let own = || {
            entries
                .kept
                .iter()
                .map(|kept| &kept.value)
                .enumerate()
                .filter(|(_, entry)| entry.caller == caller && entry.format == format)
        };
        let same = own().find(|(_, entry)| entry.fingerprint == fingerprint).map(|(at, _)| at);
        let found = same.or_else(|| {
            let scored = own().filter_map(|(at, entry)| Some((kinship(&*entry.outline()?, messages)?, at)));
            scored.max().map(|(_, at)| at)
        });
        let held = found
            .map_or_else(|| Arc::new(Mutex::new(Held::new(format))), |at| entries.kept.remove(at).value.held);

        let entry = Entry { held: held.clone(), caller: caller.into(), format, fingerprint };
        let now = jev_native::now();
        // One whose cache is being kept warm is not idle.
        entries
            .kept
            .iter_mut()
            .filter(|kept| Arc::strong_count(&kept.value.held) > 1)
            .for_each(|kept| kept.used_at = now);
        let surplus = entries.keep(entry, bytes, now);
        drop(entries);
        surplus.into_iter().for_each(|kept| lock(&kept.value.held).mirror.supersede());
        held
    }
}

fn sample<T>(count: usize, take: impl Fn(usize) -> T) -> impl Iterator<Item = T> {
    (0..count).step_by(count.div_ceil(SAMPLES).max(1)).map(take)
}

/// None unless most of what it held is still there. Subagents open alike, and then part.
fn kinship(outline: &Outline, messages: &[Json]) -> Option<(usize, usize)> {
    let count = outline.message_count();
    let is_kept = |at: usize| messages.get(at).map(|message| message.raw()) == outline.raw(at);
    let (kept, all) =
        sample(count, is_kept).fold((0, 0), |(kept, all), is| (kept + usize::from(is), all + 1));
    (2 * kept > all).then(|| (100 * kept / all, count))
}

/// Only the ends of each message are compared, because parsing will compare the rest.
fn common_bytes(outline: &Outline, text: &str) -> usize {
    let mut at = 0;
    for raw in (0..).map_while(|message| outline.raw(message)) {
        at = skip_space(text, at);
        let Some(found) = text.get(at..at + raw.len()).map(str::as_bytes) else { break };
        let (raw, tail) = (raw.as_bytes(), raw.len().saturating_sub(END_BYTES));
        let head = END_BYTES.min(tail);
        if found[..head] != raw[..head] || found[tail..] != raw[tail..] {
            break;
        }
        at = skip_space(text, at + raw.len());
        at += usize::from(text[at..].starts_with(','));
    }
    at
}
