//! A harness's own log, with a row on each line. It is read as a stream, so its size does not matter,
//! and harnesses crash as they write, so a damaged line costs only that line.

use std::io::{BufRead, Read};

use jev_engine::base::json::{Fields, Json, SIZE_LIMIT};

use super::{Recording, claude_code, codex, gemini, hermes, pi};

/// So many lines may come before the first that tells the harness.
const OPENING_LINES: usize = 1000;
/// Of the places in a damaged line where the next row may start.
const RESCUE_ATTEMPTS: usize = 200;

pub trait Log {
    /// Gives what has ended with this row: a history that a compaction replaced, or a whole session.
    fn row(&mut self, row: &Fields, text: &str) -> Option<Recording<'static>>;
    fn finish(&mut self) -> Option<Recording<'static>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Writer {
    ClaudeCode,
    Codex,
    Gemini,
    Hermes,
    Pi,
}

impl Writer {
    pub fn of(row: &Fields) -> Option<Writer> {
        let kind = row.string("type");
        Some(match () {
            () if row.get("payload").is_object() && row.has("type") => Writer::Codex,
            () if row.has("parentUuid") || row.has("sessionId") && row.has("type") => Writer::ClaudeCode,
            () if row.has("sessionId") && row.has("projectHash") => Writer::Gemini,
            () if row.has("id") && row.has("source") && row.has("message_count") => Writer::Hermes,
            () if kind == "session" || kind == "message" && row.get("message").is_object() => Writer::Pi,
            () => return None,
        })
    }

    /// None unless the text is a harness's log.
    pub fn of_lines(source: impl BufRead) -> Option<Writer> {
        let mut lines = source.split(b'\n').map_while(Result::ok).take(OPENING_LINES).peekable();
        let is_document = lines.peek().is_some_and(|first| matches!(bare(first), [b'[', ..] | [b'{']));
        lines.take_while(|_| !is_document).find_map(|line| Writer::of(&row_in(bare(&line))?.fields()))
    }

    fn log(self) -> Box<dyn Log> {
        match self {
            Writer::ClaudeCode => Box::<claude_code::Transcript>::default(),
            Writer::Codex => Box::<codex::Rollout>::default(),
            Writer::Gemini => Box::<gemini::Chat>::default(),
            Writer::Hermes => Box::new(hermes::Export),
            Writer::Pi => Box::<pi::Session>::default(),
        }
    }

    /// For rows that have been parsed already.
    pub fn read_rows(self, rows: &[Json]) -> Recording<'static> {
        let mut log = self.log();
        let ended: Vec<_> = rows.iter().filter_map(|row| log.row(&row.fields(), row.raw())).collect();
        Recording::joined(ended.into_iter().chain(log.finish()))
    }

    /// Returns a warning if any line was damaged.
    pub fn read(self, mut source: impl BufRead, mut take: impl FnMut(Recording<'static>)) -> Option<String> {
        let (mut log, mut line, mut damaged) = (self.log(), Vec::new(), Vec::new());
        for number in 1.. {
            line.clear();
            let read = source.by_ref().take(SIZE_LIMIT as u64).read_until(b'\n', &mut line);
            if read.as_ref().is_ok_and(|&length| length == 0) {
                break;
            }
            let whole = row_in(bare(&line));
            if whole.is_none() && !bare(&line).is_empty() || read.is_err() {
                damaged.push(number);
            }
            let row = whole.or_else(|| self.rescue(bare(&line)));
            row.and_then(|row| log.row(&row.fields(), row.raw())).map(&mut take);
            if read.is_err() {
                break;
            }
        }
        log.finish().map(take);
        damaged.split_first().map(|(first, others)| match others.len() {
            0 => format!("line {first} is damaged or cut short, and what it held is left out"),
            more => format!("line {first} and {more} more are damaged, and what they held is left out"),
        })
    }

    /// After a crash, the next row starts on the line of the one that broke off.
    fn rescue(self, line: &[u8]) -> Option<Json<'_>> {
        let starts = memchr::memmem::find_iter(line, b"{\"").take(RESCUE_ATTEMPTS);
        let after_zeros = memchr::memrchr(0, line).map(|zero| zero + 1);
        let mut rows = after_zeros.into_iter().chain(starts).filter_map(|start| row_in(&line[start..]));
        rows.find(|row| Writer::of(&row.fields()) == Some(self))
    }
}

fn bare(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
}

fn row_in(bytes: &[u8]) -> Option<Json<'_>> {
    Json::parse(str::from_utf8(bytes).ok()?).ok().filter(|row| row.is_object())
}
