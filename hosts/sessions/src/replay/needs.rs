//! What the agent used later, and whether it could still have seen it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use jev_engine::contract::{Body, Status, ToolKind};
use jev_engine::outline::Outline;
use jev_engine::turn::conversation::Conversation;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

const LEAST_LINE: usize = 20;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Needs {
    /// Successful file edits that quote a line seen before, and those that quote one now hidden.
    pub edits: u32,
    pub blind_edits: u32,
    /// Paths, names and numbers taken from a result into a call, and those that were hidden by then.
    pub facts: u32,
    pub hidden_facts: u32,
    #[serde(skip)]
    pub misses: Vec<Miss>,
}

/// A call that used text it could not see.
#[derive(Debug, Clone)]
pub struct Miss {
    pub tool: String,
    pub text: String,
}

impl Needs {
    pub fn add(&mut self, other: &Needs) {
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
    let words = text.split(|character: char| !character.is_alphanumeric() && !"_./-".contains(character));
    words.filter(|word| {
        word.len() >= 6
            && (word.contains(|character: char| character.is_ascii_digit())
                || word.len() >= 8 && word.contains(['/', '_', '.']))
    })
}

fn is_patch(text: &str) -> bool {
    text.contains("*** Begin Patch")
}

fn hash(text: &str) -> u64 {
    xxh3_64(text.as_bytes())
}

/// Hashes of the lines and facts in these pieces of text.
fn contents<'a>(pieces: impl Iterator<Item = &'a str>) -> HashSet<u64> {
    let mut found = HashSet::new();
    for piece in pieces {
        found.extend(lines(piece).chain(facts(piece)).map(hash));
        if is_patch(piece) {
            let unsigned = piece.lines().filter_map(|line| line.strip_prefix(['+', '-']));
            found.extend(unsigned.flat_map(|line| lines(line).chain(facts(line))).map(hash));
        }
    }
    found
}

#[derive(Default)]
pub struct Visibility {
    /// By item: what it shows as sent.
    shown: Vec<HashSet<u64>>,
    /// Everything that was ever in an item, with how many items show it now.
    showing: HashMap<u64, u32>,
    /// What the user or the agent wrote, and so did not have to take from a result.
    written: HashSet<u64>,
}

impl Visibility {
    /// `changed` are the messages whose patch is new.
    pub fn update(&mut self, conversation: &Conversation, changed: &[u32]) {
        let outline = conversation.outline();
        for item in self.shown.len() as u32..outline.len() {
            let found = contents([outline.text(item)].into_iter());
            if !matches!(outline.body(item), Body::Result(_)) {
                self.written.extend(&found);
            }
            self.shown.push(HashSet::new());
            self.show(item, found);
        }
        for item in changed.iter().flat_map(|&message| outline.items_of(message)) {
            let (text, mut at) = (outline.text(item), 0);
            let ends = conversation
                .gaps(item)
                .map(|gap| gap.at.range())
                .chain(std::iter::once(text.len()..text.len()));
            self.show(item, contents(ends.map(|gap| &text[std::mem::replace(&mut at, gap.end)..gap.start])));
        }
    }

    fn show(&mut self, item: u32, found: HashSet<u64>) {
        found.iter().for_each(|&hash| *self.showing.entry(hash).or_default() += 1);
        let before = std::mem::replace(&mut self.shown[item as usize], found);
        before.into_iter().for_each(|hash| *self.showing.entry(hash).or_default() -= 1);
    }

    /// `items` are the reply's calls and their results.
    pub fn check_reply(&self, whole: &Outline, items: Range<u32>, needs: &mut Needs) {
        let failed = |item| {
            if let Body::Result(result) = whole.item(item).body
                && result.status == Status::Error
            {
                result.call
            } else {
                None
            }
        };
        let failed: Vec<u32> = items.clone().filter_map(failed).collect();
        let was_seen = |text: &&str| self.showing.contains_key(&hash(text));
        let is_hidden = |text: &&str| self.showing[&hash(text)] == 0;
        for item in items {
            let (Body::Call(call), text) = (whole.body(item), whole.text(item)) else { continue };
            let mut blind = None;
            // A write of a whole file quotes nothing.
            if call.kind == ToolKind::Write
                && !call.tool.to_ascii_lowercase().starts_with("write")
                && !failed.contains(&item)
            {
                let old = |line| str::strip_prefix(line, [' ', '-']);
                let quoted: Vec<&str> = if is_patch(text) {
                    text.lines().filter_map(old).flat_map(lines).collect()
                } else {
                    lines(text).collect()
                };
                let quoted: Vec<&str> = quoted
                    .into_iter()
                    .filter(|line| !call.paths.iter().any(|path| path == line))
                    .filter(was_seen)
                    .collect();
                blind = quoted.iter().copied().find(is_hidden);
                needs.edits += u32::from(!quoted.is_empty());
                needs.blind_edits += u32::from(blind.is_some());
            }
            let mut taken: Vec<&str> =
                facts(text).filter(was_seen).filter(|fact| !self.written.contains(&hash(fact))).collect();
            taken.sort_unstable();
            taken.dedup();
            needs.facts += taken.len() as u32;
            taken.retain(is_hidden);
            needs.hidden_facts += taken.len() as u32;
            let missed = blind.map(String::from).or((!taken.is_empty()).then(|| taken.join("  ")));
            needs.misses.extend(missed.map(|text| Miss { tool: call.tool.clone(), text }));
        }
    }
}
