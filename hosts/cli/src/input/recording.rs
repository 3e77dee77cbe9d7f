use std::borrow::Cow;

use anyhow::{Result, anyhow};
use jev_engine::format::{Format, detect};
use jev_engine::json::{Fields, Json};

/// A session in one message format.
#[derive(Default)]
pub struct Recording<'a> {
    pub format: Option<Format>,
    pub session: Option<String>,
    pub model: Option<String>,
    /// Those of a snapshot or a request body.
    pub fields: Fields<'a>,
    /// A compaction starts a new one.
    pub histories: Vec<Vec<Entry<'a>>>,
}

#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub text: Cow<'a, str>,
}

impl<'a> Entry<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Entry { text: text.into() }
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.text)
    }
}

impl<'a> Recording<'a> {
    pub fn of(messages: Vec<Json<'a>>) -> Self {
        Recording {
            histories: vec![messages.into_iter().map(|message| Entry::new(message.raw())).collect()],
            ..Recording::default()
        }
    }

    pub fn in_format(format: Format) -> Self {
        Recording { format: Some(format), ..Recording::of(Vec::new()) }
    }

    pub fn with_fields(self, fields: Fields<'a>) -> Self {
        Recording { fields, ..self }
    }

    /// The history that is being read.
    pub fn current(&mut self) -> &mut Vec<Entry<'a>> {
        self.histories.last_mut().expect("a recording starts with one history")
    }

    pub fn note_model(&mut self, model: Json) {
        self.model = model.string().map(String::from).or(self.model.take());
    }

    pub fn settle_format(&self) -> Result<Format> {
        let by_content = || self.histories.iter().flatten().find_map(|entry| detect(entry.json()));
        let by_body = || self.fields.has("system").then_some(Format::Anthropic);
        self.format.or_else(by_content).or_else(by_body).ok_or_else(|| {
            anyhow!(
                "nothing in the messages settles their format; name it with --format ({})",
                Format::names()
            )
        })
    }
}
