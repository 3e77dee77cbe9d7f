//! JSON read in place. Values stay as the text they came in, so whatever is not edited goes out with
//! its key order, number spellings and lone surrogates.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::Error;

pub const DEPTH_LIMIT: usize = 256;
pub const SIZE_LIMIT: usize = 128 << 20;

/// The text of one valid JSON value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl Default for Json<'_> {
    fn default() -> Self {
        Json("null")
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JsonError {
    pub problem: Problem,
    /// Bytes into the text that was read.
    pub offset: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Problem {
    CutOff,
    TooDeep,
    Syntax(String),
}

impl JsonError {
    pub fn syntax(expected: &str, offset: usize) -> Self {
        JsonError { problem: Problem::Syntax(expected.into()), offset }
    }

    /// The error for people, placed in the `text` that was read.
    pub fn explain(&self, text: &str) -> Error {
        let before = &text[..text.floor_char_boundary(self.offset)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let place = format!("line {line}, column {column}");
        Error::Input(match &self.problem {
            Problem::CutOff => format!("the JSON is cut off at {place}; copy or export it again, whole"),
            Problem::TooDeep => {
                format!("the JSON is nested over {DEPTH_LIMIT} levels deep at {place}; flatten that value")
            }
            Problem::Syntax(what) => {
                format!("not valid JSON at {place} ({what}); correct it there, or export it again")
            }
        })
    }
}

pub fn too_large() -> Error {
    Error::Input("the input is over the limit of 128 MiB; split it, or give one session at a time".into())
}

pub fn skip_space(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start_matches([' ', '\t', '\r', '\n']).len()
}

impl<'a> Json<'a> {
    /// The whole of `text` as one value.
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        let (value, end) = Json::parse_at(text, 0, 0)?;
        match skip_space(text, end) {
            end if end == text.len() => Ok(value),
            rest => Err(JsonError::syntax("text follows the value", rest)),
        }
    }

    /// The value that starts at `at`, inside `depth` open containers, and where it ends.
    pub fn parse_at(text: &'a str, at: usize, depth: usize) -> Result<(Self, usize), JsonError> {
        let start = skip_space(text, at);
        match too_deep_at(&text.as_bytes()[start..], DEPTH_LIMIT - depth) {
            Some(offset) => Err(JsonError { problem: Problem::TooDeep, offset: start + offset }),
            None => Json::parse_at_any_depth(text, start),
        }
    }

    /// Nothing that reads a message recurses without a limit of its own.
    pub fn parse_at_any_depth(text: &'a str, at: usize) -> Result<(Self, usize), JsonError> {
        let start = skip_space(text, at);
        let rest = &text[start..];
        match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)) {
            Ok(raw) => Ok((Json(raw.get()), start + raw.get().len())),
            Err(error) if error.is_eof() => Err(JsonError { problem: Problem::CutOff, offset: text.len() }),
            Err(error) => {
                let lines_before = rest.split_inclusive('\n').take(error.line().saturating_sub(1));
                let offset = lines_before.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
                let message = error.to_string();
                // serde_json takes a number that ends after its sign, point or `e` for a wrong one.
                let is_half_number =
                    message.starts_with("invalid number") && rest.ends_with(['-', '+', '.', 'e', 'E']);
                if is_half_number && offset + 1 == rest.len() {
                    return Err(JsonError { problem: Problem::CutOff, offset: text.len() });
                }
                Err(JsonError::syntax(message.split(" at line ").next().unwrap_or_default(), start + offset))
            }
        }
    }

    /// For text that an earlier [`Json::parse`] accepted.
    pub fn trusted(text: &'a str) -> Self {
        Json(text)
    }

    /// For what a JSON library has just written, which can only be too deep.
    pub fn written(text: &'a str, depth: usize) -> Result<Self, JsonError> {
        let too_deep = too_deep_at(text.as_bytes(), DEPTH_LIMIT - depth);
        too_deep.map_or(Ok(Json(text)), |offset| Err(JsonError { problem: Problem::TooDeep, offset }))
    }

    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    pub fn is_true(self) -> bool {
        self.0 == "true"
    }

    pub fn is_false(self) -> bool {
        self.0 == "false"
    }

    /// As Python has it.
    pub fn is_truthy(self) -> bool {
        let is_empty = (self.is_array() || self.is_object()) && skip_space(self.0, 1) == self.0.len() - 1;
        !(is_empty || matches!(self.0, "null" | "false" | "\"\"") || self.number() == Some(0.0))
    }

    pub fn number(self) -> Option<f64> {
        self.0.parse().ok()
    }

    /// The decoded string. None for any other value, and for a string with a lone surrogate.
    pub fn exact_string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inner.into())
        }
    }

    /// The decoded string, with lone surrogates replaced.
    pub fn string(self) -> Option<Cow<'a, str>> {
        if !self.is_string() {
            return None;
        }
        self.exact_string().or_else(|| {
            serde_json::Deserializer::from_str(self.0).deserialize_bytes(LossyString).ok().map(Cow::Owned)
        })
    }

    /// Empty unless this is an object.
    pub fn fields(self) -> Fields<'a> {
        if !self.is_object() {
            return Fields::default();
        }
        serde_json::Deserializer::from_str(self.0).deserialize_map(Fields::default()).unwrap_or_default()
    }

    /// Empty unless this is an array.
    pub fn elements(self) -> Vec<Json<'a>> {
        let raw: Vec<&RawValue> =
            if self.is_array() { serde_json::from_str(self.0).unwrap_or_default() } else { Vec::new() };
        raw.into_iter().map(|element| Json(element.get())).collect()
    }

    /// Where this value lies in `outer`, the text it was read from.
    pub fn range_in(self, outer: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - outer.as_ptr().addr();
        start..start + self.0.len()
    }

    /// Every string value at any depth, in order. Keys are not values.
    pub fn strings(self) -> impl Iterator<Item = Json<'a>> {
        let (text, mut at) = (self.0, 0);
        std::iter::from_fn(move || {
            loop {
                let start = at + memchr::memchr(b'"', &text.as_bytes()[at..])?;
                at = string_end(text.as_bytes(), start);
                if !text[skip_space(text, at)..].starts_with(':') {
                    return Some(Json(&text[start..at]));
                }
            }
        })
    }
}

pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serialises")
}

/// An object's members in order.
#[derive(Debug, Default, Clone)]
pub struct Fields<'a>(pub Vec<(Json<'a>, Json<'a>)>);

impl<'a> Fields<'a> {
    /// Of a repeated key the last counts, as in JavaScript and Python.
    pub fn find(&self, key: &str) -> Option<Json<'a>> {
        self.0.iter().rev().find(|(name, _)| name.exact_string().is_some_and(|name| name == key)).map(|f| f.1)
    }

    /// `null` if absent.
    pub fn get(&self, key: &str) -> Json<'a> {
        self.find(key).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// Empty unless the member is a string.
    pub fn string(&self, key: &str) -> Cow<'a, str> {
        self.get(key).string().unwrap_or_default()
    }

    pub fn object(&self, key: &str) -> Fields<'a> {
        self.get(key).fields()
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            self.0.push((Json(key.get()), Json(value.get())));
        }
        Ok(self)
    }
}

struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// Just past the quote that closes the string opened at `start`.
fn string_end(bytes: &[u8], start: usize) -> usize {
    memchr::memchr_iter(b'"', &bytes[start + 1..])
        .map(|offset| start + 1 + offset)
        .find(|&quote| bytes[..quote].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 0)
        .map_or(bytes.len(), |quote| quote + 1)
}

/// serde_json sets no depth limit on raw values, and the hosts' own parsers recurse.
fn too_deep_at(bytes: &[u8], limit: usize) -> Option<usize> {
    let (mut at, mut depth) = (0, 0usize);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => at = string_end(bytes, at) - 1,
            b'[' | b'{' if depth == limit => return Some(at),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 {
            break;
        }
        at += 1;
    }
    None
}
