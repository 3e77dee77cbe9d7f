//! Takes a snapshot or a request body apart, without parsing the messages that are known already.

use std::sync::Arc;

use crate::base::json::{Fields, Json, JsonError, Problem, skip_space};
use crate::outline::{Delta, Outline};

/// A JSON object with its `messages` taken apart.
pub struct Snapshot<'a> {
    pub fields: Fields<'a>,
    pub messages: Option<Vec<Json<'a>>>,
    /// The previous request that the messages were compared with, and how they differ from it.
    since: Option<(Arc<Outline>, Delta<'a>)>,
}

impl<'a> Snapshot<'a> {
    /// `last` gives the previous request of the session, if the fields so far name one. A message
    /// that is byte for byte the same as there is not parsed again.
    pub fn parse(text: &'a str, last: impl Fn(&Fields) -> Option<Arc<Outline>>) -> Result<Self, JsonError> {
        Snapshot::read(Reader { text, at: 0, limits_depth: true }, "messages", |fields, _| last(fields))
    }

    /// The same for a body on its way to a provider, with its messages under the key `list`. It may nest as
    /// deep as it likes, since it would go out all the same. `last` also gets the text from the first message on.
    pub fn parse_list(
        text: &'a str,
        list: &str,
        last: impl Fn(&Fields, &str) -> Option<Arc<Outline>>,
    ) -> Result<Self, JsonError> {
        Snapshot::read(Reader { text, at: 0, limits_depth: false }, list, last)
    }

    fn read(
        mut reader: Reader<'a>,
        list: &str,
        last: impl Fn(&Fields, &str) -> Option<Arc<Outline>>,
    ) -> Result<Self, JsonError> {
        let mut snapshot = Snapshot { fields: Fields::default(), messages: None, since: None };
        let text = reader.text;
        reader.expect("{")?;
        while reader.has_more("}", snapshot.fields.0.is_empty() && snapshot.messages.is_none())? {
            let key = reader.value(1)?;
            if !key.is_string() {
                return Err(JsonError::syntax("key must be a string", key.range_in(text).start));
            }
            reader.expect(":")?;
            if key.string().is_some_and(|key| key == list) && reader.take("[") {
                let last = last(&snapshot.fields, &text[reader.at..]);
                let (messages, delta) = reader.messages(last.as_deref())?;
                (snapshot.messages, snapshot.since) = (Some(messages), last.map(|last| (last, delta)));
            } else {
                snapshot.fields.0.push((key, reader.value(1)?));
            }
        }
        match skip_space(text, reader.at) {
            end if end == text.len() => Ok(snapshot),
            rest => Err(JsonError::syntax("text follows the value", rest)),
        }
    }

    /// How the messages differ from `outline`. They are compared only if parsing has not done so.
    pub fn delta(&mut self, outline: &Arc<Outline>) -> Delta<'a> {
        match self.since.take() {
            Some((last, delta)) if Arc::ptr_eq(&last, outline) => delta,
            _ => outline.delta(self.messages.as_deref().unwrap_or_default()),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    limits_depth: bool,
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.at = skip_space(self.text, self.at);
        let found = self.text[self.at..].starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), JsonError> {
        match self.take(token) {
            true => Ok(()),
            false if self.at == self.text.len() => {
                Err(JsonError { problem: Problem::CutOff, offset: self.at })
            }
            false => Err(JsonError::syntax(&format!("expected `{token}`"), self.at)),
        }
    }

    fn has_more(&mut self, closer: &str, is_first: bool) -> Result<bool, JsonError> {
        if self.take(closer) {
            return Ok(false);
        }
        if is_first { Ok(true) } else { self.expect(",").map(|()| true) }
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, JsonError> {
        let value;
        (value, self.at) = match self.limits_depth {
            true => Json::parse_at(self.text, self.at, depth)?,
            false => Json::parse_at_any_depth(self.text, self.at)?,
        };
        Ok(value)
    }

    fn messages(&mut self, last: Option<&Outline>) -> Result<(Vec<Json<'a>>, Delta<'a>), JsonError> {
        let (mut messages, mut changed) = (Vec::new(), Vec::new());
        while self.has_more("]", messages.is_empty())? {
            messages.push(match last.and_then(|last| last.raw(messages.len())) {
                Some(known) if self.take(known) => Json::trusted(&self.text[self.at - known.len()..self.at]),
                _ => self.value(2).inspect(|&message| changed.push((messages.len(), message)))?,
            });
        }
        let delta = Delta { len: messages.len(), changed };
        Ok((messages, delta))
    }
}
