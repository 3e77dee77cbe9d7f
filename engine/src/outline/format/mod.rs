//! The message formats. Each reader says what one native message holds, and nothing else.

mod anthropic;
mod detect;
mod gemini;
mod openai;
mod opencode;
mod opencode_v2;
mod pi;
mod responses;

use std::fmt;
use std::str::FromStr;

pub use detect::detect;

use crate::Error;
use crate::base::json::{Fields, Json};
use crate::contract::Status;
use crate::outline::message::{Builder, Message, Standing};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    Pi,
    OpenCode,
    OpenCodeV2,
    #[default]
    OpenAi,
    Anthropic,
    Responses,
    Gemini,
}

impl Format {
    pub const ALL: [Format; 7] = [
        Format::Pi,
        Format::OpenCode,
        Format::OpenCodeV2,
        Format::OpenAi,
        Format::Anthropic,
        Format::Responses,
        Format::Gemini,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Format::Pi => "pi",
            Format::OpenCode => "opencode",
            Format::OpenCodeV2 => "opencode-v2",
            Format::OpenAi => "openai",
            Format::Anthropic => "anthropic",
            Format::Responses => "responses",
            Format::Gemini => "gemini",
        }
    }

    pub fn names() -> String {
        Format::ALL.map(Format::name).join(", ")
    }

    pub(crate) fn read(self, message: Json) -> Message {
        let (mut out, fields) = (Builder::new(message), message.fields());
        match self {
            Format::Pi => pi::read(&fields, &mut out),
            Format::OpenCode => opencode::read(&fields, &mut out),
            Format::OpenCodeV2 => opencode_v2::read(&fields, &mut out),
            Format::OpenAi => openai::read(&fields, &mut out),
            Format::Anthropic => anthropic::read(&fields, &mut out),
            Format::Responses => responses::read(&fields, &mut out),
            Format::Gemini => gemini::read(&fields, &mut out),
        }
        out.finish()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Format, Error> {
        Format::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name.trim())).ok_or_else(
            || Error::Input(format!("unknown format {name:.40?}; use one of {}", Format::names())),
        )
    }
}

/// Reads a string or a list of blocks. Text is the same everywhere; `other` gets the remaining
/// types, each as its fields and as a whole.
fn read_content<'a>(
    content: Json<'a>,
    out: &mut Builder<'a>,
    mut other: impl FnMut(&str, &Fields<'a>, Json<'a>, &mut Builder<'a>),
) {
    if !content.is_array() {
        return out.say(content, Json::default());
    }
    for whole in content.elements() {
        let block = whole.fields();
        out.cache_marker(&block);
        match &*block.string("type") {
            "text" | "input_text" | "output_text" => out.say(block.get("text"), content),
            kind => other(kind, &block, whole, out),
        }
    }
}

fn status(failed: bool) -> Status {
    if failed { Status::Error } else { Status::Ok }
}

/// Of a call or a result, by the fields that Anthropic and OpenAI both use.
fn standing(block: &Fields) -> Standing {
    let caller = block.get("caller");
    let kind = caller.string().unwrap_or_else(|| caller.fields().string("type"));
    match &*block.string("status") {
        _ if !caller.is_null() && kind != "direct" => Standing::ForProgram,
        "running" | "in_progress" if block.has("output") || block.has("tool_use_id") => Standing::Interim,
        _ => Standing::Read,
    }
}
