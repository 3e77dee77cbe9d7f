//! What the agent used later, and whether it could still have seen it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{AddAssign, Range};

use jev_engine::contract::{Body, Status, ToolCall, ToolKind};
use jev_engine::outline::Outline;
use jev_engine::turn::conversation::Conversation;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::script::Script;

const LEAST_LINE: usize = 20;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Needs {
    /// Successful file edits that quote a line seen before, and those that quote one now hidden.
    pub edits: u32,
    pub blind_edits: u32,
    /// Paths, names and numbers taken from a result into a call, and those that were hidden by then.
    pub facts: u32,
    pub hidden_facts: u32,
}

/// A call that used text it could not see.
#[derive(Debug, Clone)]
pub struct Miss {
    pub tool: String,
    pub text: String,
}

impl AddAssign for Needs {
    fn add_assign(&mut self, other: Needs) {
        self.edits += other.edits;
        self.blind_edits += other.blind_edits;
        self.facts += other.facts;
        self.hidden_facts += other.hidden_facts;
    }
}

/// Lines worth telling apart, without line numbers.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let bare = text.lines().map(str::trim).map(|line| {
        let rest = line.trim_start_matches(|character: char| character.is_ascii_digit());
        rest.strip_prefix(['\t', '→', ':', '|']).filter(|_| rest.len() < line.len()).unwrap_or(line).trim()
    });
    bare.filter(|line| line.len() >= LEAST_LINE)
}

pub fn facts(text: &str) -> impl Iterator<Item = &str> {
    let words = text
        .split(|character: char| !character.is_alphanumeric() && !matches!(character, '_' | '.' | '/' | '-'));
    let is_telling =
        |word: &str, byte: u8| byte.is_ascii_digit() || word.len() >= 8 && matches!(byte, b'/' | b'_' | b'.');
    words.filter(move |word| word.len() >= 6 && word.bytes().any(|byte| is_telling(word, byte)))
}

fn is_patch(text: &str) -> bool {
    text.contains("*** Begin Patch")
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// Hashes of the lines and facts in a text.
fn contents(text: &str) -> impl Iterator<Item = u64> {
    let patch = if is_patch(text) { text } else { "" };
    let unsigned = patch.lines().filter_map(|line| line.strip_prefix(['+', '-']));
    [text].into_iter().chain(unsigned).flat_map(|text| lines(text).chain(facts(text))).map(hash)
}

/// The lines that an edit says are in the file now.
fn quoted(call: &ToolCall, text: &str) -> Vec<String> {
    // A write of a whole file quotes nothing.
    if !is_patch(text)
        && (call.kind != ToolKind::Write || call.tool.to_ascii_lowercase().starts_with("write"))
    {
        return Vec::new();
    }
    let old: Vec<&str> = match is_patch(text) {
        true => text.lines().filter_map(|line| line.strip_prefix([' ', '-'])).flat_map(lines).collect(),
        false => lines(text).collect(),
    };
    old.into_iter().filter(|line| !call.paths.iter().any(|path| path == line)).map(String::from).collect()
}

struct Call {
    tool: String,
    lines: Vec<String>,
    facts: BTreeSet<String>,
}

/// What the calls of a history take from its earlier text, which is the same under every chain.
pub struct Wanted {
    /// By request.
    calls: Vec<Vec<Call>>,
    /// The items that hold each of those lines and facts, in order.
    holders: HashMap<u64, Vec<u32>>,
}

impl Wanted {
    pub fn new(script: &Script) -> Wanted {
        let outline = &script.outline;
        let replies = script
            .requests
            .iter()
            .map(|billed| script.first_item(billed.messages.start)..script.first_item(billed.messages.end));
        let mut calls = Vec::from_iter(replies.clone().map(|items| calls_in(outline, items)));
        let texts = calls.iter().flatten().flat_map(|call| call.lines.iter().chain(&call.facts));
        let mut holders: HashMap<u64, Vec<u32>> = texts.map(|text| (hash(text), Vec::new())).collect();
        for item in 0..outline.len() {
            for content in contents(outline.text(item)) {
                if let Some(items) = holders.get_mut(&content).filter(|items| items.last() != Some(&item)) {
                    items.push(item);
                }
            }
        }
        for (calls, reply) in calls.iter_mut().zip(replies) {
            let earlier = |text: &String| before(&holders[&hash(text)], reply.start);
            let is_result = |&item: &u32| matches!(outline.body(item), Body::Result(_));
            for call in calls {
                call.lines.retain(|line| !earlier(line).is_empty());
                // What the user or the agent wrote did not have to be taken from a result.
                call.facts.retain(|fact| !earlier(fact).is_empty() && earlier(fact).iter().all(is_result));
            }
        }
        Wanted { calls, holders }
    }
}

fn before(items: &[u32], end: u32) -> &[u32] {
    &items[..items.partition_point(|&item| item < end)]
}

/// `items` are a reply's calls and their results.
fn calls_in(outline: &Outline, items: Range<u32>) -> Vec<Call> {
    let failed = |item| match outline.body(item) {
        Body::Result(result) if result.status == Status::Error => outline.call_item_of(item),
        _ => None,
    };
    let failed = Vec::from_iter(items.clone().filter_map(failed));
    let call = |item| {
        let (Body::Call(call), text) = (outline.body(item), outline.text(item)) else { return None };
        let lines = if failed.contains(&item) { Vec::new() } else { quoted(call, text) };
        Some(Call { tool: call.tool.clone(), lines, facts: facts(text).map(String::from).collect() })
    };
    items.filter_map(call).collect()
}

pub struct Visibility<'a> {
    wanted: &'a Wanted,
    /// What edited items show as they are sent, as far as that has been asked.
    shown: HashMap<u32, HashSet<u64>>,
    /// With their sizes.
    recalled: HashMap<u32, usize>,
    pub misses: Vec<Miss>,
}

impl<'a> Visibility<'a> {
    pub fn new(wanted: &'a Wanted) -> Self {
        Visibility { wanted, shown: HashMap::new(), recalled: HashMap::new(), misses: Vec::new() }
    }

    pub fn recalled_bytes(&self) -> usize {
        self.recalled.values().sum()
    }

    /// Returns how many results the reply to this request has to recall first. `changed` are the messages whose patch is new.
    pub fn check(
        &mut self,
        conversation: &Conversation,
        changed: &[u32],
        request: usize,
        needs: &mut Needs,
    ) -> usize {
        let (outline, wanted, known) = (conversation.outline(), self.wanted, self.recalled.len());
        for item in changed.iter().flat_map(|&message| outline.items_of(message)) {
            self.shown.remove(&item);
        }
        for call in &wanted.calls[request] {
            let blind =
                Vec::from_iter(call.lines.iter().filter(|line| self.recall_if_hidden(conversation, line)));
            let hidden =
                Vec::from_iter(call.facts.iter().filter(|fact| self.recall_if_hidden(conversation, fact)));
            *needs += Needs {
                edits: (!call.lines.is_empty()).into(),
                blind_edits: (!blind.is_empty()).into(),
                facts: call.facts.len() as u32,
                hidden_facts: hidden.len() as u32,
            };
            let missed = blind.into_iter().chain(hidden).next();
            self.misses.extend(missed.map(|text| Miss { tool: call.tool.clone(), text: text.clone() }));
        }
        self.recalled.len() - known
    }

    fn recall_if_hidden(&mut self, conversation: &Conversation, text: &str) -> bool {
        let (outline, content) = (conversation.outline(), hash(text));
        let holders = before(&self.wanted.holders[&content], outline.len());
        let mut shows_it = |&item: &u32| {
            self.shown
                .entry(item)
                .or_insert_with(|| contents(&as_sent(conversation, item)).collect())
                .contains(&content)
        };
        if holders.iter().any(|&item| conversation.gaps(item).next().is_none())
            || holders.iter().any(&mut shows_it)
        {
            return false;
        }
        if let Some(&last) =
            holders.last().filter(|_| !holders.iter().any(|item| self.recalled.contains_key(item)))
        {
            self.recalled.insert(last, outline.text(last).len());
        }
        true
    }
}

fn as_sent(conversation: &Conversation, item: u32) -> String {
    let (text, mut sent, mut at) = (conversation.outline().text(item), String::new(), 0);
    for gap in conversation.gaps(item) {
        sent.extend([&text[at..gap.at.start as usize], gap.note]);
        at = gap.at.end as usize;
    }
    sent + &text[at..]
}
