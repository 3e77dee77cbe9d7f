//! One native message, and the format-neutral parts that it holds.

use xxhash_rust::xxh3::Xxh3;

use crate::base::json::Json;
use crate::contract::{Body, Status, ToolResult};
use crate::outline::text::Text;
use crate::outline::tool_kind;

/// An image is billed by its pixels, at about 1,500 tokens, whatever the length of its encoding.
const IMAGE_BYTES: usize = 6000;

#[derive(Debug, Clone)]
pub struct Part {
    pub body: Body,
    pub id: Option<String>,
    pub text: Text,
    pub editable: bool,
    /// Of what the model reads, and nothing that harnesses change between requests.
    pub hash: u128,
}

#[derive(Debug, Clone, Default)]
pub struct Message {
    pub raw: Box<str>,
    pub parts: Vec<Part>,
    pub traits: Traits,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits {
    pub from_model: bool,
    pub has_signed_thinking: bool,
    /// It holds text, which is opaque because the format has no such role.
    pub has_unknown_role: bool,
    /// A reasoning item, which the provider refuses without the message after it.
    pub needs_follower: bool,
    /// What is billed besides the parts' text: reasoning, media, and the JSON around arguments.
    pub other_bytes: u32,
}

impl Message {
    /// Whether the outline is the same with either, although their JSON may differ.
    pub fn reads_like(&self, other: &Message) -> bool {
        let same = |(a, b): (&Part, &Part)| (a.hash, a.editable, &a.body) == (b.hash, b.editable, &b.body);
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

    pub fn opaque(&mut self) {
        self.has_opaque = true;
    }

    /// A block of a kind that the format's reader does not know.
    pub fn unknown(&mut self, kind: &str) {
        self.opaque();
        self.weigh_media(kind);
    }

    fn weigh_media(&mut self, kind: &str) {
        self.weigh(if kind.contains("image") { IMAGE_BYTES } else { 0 });
    }

    fn weigh(&mut self, bytes: usize) {
        self.traits.other_bytes = self.traits.other_bytes.saturating_add(bytes as u32);
    }

    pub fn thinking(&mut self, text: Json, is_signed: bool) {
        self.opaque();
        self.weigh(text.strings().map(|string| string.raw().len()).sum());
        self.traits.has_signed_thinking |= is_signed;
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
        self.calls.push(part(body, id, text, false));
    }

    /// `content` is a string or a list of blocks. `is_whole` is false if media comes with it.
    pub fn result(&mut self, id: Json, content: Json<'a>, status: Status, mut is_whole: bool) {
        // A structured result is not edited, but a redacting stage has to see its strings.
        is_whole &= !content.is_object();
        let mut strings: Vec<Json> =
            if content.is_array() { Vec::new() } else { content.strings().collect() };
        for block in content.elements().into_iter().map(Json::fields) {
            match (&*block.string("type"), block.get("text")) {
                ("text" | "input_text" | "output_text", text) if text.is_string() => strings.push(text),
                (kind, _) => {
                    is_whole = false;
                    self.weigh_media(kind);
                }
            }
        }
        let (text, failed) = Text::of(self.raw, content, &strings).unwrapped();
        let body =
            Body::Result(ToolResult { call: None, status: if failed { Status::Error } else { status } });
        let editable = is_whole && text.is_writable() && !text.is_lossy;
        self.results.push(part(body, id, text, editable));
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
        let stands_alone = !self.has_opaque && self.calls.is_empty() && self.results.is_empty();
        let editable = body == Body::Prose && stands_alone && text.is_writable() && !text.is_lossy;
        let is_said = body != Body::Opaque && !text.decoded.is_empty();
        let opaque = (self.has_opaque || body == Body::Opaque && self.results.is_empty())
            .then(|| part(Body::Opaque, Json::default(), Text::default(), false));
        let said = is_said.then(|| part(body, Json::default(), text, editable));

        self.traits.from_model = self.speaker == Speaker::Model;
        self.traits.has_unknown_role = self.speaker == Speaker::Unknown && !self.strings.is_empty();
        let parts = if self.traits.from_model {
            opaque.into_iter().chain(said).chain(self.calls).chain(self.results).collect()
        } else {
            self.results.into_iter().chain(said).chain(opaque).collect()
        };
        Message { raw: self.raw.into(), parts, traits: self.traits }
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
    Part { hash: hasher.digest128(), body, id, text, editable }
}
