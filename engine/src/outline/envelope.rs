//! A result that its harness wrapped in a JSON object. Stages see the strings inside, and the object
//! is still JSON after an edit.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::json::{Fields, Json, quote};
use crate::contract::Status;
use crate::outline::text::Splice;

pub const SEPARATOR: &str = "\n\n";

/// Where a piece of a result's text lies in the string that holds it.
#[derive(Debug, Clone)]
pub enum Place {
    Plain(Range<usize>),
    /// A JSON string, with its quotes.
    Quoted(Range<usize>),
}

/// What one string holds.
#[derive(Default)]
pub struct Contents {
    pub places: Vec<Place>,
    /// What each envelope reports.
    pub statuses: Vec<Status>,
}

impl Contents {
    fn add(&mut self, whole: &str, object: Json, fields: &Fields) {
        self.places.extend(object.strings().map(|string| Place::Quoted(string.range_in(whole))));
        self.statuses.push(status(fields));
    }
}

fn status(fields: &Fields) -> Status {
    let exited_badly = |fields: &Fields| fields.get("exit_code").is_truthy();
    if fields.get("error").is_truthy()
        || fields.get("success").is_false()
        || exited_badly(fields)
        || exited_badly(&fields.object("metadata"))
    {
        return Status::Error;
    }
    fields.get("exit_code").number().map_or(Status::Unknown, |_| Status::Ok)
}

/// An envelope around a whole result, and the warnings that Hermes appends after its closing brace.
///
/// A JSON file or a command's JSON output is content, not an envelope. Envelopes are on one line,
/// and are either spaced as Python writes them or have the field that holds the output.
pub fn find_around(whole: &str) -> Option<Contents> {
    let first_line = whole.starts_with("{\"").then(|| whole.split('\n').next())??;
    let appended = &whole[first_line.len()..];
    if !appended.is_empty() && !appended.starts_with(SEPARATOR) {
        return None;
    }
    let object = Json::parse(first_line).ok()?;
    let fields = object.fields();
    let is_spaced = whole[fields.0.first()?.0.range_in(whole).end..].starts_with(": ");
    if !is_spaced && !fields.get("content").is_string() && !fields.get("output").is_string() {
        return None;
    }
    let mut contents = Contents::default();
    contents.add(whole, object, &fields);
    contents.places.extend((!appended.is_empty()).then_some(Place::Plain(first_line.len()..whole.len())));
    Some(contents)
}

/// The envelopes of commands among what a script printed. Each has its lines to itself.
pub fn find_in_output(output: &str) -> Contents {
    let (mut contents, mut plain_from, mut read_to) = (Contents::default(), 0, 0);
    for start in
        std::iter::once(0).chain(memchr::memmem::find_iter(output.as_bytes(), "\n{").map(|at| at + 1))
    {
        let opens = |inside: &str| inside.trim_start().starts_with('"');
        if start < read_to || !output[start..].strip_prefix('{').is_some_and(opens) {
            continue;
        }
        let Ok((object, end)) = Json::parse_at(output, start, 0) else { continue };
        let fields = object.fields();
        read_to = end;
        if fields.get("output").is_string()
            && ["chunk_id", "exit_code", "session_id"].iter().any(|key| fields.has(key))
            && matches!(output.as_bytes().get(end), None | Some(b'\n'))
            && object.strings().all(|string| string.exact_string().is_some())
        {
            contents.places.extend((start > plain_from).then(|| Place::Plain(plain_from..start - 1)));
            contents.add(output, object, &fields);
            plain_from = end + 1;
        }
    }
    contents.places.extend((plain_from <= output.len()).then_some(Place::Plain(plain_from..output.len())));
    contents
}

impl Place {
    /// None if it holds a lone surrogate.
    pub fn read<'a>(&self, whole: &'a str) -> Option<Cow<'a, str>> {
        match self {
            Place::Plain(range) => Some(whole[range.clone()].into()),
            Place::Quoted(range) => Json::trusted(&whole[range.clone()]).exact_string(),
        }
    }

    /// Splices of the piece as splices of the whole string. What is kept keeps its escapes.
    pub fn outward(&self, whole: &str, splices: Vec<Splice>) -> Vec<(Range<usize>, String)> {
        let splices = splices.into_iter();
        match self {
            Place::Plain(piece) => splices
                .map(|(at, note)| (piece.start + at.start..piece.start + at.end, note.into()))
                .collect(),
            Place::Quoted(literal) => {
                let mut cursor = Cursor { raw: whole, at: literal.start + 1, decoded: 0 };
                let escaped = |(at, note): Splice| {
                    let quoted = quote(note);
                    (cursor.seek(at.start)..cursor.seek(at.end), quoted[1..quoted.len() - 1].into())
                };
                splices.map(escaped).collect()
            }
        }
    }
}

/// Walks a string literal, counting the bytes it decodes to.
struct Cursor<'a> {
    raw: &'a str,
    at: usize,
    decoded: usize,
}

impl Cursor<'_> {
    fn seek(&mut self, decoded: usize) -> usize {
        while self.decoded < decoded {
            let (raw_size, decoded_size) = match &self.raw.as_bytes()[self.at..] {
                [b'\\', b'u', ..] => {
                    let unit = u32::from_str_radix(&self.raw[self.at + 2..self.at + 6], 16).ok();
                    unit.and_then(char::from_u32).map_or((12, 4), |scalar| (6, scalar.len_utf8()))
                }
                [b'\\', ..] => (2, 1),
                _ => (1, 1),
            };
            self.at += raw_size;
            self.decoded += decoded_size;
        }
        self.at
    }
}
