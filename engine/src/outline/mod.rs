//! The conversation as a flat list of items, kept up to date one changed message at a time.
//!
//! The *anchors* are the items that identify a request: all but system text and opaque blocks, which
//! harnesses rewrite or drop between requests. The ledger counts and hashes only anchors.

mod code_mode;
mod envelope;
mod foreign;
pub mod format;
pub(crate) mod index;
mod javascript;
pub(crate) mod message;
pub mod recall_tool;
mod script;
mod shell;
pub(crate) mod text;
pub mod tool_kind;

use std::ops::Range;

use crate::base::json::Json;
use crate::contract::{Body, Item, ToolCall, ToolResult};
use crate::outline::format::Format;
use crate::outline::index::{Index, Totals, key_bits};
use crate::outline::message::{Message, Part};
use crate::outline::recall_tool::RecallChange;

/// A cache marker further back than this does not cover the end of the request.
const LOOKBACK_MESSAGES: usize = 20;

/// How a history differs from the one before it.
#[derive(Debug, Default)]
pub struct Delta<'a> {
    pub len: usize,
    /// In order, and including every message past the old end.
    pub changed: Vec<(usize, Json<'a>)>,
}

#[derive(Debug, Clone, Default)]
pub struct Outline {
    format: Format,
    messages: Vec<Message>,
    pinned: Vec<u32>,
    raw_bytes: usize,
    /// The first messages, whose scripts and their output are read as they are written.
    unopened: usize,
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
            let message = self.read_message(at, json);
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
        self.index_new_messages();
        old.map_or(held, |old| {
            old.entries.iter().zip(&self.index.entries).take_while(|(a, b)| a == b).count() as u32
        })
    }

    fn index_new_messages(&mut self) {
        for at in self.index.first_items.len()..self.messages.len() {
            let follows_reasoning = at > 0 && self.messages[at - 1].traits.needs_follower;
            self.index.add(&self.messages[at], !follows_reasoning && !self.pinned.contains(&(at as u32)));
            self.follow_cells(at);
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
        self.bytes_before(item) + self.totals_before(item).other
    }

    /// Of the messages before this item's.
    pub(crate) fn totals_before(&self, item: u32) -> Totals {
        let messages = if item < self.len() { self.message_of(item) as usize } else { self.messages.len() };
        self.index.totals[..messages].last().copied().unwrap_or_default()
    }

    pub(crate) fn message(&self, at: u32) -> &Message {
        &self.messages[at as usize]
    }

    /// False for what goes to a program, is not final, or lies before the provider's compaction.
    pub fn is_read_by_model(&self, item: u32) -> bool {
        item >= self.index.after_compaction && self.index.entries[item as usize].is_read_by_model
    }

    pub(crate) fn after_compaction(&self) -> u32 {
        self.index.after_compaction
    }

    pub(crate) fn asks_for_compaction(&self) -> bool {
        self.messages.last().is_some_and(|last| last.traits.asks_for_compaction)
    }

    /// `listed` is the recall tool among the request's own, which a message may have changed since.
    pub fn recall_tool<'a>(&'a self, listed: Option<&'a str>) -> Option<&'a str> {
        match &self.index.recall_change {
            Some(RecallChange::Added(name)) => Some(name),
            Some(RecallChange::Removed) => None,
            None => listed,
        }
    }

    /// The longest lifetime that a cache marker near the end asks for.
    pub fn marked_lifetime_ms(&self) -> Option<u64> {
        self.messages.iter().rev().take(LOOKBACK_MESSAGES).filter_map(|message| message.marker_ms).max()
    }

    /// The first item of the model's last output.
    pub(crate) fn last_reply(&self) -> u32 {
        self.index.last_reply
    }

    /// Whether the model had given its final answer, and the user has spoken since. Text that follows a
    /// result, as a reminder does, leaves the turn in progress.
    pub fn ends_in_new_prompt(&self) -> bool {
        let is_work = |item| matches!(self.body(item), Body::Call(_) | Body::Result(_));
        self.replies() > 0
            && *self.body(self.after_model() - 1) == Body::Prose
            && !(self.index.last_reply..self.len()).any(is_work)
            && (self.after_model()..self.len()).any(|item| *self.body(item) == Body::User)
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
        self.index.entries[item as usize].editable && self.is_read_by_model(item)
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

    pub fn call_item_of(&self, result: u32) -> Option<u32> {
        self.linked_call(result).map(|(item, _)| item)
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

    pub fn begins_with(&self, anchors: u32, hash: u128) -> bool {
        anchors <= self.anchor_count() && self.prefix_hash(anchors) == hash
    }

    /// How many anchors the user's first words take.
    pub fn opening_length(&self) -> u32 {
        self.index.anchors.iter().take_while(|&&item| *self.body(item) == Body::User).count() as u32
    }

    /// Identifies the first `anchors` anchors.
    pub fn prefix_hash(&self, anchors: u32) -> u128 {
        anchors.checked_sub(1).map_or(0, |last| self.index.prefixes[last as usize])
    }
}
