//! Reads the files that people really have, and finds the conversation in them.

mod claude_code;
mod codex;
mod gemini;
pub(crate) mod hermes;
mod jsonl;
pub(crate) mod log;
pub(crate) mod opencode;
mod opencode_v2;
mod pi;
mod recording;

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{DecoderResult, UTF_8};
use jev_engine::base::json::{Json, SIZE_LIMIT, too_large};
use jev_engine::bus::{Bus, Held};
use jev_engine::outline::Outline;
use jev_engine::outline::format::Format;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Outcome;
use jev_engine::turn::request::{Request, Snapshot};

pub(crate) use jsonl::is_message;
use log::Writer;
pub use recording::{Entry, Recording, Reply};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
pub(crate) const NO_MESSAGES: NoSession = NoSession("it holds no messages");

/// The file is in order, but it is no session. Harnesses keep many such files beside their sessions.
#[derive(Debug)]
pub struct NoSession(&'static str);

impl std::fmt::Display for NoSession {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}; give a snapshot, a request body, a list of messages or a session file", self.0)
    }
}

pub struct Input {
    pub name: String,
    /// Stands for the session where the content names none.
    identity: String,
    text: String,
}

impl Input {
    /// `-` is stdin.
    pub fn read(path: &Path) -> Result<Input> {
        let mut input = Input::unread(path);
        input.text = read_bytes(path).and_then(|bytes| decode(&bytes)).with_context(|| input.name.clone())?;
        Ok(input)
    }

    /// For a file that is read in some other way.
    pub(crate) fn unread(path: &Path) -> Input {
        let name = if path == Path::new("-") { "stdin".into() } else { path.display().to_string() };
        let identity = jev_engine::base::canonical::sha256(
            path.canonicalize().unwrap_or_default().as_os_str().as_encoded_bytes(),
        );
        Input { name, identity: format!("file-{}", &identity[..16]), text: String::new() }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn recording(&self) -> Result<Recording<'_>> {
        let text = &*self.text;
        match text.trim_start().chars().next() {
            None => bail!(NoSession("it is empty")),
            Some('[') => {
                let values = Json::parse(text).map_err(|error| error.explain(text))?.elements();
                // `jq -s` makes a list of a session file's rows.
                let writer = values.iter().find_map(|value| Writer::of(&value.fields()));
                return Ok(writer
                    .map(|writer| writer.read_rows(&values))
                    .unwrap_or_else(|| Recording::of(values)));
            }
            Some(_) => {}
        }
        let document = Snapshot::parse(text, |_| None);
        let writer = document
            .as_ref()
            .map_or_else(|_| Writer::of_lines(text.as_bytes()), |whole| Writer::of(&whole.fields));
        match (writer, &document) {
            (Some(Writer::ClaudeCode), Ok(Snapshot { messages: Some(_), .. })) | (None, _) => {}
            (Some(writer), Ok(_)) => return Ok(writer.read_rows(&[Json::trusted(text.trim())])),
            (Some(writer), Err(_)) => {
                let mut parts = Vec::new();
                if let Some(warning) = writer.read(text.as_bytes(), |part| parts.push(part)) {
                    eprintln!("jev-wasm: {}: warning: {warning}", self.name);
                }
                return Ok(Recording::joined(parts));
            }
        }
        match document {
            Ok(Snapshot { fields, messages: Some(messages), .. }) if fields.get("info").is_object() => {
                Ok(opencode::read(&fields.object("info"), &messages))
            }
            Ok(Snapshot { fields, messages: Some(messages), .. }) => {
                Ok(Recording { fields, ..Recording::of(messages) })
            }
            Ok(Snapshot { fields, .. }) if fields.has("messages") => {
                bail!("\"messages\" is not a list; make it one")
            }
            Ok(Snapshot { fields, .. }) if fields.get("input").is_array() => Ok(Recording {
                format: Some(Format::Responses),
                ..Recording::of(fields.get("input").elements())
            }
            .with_fields(fields)),
            Ok(Snapshot { fields, .. }) if fields.get("contents").is_array() => Ok(Recording {
                format: Some(Format::Gemini),
                ..Recording::of(fields.get("contents").elements())
            }
            .with_fields(fields)),
            Ok(_) if text.trim().contains('\n') => bail!(NO_MESSAGES),
            Err(error) if !jsonl::starts_with_row(text) => Err(error.explain(text).into()),
            _ => jsonl::read(text, &self.name),
        }
    }

    /// The request that the file stands for, less its messages. `format` outranks the content.
    pub fn request(&self, recording: &Recording, format: Option<Format>) -> Result<Request> {
        let is_stated = format.is_none() && recording.fields.has("format");
        let format =
            if is_stated { None } else { Some(format.map_or_else(|| recording.settle_format(), Ok)?) };
        let session =
            recording.session.as_deref().filter(|session| !session.is_empty()).unwrap_or(&self.identity);
        let request = Request::read(&recording.fields, format, Some(session), jev_native::now())?;
        let in_file = jev_native::prune_kit_receipts(&request.session);
        let saved = recording.prune_kit_receipts.as_deref().or(in_file.as_deref()).map(Json::trusted);
        let prune_kit_receipts = saved
            .and_then(|receipts| jev_engine::turn::request::receipts_in_format(receipts, request.format))
            .or(request.prune_kit_receipts);
        Ok(Request { model: recording.model.clone().unwrap_or(request.model), prune_kit_receipts, ..request })
    }

    /// Runs the chain on what would be sent next, as a request with no past.
    pub fn run_once(&self, bus: &Bus, format: Option<Format>) -> Result<(Conversation, Outcome)> {
        let run = || -> Result<_> {
            let recording = self.recording()?;
            let request = Request { cold: true, ..self.request(&recording, format)? };
            let messages: Vec<Json> =
                recording.histories.last().into_iter().flatten().map(Entry::json).collect();
            let mut held = Held::new(request.format);
            let delta = held.conversation.outline().delta(&messages);
            let outcome = bus.advance(&mut held, &request, &delta)?;
            self.warn_of_unknown_roles(held.conversation.outline());
            Ok((held.conversation, outcome))
        };
        run().with_context(|| self.name.clone())
    }

    /// Such a message is no error, but if its role is only misspelt, the user should know why it stays whole.
    fn warn_of_unknown_roles(&self, outline: &Outline) {
        let mut unknown = outline.messages_of_unknown_role();
        let Some(first) = unknown.next() else { return };
        let others = match unknown.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let (name, number, format) = (&self.name, first + 1, outline.format());
        eprintln!(
            "jev-wasm: {name}: warning: the {format} format does not know the role of message {number}{others}"
        );
    }
}

fn unreadable(error: std::io::Error) -> anyhow::Error {
    anyhow!("cannot read it ({}); check the path", error.kind())
}

/// Codex compresses its older sessions.
pub(crate) fn unpacked<'a>(source: impl Read + 'a) -> Result<Box<dyn BufRead + 'a>> {
    let mut source = BufReader::with_capacity(1 << 17, source);
    Ok(match source.fill_buf().map_err(unreadable)?.starts_with(&ZSTD_MAGIC) {
        true => Box::new(BufReader::with_capacity(1 << 17, zstd::Decoder::with_buffer(source)?)),
        false => Box::new(source),
    })
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let (source, size): (Box<dyn Read>, u64) = if path == Path::new("-") {
        (Box::new(std::io::stdin()), 0)
    } else {
        let file = File::open(path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        (Box::new(file), size)
    };
    ensure!(size <= SIZE_LIMIT as u64, too_large());
    let mut bytes = Vec::with_capacity(size as usize);
    unpacked(source)?.take(SIZE_LIMIT as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    ensure!(bytes.len() <= SIZE_LIMIT, too_large());
    Ok(bytes)
}

/// Follows a byte-order mark. A last character that a running harness has half written is left out.
fn decode(bytes: &[u8]) -> Result<String> {
    let mut decoder = UTF_8.new_decoder();
    let mut text = String::with_capacity(
        decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or_default(),
    );
    match decoder.decode_to_string_without_replacement(bytes, &mut text, false) {
        (DecoderResult::InputEmpty, _) => Ok(text),
        // A row of a harness's log may have broken off inside a character. The line stays, as a damaged one.
        _ if Writer::of_lines(bytes).is_some() => Ok(bytes
            .utf8_chunks()
            .flat_map(|chunk| [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\0" }])
            .collect()),
        _ => bail!("line {} is not UTF-8; save the file as UTF-8", text.matches('\n').count() + 1),
    }
}
