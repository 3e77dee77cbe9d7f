//! What is known of the items so far. It only grows, one message at a time.

use std::collections::{HashMap, VecDeque};

use xxhash_rust::xxh3::xxh3_128;

use crate::contract::{Body, ToolCall};
use crate::outline::message::{Message, Part, Standing};
use crate::outline::recall_tool::RecallChange;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub message: u32,
    pub part: u32,
    pub hash: u128,
    /// How many earlier items have the same content.
    pub repeat: u32,
    /// A result's call; for a call, the call before it.
    pub link: Option<u32>,
    pub editable: bool,
    pub is_read_by_model: bool,
    /// Anchors and text bytes before this item.
    pub anchors_before: u32,
    pub bytes_before: u64,
}

/// Bytes, up to and including a message.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    /// Billed besides the items' text.
    pub other: u64,
    /// The part of that which is thinking.
    pub thinking: u64,
    /// All that the model wrote.
    pub output: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Index {
    pub entries: Vec<Entry>,
    pub first_items: Vec<u32>,
    pub totals: Vec<Totals>,
    pub anchors: Vec<u32>,
    /// The hash of the anchors up to and including each one.
    pub prefixes: Vec<u128>,
    repeats: HashMap<u64, u32>,
    /// By id, with the reply that made them.
    unanswered: HashMap<String, (u32, VecDeque<u32>)>,
    /// The latest reply's calls with their ids, where results may lack those.
    in_order: VecDeque<(u32, String)>,
    pub results: HashMap<u32, u32>,
    /// The scripts that went on running, by the id of their cell.
    pub cells: HashMap<String, ToolCall>,
    pub last_call: Option<u32>,
    pub replies: u32,
    /// The first item of the model's last output, and the first after it.
    pub last_reply: u32,
    pub after_model: u32,
    /// The first item that the provider's latest compaction leaves.
    pub after_compaction: u32,
    pub bytes: u64,
    pub has_signed_thinking: bool,
    pub recall_change: Option<RecallChange>,
}

impl Index {
    /// `is_free` unless the message has to stay as it is.
    pub fn add(&mut self, message: &Message, is_free: bool) {
        let (at, first, traits) = (self.first_items.len() as u32, self.entries.len() as u32, &message.traits);
        self.first_items.push(first);
        self.has_signed_thinking |= traits.has_signed_thinking;
        if traits.from_model && self.after_model < first {
            (self.replies, self.last_reply) = (self.replies + 1, first);
        }
        if traits.is_compaction {
            self.after_compaction = first;
        }
        if traits.recall_change.is_some() {
            self.recall_change.clone_from(&traits.recall_change);
        }
        let mut totals = self.totals.last().copied().unwrap_or_default();
        totals.other += u64::from(traits.other_bytes);
        totals.thinking += u64::from(traits.thinking_bytes);
        totals.output += u64::from(traits.thinking_bytes);

        for (number, part) in message.parts.iter().enumerate() {
            let item = self.entries.len() as u32;
            let found = traits.may_pair_by_order.then(|| self.id_by_order(item, part)).flatten();
            let link = self.pair(item, found.as_deref().or(part.id.as_deref()).unwrap_or_default(), part);
            let answers_program = matches!(part.body, Body::Result(_))
                && link.is_some_and(|call| !self.entries[call as usize].is_read_by_model);
            let is_read_by_model = part.standing == Standing::Read && !answers_program;
            let seen = self.repeats.entry(key_bits(part.hash)).or_default();
            self.entries.push(Entry {
                message: at,
                part: number as u32,
                hash: part.hash,
                repeat: std::mem::replace(seen, *seen + 1),
                link,
                editable: part.editable && is_free && is_read_by_model,
                is_read_by_model,
                anchors_before: self.anchors.len() as u32,
                bytes_before: self.bytes,
            });
            self.bytes += part.text.decoded.len() as u64;
            if traits.from_model && !matches!(part.body, Body::Result(_)) {
                self.after_model = item + 1;
                totals.output += part.text.decoded.len() as u64;
            }
            if !matches!(part.body, Body::System | Body::Opaque) {
                self.prefixes.push(extended(self.prefixes.last().copied().unwrap_or_default(), part.hash));
                self.anchors.push(item);
            }
        }
        self.totals.push(totals);
    }

    /// The id of the first open call, for a result that has none, or whose call had none.
    fn id_by_order(&mut self, item: u32, part: &Part) -> Option<String> {
        let is_settled =
            |(call, _): &mut (u32, String)| *call < self.last_reply || self.results.contains_key(call);
        while self.in_order.pop_front_if(is_settled).is_some() {}
        match (&part.body, &part.id) {
            (Body::Call(_), id) => self.in_order.push_back((item, id.clone().unwrap_or_default())),
            (Body::Result(_), None) => return self.in_order.front().map(|(_, id)| id.clone()),
            (Body::Result(_), Some(id)) if !self.unanswered.contains_key(id) => return Some(String::new()),
            _ => {}
        }
        None
    }

    /// Ids repeat, so a result takes the first open call with its id in the latest reply that had one.
    fn pair(&mut self, item: u32, id: &str, part: &Part) -> Option<u32> {
        match (&part.body, part.standing) {
            (Body::Call(_), standing) => {
                let (reply, open) = self.unanswered.entry(id.into()).or_default();
                if std::mem::replace(reply, self.replies) != self.replies {
                    open.clear();
                }
                open.push_back(item);
                if standing == Standing::Read { self.last_call.replace(item) } else { None }
            }
            (Body::Result(_), Standing::Interim) => self.unanswered.get(id)?.1.front().copied(),
            (Body::Result(_), Standing::Read | Standing::ForProgram) => {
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

/// The hash of a list of anchors with one more.
pub fn extended(prefix: u128, anchor: u128) -> u128 {
    xxh3_128([prefix.to_le_bytes(), anchor.to_le_bytes()].as_flattened())
}

/// Keys are short because the model types them to recall an item. A collision counts as a repeat.
pub fn key_bits(hash: u128) -> u64 {
    hash as u64 >> 24
}
