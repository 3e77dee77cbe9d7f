//! A result that its harness wrapped in a JSON object. Stages see the strings inside, and the object
//! is still JSON after an edit.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::json::{Fields, Json, quote};
use crate::outline::text::{Splice, apply};

pub const SEPARATOR: &str = "\n\n";

pub struct Envelope<'a> {
    whole: &'a str,
    fields: Fields<'a>,
    object: Json<'a>,
    /// Hermes appends warnings and instructions after the closing brace.
    pub appended: &'a str,
}

impl<'a> Envelope<'a> {
    /// A JSON file or a command's JSON output is content, not an envelope. Envelopes are on one line,
    /// and are either spaced as Python writes them or have the field that holds the output.
    pub fn detect(whole: &'a str) -> Option<Self> {
        let first_line = whole.starts_with("{\"").then(|| whole.split('\n').next())??;
        let appended = &whole[first_line.len()..];
        if !appended.is_empty() && !appended.starts_with(SEPARATOR) {
            return None;
        }
        let object = Json::parse(first_line).ok()?;
        let fields = object.fields();
        let is_spaced = whole[fields.0.first()?.0.range_in(whole).end..].starts_with(": ");
        (is_spaced || fields.get("content").is_string() || fields.get("output").is_string())
            .then_some(Envelope { whole, fields, object, appended })
    }

    /// The decoded string values, then any appended text. None if one holds a lone surrogate.
    pub fn values(&self) -> Option<Vec<Cow<'a, str>>> {
        let appended = (!self.appended.is_empty()).then_some(Some(self.appended.into()));
        self.object.strings().map(Json::exact_string).chain(appended).collect()
    }

    pub fn reports_failure(&self) -> bool {
        let exited_badly = |fields: &Fields| fields.get("exit_code").is_truthy();
        self.fields.get("error").is_truthy()
            || self.fields.get("success").is_false()
            || exited_badly(&self.fields)
            || exited_badly(&self.fields.object("metadata"))
    }

    /// The envelope with splices made in the numbered [`Self::values`]. What is kept keeps its escapes.
    pub fn splice<'n>(&self, by_value: impl Iterator<Item = (usize, Vec<Splice<'n>>)>) -> String {
        let literals: Vec<Json> = self.object.strings().collect();
        let mut raw_splices: Vec<(Range<usize>, String)> = Vec::new();
        for (number, splices) in by_value {
            let Some(literal) = literals.get(number) else {
                let start = self.whole.len() - self.appended.len();
                raw_splices.extend(
                    splices.iter().map(|(at, note)| (start + at.start..start + at.end, (*note).into())),
                );
                continue;
            };
            let mut cursor =
                Cursor { raw: self.whole, at: literal.range_in(self.whole).start + 1, decoded: 0 };
            for (range, note) in splices {
                let quoted = quote(note);
                raw_splices.push((
                    cursor.seek(range.start)..cursor.seek(range.end),
                    quoted[1..quoted.len() - 1].into(),
                ));
            }
        }
        apply(self.whole, raw_splices)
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
