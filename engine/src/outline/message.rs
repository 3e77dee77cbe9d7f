//! One native message, and the format-neutral parts that it holds.

use std::ops::Range;

use xxhash_rust::xxh3::Xxh3;

use crate::base::json::{Fields, Json};
use crate::contract::{Body, Status, ToolResult};
use crate::outline::foreign;
use crate::outline::recall_tool::RecallChange;
use crate::outline::text::Text;
use crate::outline::tool_kind;
use crate::provider::cache;

/// An image is billed by its pixels, at about 1,500 tokens, whatever the length of its encoding.
const IMAGE_BYTES: usize = 6000;
/// A shorter signature only names thinking that is kept elsewhere, which is then taken to be of the mean
/// size in recorded sessions.
const LEAST_SEAL_BYTES: usize = 100;
const USUAL_THINKING_BYTES: usize = 750;

#[derive(Debug, Clone)]
pub struct Part {
    pub body: Body,
    pub id: Option<String>,
    pub text: Text,
    pub editable: bool,
    pub standing: Standing,
    /// Of what the model reads, and nothing that harnesses change between requests.
    pub hash: u128,
}

/// Only redacting stages are shown a part that is not `Read`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    /// The model reads it as it is written.
    #[default]
    Read,
    /// A call that a program made, or a result that goes to one.
    ForProgram,
    /// A result that a later one for the same call will follow.
    Interim,
    /// The strings of a tool's output in a shape that is not edited.
    Foreign,
}

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub raw: Box<str>,
    pub parts: Vec<Part>,
    pub traits: Traits,
    /// The values in `raw` that hold its thinking, in order.
    pub thinking: Vec<Range<usize>>,
    /// The lifetime that its cache marker asks for. Markers move, so this is no trait.
    pub marker_ms: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Traits {
    pub from_model: bool,
    pub has_signed_thinking: bool,
    /// It holds text, which is opaque because the format has no such role.
    pub has_unknown_role: bool,
    /// A reasoning item, which the provider refuses without the message after it.
    pub needs_follower: bool,
    /// Its calls, or its results, may lack their ids.
    pub may_pair_by_order: bool,
    /// Without its thinking it would be empty.
    pub is_only_thinking: bool,
    /// The provider's summary, which stands for all that comes before it.
    pub is_compaction: bool,
    /// It asks the provider for such a summary.
    pub asks_for_compaction: bool,
    pub recall_change: Option<RecallChange>,
    /// What is billed besides the parts' text: reasoning, media, and the JSON around arguments.
    pub other_bytes: u32,
    /// The part of that which is thinking.
    pub thinking_bytes: u32,
}

impl Message {
    /// Whether the outline is the same with either, although their JSON may differ.
    pub fn reads_like(&self, other: &Message) -> bool {
        let same = |(a, b): (&Part, &Part)| {
            (a.hash, a.editable, a.standing, &a.body) == (b.hash, b.editable, b.standing, &b.body)
        };
        self.traits == other.traits
            && self.parts.len() == other.parts.len()
            && self.parts.iter().zip(&other.parts).all(same)
    }
}

/// Who wrote a message's plain text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Speaker {
    System,
    User,
    Model,
    Unknown,
}

impl Speaker {
    pub fn of(role: &str) -> Speaker {
        match role {
            "system" | "developer" => Speaker::System,
            "user" => Speaker::User,
            "assistant" => Speaker::Model,
            _ => Speaker::Unknown,
        }
    }
}

/// Collects what a format's reader finds in one message.
pub struct Builder<'a> {
    raw: &'a str,
    pub speaker: Speaker,
    pub traits: Traits,
    strings: Vec<Json<'a>>,
    blocks: Json<'a>,
    has_opaque: bool,
    calls: Vec<Part>,
    results: Vec<Part>,
    foreign: Vec<Json<'a>>,
    thinking: Vec<Range<usize>>,
    marker_ms: Option<u64>,
    /// Of the calls and results that are read next.
    pub standing: Standing,
}

impl<'a> Builder<'a> {
    pub fn new(message: Json<'a>) -> Self {
        Builder {
            raw: message.raw(),
            speaker: Speaker::Unknown,
            traits: Traits::default(),
            strings: Vec::new(),
            blocks: Json::default(),
            has_opaque: false,
            calls: Vec::new(),
            results: Vec::new(),
            foreign: Vec::new(),
            thinking: Vec::new(),
            marker_ms: None,
            standing: Standing::Read,
        }
    }

    /// Plain text. `blocks` is the list that it is in, if that list holds nothing but text.
    pub fn say(&mut self, string: Json<'a>, blocks: Json<'a>) {
        if string.is_string() {
            self.strings.push(string);
            self.blocks = blocks;
        } else if !string.is_null() {
            self.opaque();
        }
    }

    pub fn whole(&self) -> Json<'a> {
        Json::trusted(self.raw)
    }

    pub fn opaque(&mut self) {
        self.has_opaque = true;
    }

    /// A block of a kind that the format's reader does not know.
    pub fn unknown(&mut self, kind: &str) {
        self.opaque();
        self.weigh_media(kind);
    }

    pub fn weigh_media(&mut self, kind: &str) {
        self.weigh(if kind.contains("image") { IMAGE_BYTES } else { 0 });
    }

    fn weigh(&mut self, bytes: usize) {
        self.traits.other_bytes = self.traits.other_bytes.saturating_add(bytes as u32);
    }

    /// `value` is the block or the member that holds it. Where only a summary is shown, the signature
    /// seals the whole, and so tells its size.
    pub fn thinking(&mut self, value: Json<'a>, is_signed: bool) {
        let longest = value.strings().map(|string| string.raw().len()).max().unwrap_or(0);
        let longest = if is_signed && longest < LEAST_SEAL_BYTES { USUAL_THINKING_BYTES } else { longest };
        self.weigh(longest);
        self.traits.thinking_bytes = self.traits.thinking_bytes.saturating_add(longest as u32);
        self.traits.has_signed_thinking |= is_signed;
        self.thinking.push(value.range_in(self.raw));
    }

    /// A tool's output in a shape that is never edited. Redacting stages still see its strings.
    pub fn foreign_output(&mut self, output: &Fields<'a>) {
        self.opaque();
        self.foreign.extend(foreign::strings_in(output));
    }

    /// Notes the `cache_control` of a message or a block, if it has one.
    pub fn cache_marker(&mut self, holder: &Fields) {
        self.marker_ms = self.marker_ms.max(cache::marked_lifetime_ms(holder.get("cache_control")));
    }

    /// `arguments` is an object, or a string that may hold one.
    pub fn call(&mut self, id: Json, tool: &str, arguments: Json) {
        if self.speaker != Speaker::Model {
            return self.opaque();
        }
        let encoded = arguments.string();
        let decoded =
            encoded.as_deref().and_then(|text| Json::parse(text).ok()).filter(|json| json.is_object());
        let arguments = decoded.unwrap_or(arguments);
        let text = Text::read_only(arguments.strings().filter_map(Json::string));
        let body = Body::Call(tool_kind::classify(tool, arguments, &text.decoded));
        let written = encoded.as_deref().map_or(arguments.raw().len(), str::len);
        self.weigh(written.saturating_sub(text.decoded.len()));
        self.calls.push(Part { standing: self.standing, ..part(body, id, text, false) });
    }

    /// `content` is a string or a list of blocks. `is_text` is false if it is data in the harness's own shape.
    pub fn result(&mut self, id: Json, content: Json<'a>, status: Status, mut is_text: bool) {
        // A structured result is not edited, but a redacting stage has to see its strings.
        is_text &= !content.is_object();
        let mut strings: Vec<Json> =
            if content.is_array() { Vec::new() } else { content.strings().collect() };
        for block in content.elements().into_iter().map(Json::fields) {
            self.cache_marker(&block);
            match (&*block.string("type"), block.get("text")) {
                ("text" | "input_text" | "output_text", text) if text.is_string() => strings.push(text),
                (kind, _) => {
                    self.foreign.extend(foreign::strings_in(&block));
                    is_text &= foreign::is_media(&block);
                    self.weigh_media(kind);
                }
            }
        }
        self.result_of(id, content, &strings, status, is_text);
    }

    /// A result whose text is `strings`. They lie in the list `blocks`, if that is one.
    pub fn result_of(&mut self, id: Json, blocks: Json, strings: &[Json<'a>], status: Status, is_text: bool) {
        let (text, failed) = Text::of(self.raw, blocks, strings).unwrapped();
        let body =
            Body::Result(ToolResult { call: None, status: if failed { Status::Error } else { status } });
        let editable = is_text && text.is_writable() && !text.is_lossy;
        self.results.push(Part { standing: self.standing, ..part(body, id, text, editable) });
    }

    pub fn finish(mut self) -> Message {
        let body = match self.speaker {
            Speaker::System => Body::System,
            Speaker::User => Body::User,
            Speaker::Model => Body::Prose,
            Speaker::Unknown => Body::Opaque,
        };
        let text = Text::of(self.raw, self.blocks, &self.strings);
        // Prose beside a call or reasoning is part of a turn that providers want back as it was.
        let has_opaque = self.has_opaque || !self.thinking.is_empty();
        let stands_alone = !has_opaque && self.calls.is_empty() && self.results.is_empty();
        let editable = body == Body::Prose && stands_alone && text.is_writable() && !text.is_lossy;
        let is_said = body != Body::Opaque && !text.decoded.is_empty();
        let opaque = (has_opaque || body == Body::Opaque && self.results.is_empty())
            .then(|| part(Body::Opaque, Json::default(), Text::default(), false));
        let said = is_said.then(|| part(body, Json::default(), text, editable));

        self.traits.from_model = self.speaker == Speaker::Model;
        self.traits.has_unknown_role = self.speaker == Speaker::Unknown && !self.strings.is_empty();
        self.traits.is_only_thinking = !self.thinking.is_empty()
            && !self.has_opaque
            && said.is_none()
            && self.calls.is_empty()
            && self.results.is_empty();
        if !self.foreign.is_empty() {
            let body = Body::Result(ToolResult { call: None, status: Status::Unknown });
            let text = Text::of(self.raw, Json::default(), &self.foreign);
            self.results
                .push(Part { standing: Standing::Foreign, ..part(body, Json::default(), text, false) });
        }
        self.thinking.sort_by_key(|range| range.start);
        let parts = if self.traits.from_model {
            opaque.into_iter().chain(said).chain(self.calls).chain(self.results).collect()
        } else {
            self.results.into_iter().chain(said).chain(opaque).collect()
        };
        Message {
            raw: self.raw.into(),
            parts,
            traits: self.traits,
            thinking: self.thinking,
            marker_ms: self.marker_ms,
        }
    }
}

fn part(body: Body, id: Json, text: Text, editable: bool) -> Part {
    let id = id.string().map(String::from);
    let (kind, tool, joins): (u8, &str, &[u32]) = match &body {
        Body::System => (0, "", &[]),
        Body::User => (1, "", &[]),
        Body::Prose => (2, "", &[]),
        Body::Call(call) => (3, &call.tool, &[]),
        Body::Result(_) => (4, "", &text.joins),
        Body::Opaque => (5, "", &[]),
    };
    let mut hasher = Xxh3::new();
    hasher.update(&[kind]);
    for field in [tool, id.as_deref().unwrap_or_default(), &text.decoded] {
        hasher.update(&(field.len() as u32).to_le_bytes());
        hasher.update(field.as_bytes());
    }
    joins.iter().for_each(|join| hasher.update(&join.to_le_bytes()));
    Part { hash: hasher.digest128(), body, id, text, editable, standing: Standing::Read }
}
