//! Goes through any number of sessions, one history at a time, and gives each request once.

mod database;
mod files;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};
use jev_engine::outline::format::Format;
use jev_engine::provider::usage::Usage;
use jev_engine::turn::request::Request;

use crate::input::log::Writer;
use crate::input::{Entry, Input, NoSession, Recording, Reply, is_message, unpacked};
pub use files::{Source, in_folders_of_harnesses, under};

/// A log that has not shown its harness within so many bytes is read whole, like any other file.
const OPENING_BYTES: u64 = 16 << 20;

/// What a session sent between two compactions.
pub struct History {
    /// Counts the sessions in the order in which they were read.
    pub number: usize,
    pub file: String,
    pub was_named: bool,
    pub harness: &'static str,
    pub project: String,
    /// Without its messages.
    pub request: Request,
    pub entries: Vec<Entry<'static>>,
    pub asides: Vec<Reply>,
    pub total: Option<Usage>,
    /// Claude Code asks for an hour's cache on a subscription, though not for its subagents.
    pub is_subscription: bool,
    pub follows_compaction: bool,
    /// After its last request it waits for its user. A subagent does not, nor does what was compacted.
    pub waits: bool,
}

impl History {
    /// Also if none of its times is known.
    pub fn has_requests_since(&self, since: u64) -> bool {
        let replies = || {
            self.entries
                .iter()
                .filter(|entry| !entry.is_carried)
                .map(|entry| &entry.reply)
                .chain(&self.asides)
        };
        replies().filter_map(|reply| reply.at).max().is_none_or(|last| last >= since)
    }
}

pub struct Reader<'a> {
    /// Outranks the content.
    pub format: Option<Format>,
    pub warn: &'a (dyn Fn(String) + Sync),
    /// Is told of the bytes that have been read from a file.
    pub advance: &'a (dyn Fn(u64) + Sync),
}

/// What has been read so far.
#[derive(Default)]
struct Progress {
    requests: HashSet<u64>,
    subscriptions: HashSet<String>,
    unknown: BTreeMap<(&'static str, String), usize>,
    sessions: usize,
    /// Whether a compaction ended it is known only when the next one comes.
    waiting: Option<History>,
    /// The session is a fork, and has had no request of its own yet.
    is_in_copy: bool,
}

impl Reader<'_> {
    /// A file that the user named must be a session. One that was only found may be anything.
    pub fn read(&self, sources: &[Source], mut take: impl FnMut(History)) -> Result<()> {
        let mut progress = Progress::default();
        // A fork's copy is known by its original, so that comes first.
        let (forks, originals): (Vec<_>, Vec<_>) =
            sources.iter().partition(|source| files::is_fork(&source.path));
        for source in originals.into_iter().chain(forks) {
            let input = Input::unread(&source.path);
            let result = self.each_recording(source, &input, &mut |recording, request| {
                progress.split(source, &input.name, recording, request, &mut take)
            });
            progress.waiting.take().map(&mut take);
            match result {
                Err(error) if source.was_named => return Err(error),
                Err(error) if !error.is::<NoSession>() => (self.warn)(format!("skipped {error:#}")),
                _ => {}
            }
        }
        let unknown = progress
            .unknown
            .iter()
            .map(|((harness, kind), count)| format!("{kind:?} of {harness} ({count})"));
        if !progress.unknown.is_empty() {
            (self.warn)(format!("left out rows of unknown types: {}", Vec::from_iter(unknown).join(", ")));
        }
        Ok(())
    }

    fn each_recording(
        &self,
        source: &Source,
        unread: &Input,
        take: &mut dyn FnMut(Recording<'static>, Request),
    ) -> Result<()> {
        let path = &source.path;
        let take_owned = |recording: Recording<'static>| match unread.request(&recording, self.format) {
            Ok(request) => take(recording, request),
            Err(error) => (self.warn)(format!("skipped a session of {}: {error}", unread.name)),
        };
        let writer = || Writer::of_lines(unpacked(files::open(path)?).ok()?.take(OPENING_BYTES));
        if let Some((writer, file)) = writer().zip(files::open(path)) {
            let warning = writer.read(unpacked(Counted(file, self.advance))?, take_owned);
            warning.into_iter().for_each(|warning| (self.warn)(format!("{}: {warning}", unread.name)));
            return Ok(());
        }
        (self.advance)(source.bytes);
        if database::is_one(path) {
            return database::read(path, take_owned).with_context(|| unread.name.clone());
        }
        let input = Input::read(path)?;
        let recording = input.recording().with_context(|| input.name.clone())?;
        let is_one = |entry: &Entry| is_message(&entry.json().fields());
        if source.was_named || recording.histories.iter().flatten().any(is_one) {
            let request = input.request(&recording, self.format).with_context(|| input.name.clone())?;
            take(recording.into_owned(), request);
        }
        Ok(())
    }
}

impl Progress {
    fn split(
        &mut self,
        source: &Source,
        file: &str,
        mut recording: Recording<'static>,
        request: Request,
        take: &mut impl FnMut(History),
    ) {
        for (kind, count) in std::mem::take(&mut recording.unknown) {
            *self.unknown.entry((recording.harness, kind)).or_default() += count;
        }
        if self.waiting.as_ref().is_none_or(|waiting| waiting.request.session != request.session) {
            self.waiting.take().map(&mut *take);
            (self.sessions, self.is_in_copy) = (self.sessions + 1, recording.is_fork);
        }
        recording.asides.retain(|reply| {
            let is_copy =
                reply.likeness.is_some_and(|likeness| !self.requests.insert(likeness) && recording.is_fork);
            reply.id.is_none_or(|id| self.requests.insert(id)) && !is_copy
        });
        // A history's bill grows with the square of its length.
        let weight = |entries: &Vec<Entry>| entries.len().pow(2) as f64;
        let all: f64 = recording.histories.iter().map(weight).sum();
        for mut entries in recording.histories {
            entries
                .iter_mut()
                .filter(|entry| !entry.is_carried)
                .for_each(|entry| entry.is_carried = self.has_seen(&entry.reply));
            if entries.iter().any(|entry| entry.reply.usage.is_some_and(|usage| usage.cache_write_1h > 0)) {
                self.subscriptions.insert(request.session.clone());
            }
            let history = History {
                number: self.sessions,
                file: file.into(),
                harness: recording.harness,
                project: recording.project.clone(),
                request: request.clone(),
                total: recording.total.map(|total| part_of(total, weight(&entries) / all.max(1.0))),
                entries,
                asides: std::mem::take(&mut recording.asides),
                is_subscription: self.subscriptions.contains(&request.session),
                was_named: source.was_named,
                follows_compaction: self.waiting.is_some(),
                waits: !recording.is_subagent,
            };
            if let Some(earlier) = self.waiting.replace(history) {
                take(History { waits: false, ..earlier });
            }
        }
    }

    fn has_seen(&mut self, reply: &Reply) -> bool {
        let is_alike = reply.likeness.map(|likeness| !self.requests.insert(likeness));
        self.is_in_copy &= is_alike != Some(false);
        reply.id.is_some_and(|id| !self.requests.insert(id)) || self.is_in_copy && is_alike == Some(true)
    }
}

fn part_of(total: Usage, share: f64) -> Usage {
    let [input, cache_read, cache_write, output] =
        [total.input, total.cache_read, total.cache_write, total.output]
            .map(|tokens| (tokens as f64 * share).round() as u64);
    Usage { input, cache_read, cache_write, cache_write_1h: 0, output }
}

struct Counted<'a>(File, &'a dyn Fn(u64));

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer).inspect(|&length| self.1(length as u64))
    }
}
