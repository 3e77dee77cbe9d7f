//! What a request's result says besides its messages.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::contract::Note;
use crate::receipt::Judging;

pub const ENGINE: &str = "jev";
const NOTES_PER_STAGE: usize = 20;
const NOTE_CHARACTERS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct StageNote {
    pub stage: String,
    #[serde(flatten)]
    pub note: Note,
}

impl std::fmt::Display for StageNote {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Note { action, count, bytes, detail } = &self.note;
        write!(formatter, "{}: {action}", self.stage)?;
        count.iter().try_for_each(|count| write!(formatter, " {count}"))?;
        bytes.iter().try_for_each(|&bytes| write!(formatter, ", {}", size(bytes.into())))?;
        detail.iter().try_for_each(|detail| write!(formatter, " ({detail})"))
    }
}

/// A number of bytes, for people.
pub fn size(bytes: i64) -> String {
    match bytes.abs() {
        0..1000 => format!("{bytes} B"),
        1000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// `noun` takes an s in the plural.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl std::fmt::Display for Stats {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (before, after) = (self.bytes_before as i64, self.bytes_after as i64);
        let share = 100.0 * (before - after) as f64 / before.max(1) as f64;
        write!(formatter, "{} of text sent as {}, {share:.1}% less", size(before), size(after))
    }
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Notes(pub Vec<StageNote>);

/// Short, and safe to print to a terminal.
pub fn tame(text: &str) -> String {
    text.chars()
        .take(NOTE_CHARACTERS)
        .map(|character| if character.is_control() { ' ' } else { character })
        .collect()
}

impl Notes {
    pub fn add(&mut self, stage: &str, action: &str, note: Note) {
        self.0.push(StageNote { stage: stage.into(), note: Note { action: action.into(), ..note } });
    }

    pub fn say(&mut self, stage: &str, action: &str, detail: &str) {
        self.add(stage, action, Note { detail: Some(detail.into()), ..Note::default() });
    }

    pub fn engine(&mut self, action: &str, detail: &str) {
        self.say(ENGINE, action, detail);
    }

    pub fn failures(&self) -> impl Iterator<Item = &StageNote> {
        self.0.iter().filter(|held| held.note.action == "failed")
    }

    /// A stage's own notes.
    pub fn relay(&mut self, stage: &str, notes: Vec<Note>) {
        for note in notes.into_iter().take(NOTES_PER_STAGE) {
            self.add(stage, &tame(&note.action), Note { detail: note.detail.as_deref().map(tame), ..note });
        }
    }

    /// Adds one to the note that says this, and returns it.
    fn tally(&mut self, stage: &str, action: &str, detail: Option<&str>) -> &mut Note {
        let says_it = |held: &StageNote| {
            held.stage == stage && held.note.action == action && held.note.detail.as_deref() == detail
        };
        let at = self.0.iter().position(says_it).unwrap_or_else(|| {
            self.add(stage, action, Note { detail: detail.map(Into::into), ..Note::default() });
            self.0.len() - 1
        });
        let note = &mut self.0[at].note;
        note.count = Some(note.count.unwrap_or(0).saturating_add(1));
        note
    }

    pub fn count(&mut self, stage: &str, action: &str, detail: Option<&str>) {
        self.tally(stage, action, detail);
    }

    pub fn count_applied(&mut self, stage: &str, bytes: i64) {
        let note = self.tally(stage, "applied", None);
        note.bytes = Some(note.bytes.unwrap_or(0).saturating_add(bytes.max(0) as u32));
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct StageStats {
    pub name: String,
    pub sha256: String,
}

/// Sizes are UTF-8 bytes of the text that the model reads, so they do not depend on JSON layout.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Stats {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub stages: Vec<StageStats>,
    /// By stage, with the edits that earlier requests made.
    pub saved: BTreeMap<String, i64>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Outcome {
    pub notes: Notes,
    pub stats: Stats,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_append: Option<String>,
    /// What the user should be told. Each is given once per bus.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Messages whose patch is not what it was after the conversation's last request.
    #[serde(skip)]
    pub repatched: Vec<u32>,
    #[serde(skip)]
    pub judging: Judging,
}
