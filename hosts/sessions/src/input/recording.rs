use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use anyhow::{Result, anyhow};
use jev_engine::base::json::{Fields, Json};
use jev_engine::base::words::tame;
use jev_engine::outline::format::{Format, detect};
use jev_engine::provider::usage::Usage;
use jev_engine::turn::origin::project_in;

/// A session in one message format.
#[derive(Default)]
pub struct Recording<'a> {
    pub format: Option<Format>,
    /// Empty for a file that no harness wrote.
    pub harness: &'static str,
    pub session: Option<String>,
    pub project: String,
    /// The latest one.
    pub model: Option<String>,
    /// What jev-prune-kit saved in a Pi session, as JSON.
    pub prune_kit_receipts: Option<String>,
    /// Those of a snapshot or a request body.
    pub fields: Fields<'a>,
    /// A compaction starts a new one.
    pub histories: Vec<Vec<Entry<'a>>>,
    /// Requests that were paid for and are in no history, such as undone turns and summaries.
    pub asides: Vec<Reply>,
    /// Where the harness records only the whole session's usage.
    pub total: Option<Usage>,
    /// It opens with a copy of another session, under new ids and times.
    pub is_fork: bool,
    pub is_subagent: bool,
    /// How many rows there were of each type that the reader does not know.
    pub unknown: BTreeMap<String, usize>,
}

#[derive(Clone, Default)]
pub struct Entry<'a> {
    pub text: Cow<'a, str>,
    pub reply: Reply,
    /// It is from an earlier history or another session, so no request was made for it here.
    pub is_carried: bool,
}

/// What is known of the request that a message answered.
#[derive(Clone, Default)]
pub struct Reply {
    /// Unix milliseconds.
    pub at: Option<u64>,
    pub usage: Option<Usage>,
    pub model: Option<String>,
    /// The provider's dearer, faster service.
    pub is_fast: bool,
    /// The same in every file that holds this request.
    pub id: Option<u64>,
    /// The same in a fork's copy too, but also in requests that only look alike.
    pub likeness: Option<u64>,
}

impl Reply {
    /// `time` is Unix milliseconds or RFC 3339.
    pub fn new(time: Json, model: Json, usage: Option<Usage>) -> Reply {
        let parsed = || Some(time.string()?.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64);
        let at = time.number().or_else(parsed).map(|at| at as u64);
        Reply { at, usage, model: model.string().map(String::from), ..Reply::default() }
    }
}

pub fn count(tokens: Json) -> u64 {
    // No request is larger, and sums of these cannot overflow.
    tokens.number().map_or(0, |tokens| tokens.min(1e12) as u64)
}

/// From counts that keep the cache's tokens apart from the rest. None if they are all zero.
pub fn usage_of(uncached: Json, cache_read: Json, cache_write: Json, output: u64) -> Option<Usage> {
    let (cache_read, cache_write) = (count(cache_read), count(cache_write));
    let input = count(uncached) + cache_read + cache_write;
    (input + output > 0).then_some(Usage { input, cache_read, cache_write, cache_write_1h: 0, output })
}

pub fn key(parts: impl Hash) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// A JSON object from its members' JSON.
pub fn object(members: &[(&str, &str)]) -> String {
    let members: Vec<String> = members.iter().map(|(key, json)| format!("\"{key}\":{json}")).collect();
    format!("{{{}}}", members.join(","))
}

pub fn list(elements: &[impl std::borrow::Borrow<str>]) -> String {
    format!("[{}]", elements.join(","))
}

impl<'a> Entry<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Entry { text: text.into(), ..Entry::default() }
    }

    pub fn of(self, reply: Reply) -> Self {
        Entry { reply, ..self }
    }

    pub fn carried(self) -> Self {
        Entry { is_carried: true, ..self }
    }

    pub fn json(&self) -> Json<'_> {
        Json::trusted(&self.text)
    }

    pub fn into_owned(self) -> Entry<'static> {
        Entry { text: self.text.into_owned().into(), reply: self.reply, is_carried: self.is_carried }
    }
}

impl<'a> Recording<'a> {
    pub fn of(messages: Vec<Json<'a>>) -> Self {
        Recording {
            histories: vec![messages.into_iter().map(|message| Entry::new(message.raw())).collect()],
            ..Recording::default()
        }
    }

    pub fn by(harness: &'static str, format: Format) -> Self {
        Recording { harness, format: Some(format), ..Recording::of(Vec::new()) }
    }

    /// The parts of one log as one recording, which is named as the last of them is.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let join = |mut earlier: Self, mut later: Self| {
            earlier.histories.append(&mut later.histories);
            Recording { histories: earlier.histories, ..later }
        };
        parts.into_iter().reduce(join).unwrap_or_default()
    }

    /// Takes out what has been read so far, and goes on with these entries.
    pub fn restart(&mut self, kept: Vec<Entry<'a>>) -> Self {
        Recording {
            session: self.session.clone(),
            project: self.project.clone(),
            model: self.model.clone(),
            is_fork: self.is_fork,
            is_subagent: self.is_subagent,
            harness: self.harness,
            format: self.format,
            histories: std::mem::replace(&mut self.histories, vec![kept]),
            asides: std::mem::take(&mut self.asides),
            unknown: std::mem::take(&mut self.unknown),
            ..Recording::default()
        }
    }

    pub fn into_owned(self) -> Recording<'static> {
        let owned = |history: Vec<Entry>| history.into_iter().map(Entry::into_owned).collect();
        let Recording {
            format,
            harness,
            session,
            project,
            model,
            prune_kit_receipts,
            asides,
            total,
            is_fork,
            is_subagent,
            unknown,
            ..
        } = self;
        let (fields, histories) = (Fields::default(), self.histories.into_iter().map(owned).collect());
        Recording {
            format,
            harness,
            session,
            project,
            model,
            prune_kit_receipts,
            fields,
            histories,
            asides,
            total,
            is_fork,
            is_subagent,
            unknown,
        }
    }

    /// They are no longer sent, but they were paid for.
    pub fn set_aside(&mut self, replies: impl IntoIterator<Item = Reply>) {
        self.asides.extend(replies.into_iter().filter(|reply| reply.usage.is_some()));
    }

    /// The first folder counts, since an agent may leave it.
    pub fn note_folder(&mut self, folder: Json) {
        if self.project.is_empty() {
            self.project = project_in(&folder.string().unwrap_or_default());
        }
    }

    pub fn note_unknown(&mut self, kind: &str) {
        *self.unknown.entry(tame(kind)).or_default() += 1;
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
