use std::borrow::Cow;

use anyhow::{Result, anyhow};
use jev_engine::base::json::{Fields, Json};
use jev_engine::outline::format::{Format, detect};

/// A session in one message format.
#[derive(Default)]
pub struct Recording<'a> {
    pub format: Option<Format>,
    pub session: Option<String>,
    pub model: Option<String>,
    /// What jev-prune-kit saved in a Pi session.
    pub prune_kit_receipts: Option<Json<'a>>,
    /// Those of a snapshot or a request body.
    pub fields: Fields<'a>,
    /// A compaction starts a new one.
    pub histories: Vec<Vec<Entry<'a>>>,
}

#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub text: Cow<'a, str>,
    /// Unix milliseconds.
    pub at: Option<u64>,
    /// Of the request that this reply, or the reply just before it, answered.
    pub usage: Option<Usage>,
    /// A compaction kept it from the history before, so no request was made for it here.
    pub is_carried: bool,
}

/// Tokens as the provider counted them.
#[derive(Debug, Clone, Copy)]
pub struct Usage {
    /// With the cached ones.
    pub input: f64,
    pub cached: f64,
}

impl Usage {
    /// From counts that leave the cached tokens out of `uncached`.
    pub fn of(uncached: Json, cached: Json, written: Json) -> Option<Usage> {
        let (cached, written) = (cached.number().unwrap_or(0.0), written.number().unwrap_or(0.0));
        Some(Usage { input: uncached.number()? + cached + written, cached })
    }
}

impl<'a> Entry<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Entry { text: text.into(), ..Entry::default() }
    }

    /// `time` is Unix milliseconds or RFC 3339.
    pub fn made(self, time: Json, usage: Option<Usage>) -> Self {
        let parsed = || Some(time.string()?.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64);
        Entry { at: time.number().or_else(parsed).map(|at| at as u64), usage, ..self }
    }

    pub fn carried(self) -> Self {
        Entry { is_carried: true, ..self }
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
