//! The conversation as a flat list of items, kept up to date one changed message at a time.
//!
//! The *anchors* are the items that identify a request: all but system text and opaque blocks, which
//! harnesses rewrite or drop between requests. The ledger counts and hashes only anchors.

mod envelope;
pub mod format;
mod message;
mod shell;
pub(crate) mod text;
pub mod tool_kind;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use crate::base::json::Json;
use crate::contract::{Body, Item, ToolCall, ToolResult};
use crate::outline::format::Format;
use crate::outline::message::{Message, Part};

/// How a history differs from the one before it.
#[derive(Debug, Default)]
pub struct Delta<'a> {
    pub len: usize,
    /// In order, and including every message past the old end.
    pub changed: Vec<(usize, Json<'a>)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Entry {
    message: u32,
    part: u32,
    hash: u128,
    /// How many earlier items have the same content.
    repeat: u32,
    /// A result's call; for a call, the call before it.
    link: Option<u32>,
    editable: bool,
    /// Anchors and text bytes before this item.
    anchors_before: u32,
    bytes_before: u64,
}

/// What pairing and keys need to remember of the items so far.
#[derive(Debug, Clone, Default)]
struct Index {
    entries: Vec<Entry>,
    first_items: Vec<u32>,
    /// The messages' other bytes, up to and including each one.
    other_bytes: Vec<u64>,
    anchors: Vec<u32>,
    /// The hash of the anchors up to and including each one.
    prefixes: Vec<u128>,
    repeats: HashMap<u64, u32>,
    /// By id, with the reply that made them.
    unanswered: HashMap<String, (u32, VecDeque<u32>)>,
    results: HashMap<u32, u32>,
    last_call: Option<u32>,
    replies: u32,
    after_model: u32,
    bytes: u64,
    has_signed_thinking: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    format: Format,
    messages: Vec<Message>,
    pinned: Vec<u32>,
    raw_bytes: usize,
    index: Index,
}

impl Outline {
    pub fn new(format: Format) -> Self {
        Outline { format, ..Outline::default() }
    }

    /// What differs between the messages held and these.
    pub fn delta<'a>(&self, messages: &[Json<'a>]) -> Delta<'a> {
        let differs = |(at, message): &(usize, Json)| self.raw(*at) != Some(message.raw());
        Delta { len: messages.len(), changed: messages.iter().copied().enumerate().filter(differs).collect() }
    }

    /// Returns how many items are as they were.
    pub fn update(&mut self, delta: &Delta, pinned: &[u32]) -> u32 {
        let mut only_grew = delta.len >= self.messages.len() && pinned == self.pinned;
        self.pinned = pinned.to_vec();
        let dropped = self.messages.drain(delta.len.min(self.messages.len())..);
        self.raw_bytes -= dropped.map(|message| message.raw.len()).sum::<usize>();
        for &(at, json) in &delta.changed {
            let message = self.format.read(json);
            self.raw_bytes += message.raw.len();
            if let Some(old) = self.messages.get_mut(at) {
                self.raw_bytes -= old.raw.len();
                only_grew &= old.reads_like(&message);
                *old = message;
            } else {
                self.messages.push(message);
            }
        }

        let (held, old) = (self.len(), (!only_grew).then(|| std::mem::take(&mut self.index)));
        (self.index.first_items.len()..self.messages.len()).for_each(|message| self.index_message(message));
        old.map_or(held, |old| {
            old.entries.iter().zip(&self.index.entries).take_while(|(a, b)| a == b).count() as u32
        })
    }

    fn index_message(&mut self, at: usize) {
        let (index, message) = (&mut self.index, &self.messages[at]);
        let previous = at.checked_sub(1).map(|before| &self.messages[before]);
        let follows_reasoning = previous.is_some_and(|previous| previous.traits.needs_follower);
        let is_free = !follows_reasoning && !self.pinned.contains(&(at as u32));
        index.first_items.push(index.entries.len() as u32);
        index
            .other_bytes
            .push(index.other_bytes.last().unwrap_or(&0) + u64::from(message.traits.other_bytes));
        index.has_signed_thinking |= message.traits.has_signed_thinking;
        index.replies +=
            u32::from(message.traits.from_model && index.after_model < index.entries.len() as u32);

        for (number, part) in message.parts.iter().enumerate() {
            let item = index.entries.len() as u32;
            let link = index.pair(item, part);
            let seen = index.repeats.entry(key_bits(part.hash)).or_default();
            index.entries.push(Entry {
                message: at as u32,
                part: number as u32,
                hash: part.hash,
                repeat: std::mem::replace(seen, *seen + 1),
                link,
                editable: part.editable && is_free,
                anchors_before: index.anchors.len() as u32,
                bytes_before: index.bytes,
            });
            index.bytes += part.text.decoded.len() as u64;
            if message.traits.from_model && !matches!(part.body, Body::Result(_)) {
                index.after_model = item + 1;
            }
            if !matches!(part.body, Body::System | Body::Opaque) {
                let before = index.prefixes.last().copied().unwrap_or_default();
                index.prefixes.push(xxh3_128([before.to_le_bytes(), part.hash.to_le_bytes()].as_flattened()));
                index.anchors.push(item);
            }
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub fn len(&self) -> u32 {
        self.index.entries.len() as u32
    }

    pub fn is_empty(&self) -> bool {
        self.index.entries.is_empty()
    }

    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    pub fn raw(&self, message: usize) -> Option<&str> {
        self.messages.get(message).map(|message| &*message.raw)
    }

    pub fn is_changed_by(&self, delta: &Delta, pinned: &[u32]) -> bool {
        !delta.changed.is_empty() || delta.len != self.messages.len() || pinned != self.pinned
    }

    pub fn raw_bytes(&self) -> usize {
        self.raw_bytes
    }

    /// Bytes of text in the items before this one.
    pub fn bytes_before(&self, item: u32) -> u64 {
        self.index.entries.get(item as usize).map_or(self.index.bytes, |entry| entry.bytes_before)
    }

    /// An estimate of all that is billed before this item, unedited.
    pub fn billed_before(&self, item: u32) -> u64 {
        let messages = if item < self.len() { self.message_of(item) as usize } else { self.messages.len() };
        self.bytes_before(item) + self.index.other_bytes[..messages].last().unwrap_or(&0)
    }

    pub fn is_from_model(&self, message: usize) -> bool {
        self.messages[message].traits.from_model
    }

    pub fn messages_of_unknown_role(&self) -> impl Iterator<Item = usize> {
        (0..self.messages.len()).filter(|&at| self.messages[at].traits.has_unknown_role)
    }

    pub fn items_of(&self, message: u32) -> Range<u32> {
        let first = |message: usize| self.index.first_items.get(message).copied().unwrap_or(self.len());
        first(message as usize)..first((message as usize).saturating_add(1))
    }

    pub fn message_of(&self, item: u32) -> u32 {
        self.index.entries[item as usize].message
    }

    pub(crate) fn part(&self, item: u32) -> &Part {
        let entry = &self.index.entries[item as usize];
        &self.messages[entry.message as usize].parts[entry.part as usize]
    }

    pub fn body(&self, item: u32) -> &Body {
        &self.part(item).body
    }

    pub fn text(&self, item: u32) -> &str {
        &self.part(item).text.decoded
    }

    pub fn is_editable(&self, item: u32) -> bool {
        self.index.entries[item as usize].editable
    }

    pub fn key(&self, item: u32) -> String {
        let entry = &self.index.entries[item as usize];
        match entry.repeat {
            0 => format!("{:010x}", key_bits(entry.hash)),
            repeat => format!("{:010x}-{repeat}", key_bits(entry.hash)),
        }
    }

    pub fn item(&self, item: u32) -> Item {
        let (entry, part) = (&self.index.entries[item as usize], self.part(item));
        let body = match &part.body {
            Body::Result(result) => Body::Result(ToolResult { call: entry.link, ..*result }),
            other => other.clone(),
        };
        Item {
            message: entry.message,
            key: self.key(item),
            id: part.id.clone(),
            body,
            size: part.text.decoded.len() as u32,
            joins: part.text.joins.clone(),
            editable: entry.editable,
        }
    }

    /// The call that a result answers; for a call, the call before it.
    fn linked_call(&self, item: u32) -> Option<(u32, &ToolCall)> {
        let call = self.index.entries[item as usize].link?;
        if let Body::Call(details) = self.body(call) { Some((call, details)) } else { None }
    }

    pub fn call_of(&self, result: u32) -> Option<&ToolCall> {
        self.linked_call(result).map(|(_, call)| call)
    }

    /// If this result's call repeats the call just before it, the result of that one.
    pub fn repeated_result(&self, result: u32) -> Option<u32> {
        let (call, details) = self.linked_call(result)?;
        let (previous, previous_details) = self.linked_call(call)?;
        self.index.results.get(&previous).copied().filter(|_| details.digest == previous_details.digest)
    }

    /// The first item after the model's last output.
    pub fn after_model(&self) -> u32 {
        self.index.after_model
    }

    pub fn has_calls(&self) -> bool {
        self.index.last_call.is_some()
    }

    pub fn has_signed_thinking(&self) -> bool {
        self.index.has_signed_thinking
    }

    /// How many times the model has answered.
    pub fn replies(&self) -> u32 {
        self.index.replies
    }

    pub fn anchor_count(&self) -> u32 {
        self.index.anchors.len() as u32
    }

    pub fn anchors_before_trailing_user_text(&self) -> u32 {
        let last = self.index.anchors.iter().rposition(|&item| *self.body(item) != Body::User);
        last.map_or(0, |last| last as u32 + 1)
    }

    /// The number of the first anchor at or after this item.
    pub fn anchor_from(&self, item: u32) -> u32 {
        self.index.entries.get(item as usize).map_or(self.anchor_count(), |entry| entry.anchors_before)
    }

    pub fn anchor_of(&self, item: u32) -> Option<u32> {
        let anchor = self.anchor_from(item);
        (self.index.anchors.get(anchor as usize) == Some(&item)).then_some(anchor)
    }

    /// Past the last anchor, this is the end of the outline.
    pub fn item_at(&self, anchor: u32) -> u32 {
        self.index.anchors.get(anchor as usize).copied().unwrap_or(self.len())
    }

    /// Identifies the first `anchors` anchors.
    pub fn prefix_hash(&self, anchors: u32) -> u128 {
        anchors.checked_sub(1).map_or(0, |last| self.index.prefixes[last as usize])
    }
}

impl Index {
    /// Ids repeat, so a result takes the first open call with its id in the latest reply that had one.
    fn pair(&mut self, item: u32, part: &Part) -> Option<u32> {
        let id = part.id.as_deref().unwrap_or_default();
        match part.body {
            Body::Call(_) => {
                let (reply, open) = self.unanswered.entry(id.into()).or_default();
                if std::mem::replace(reply, self.replies) != self.replies {
                    open.clear();
                }
                open.push_back(item);
                self.last_call.replace(item)
            }
            Body::Result(_) => {
                let (_, open) = self.unanswered.get_mut(id)?;
                let call = open.pop_front()?;
                if open.is_empty() {
                    self.unanswered.remove(id);
                }
                self.results.insert(call, item);
                Some(call)
            }
            _ => None,
        }
    }
}

/// Keys are short because the model types them to recall an item. A collision counts as a repeat.
fn key_bits(hash: u128) -> u64 {
    hash as u64 >> 24
}
