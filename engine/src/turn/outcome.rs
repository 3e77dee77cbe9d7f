//! What a request's result says besides its messages.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::counts::counts;
use crate::base::is_default;
use crate::base::words::{size, tame};
use crate::contract::ENGINE;
use crate::contract::Note;
use crate::provider::keep_warm::KeepWarm;

const NOTES_PER_STAGE: usize = 20;

/// What the engine did. A stage may use the same words in its notes, so logic looks only at this.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Applied,
    Refused,
    /// The edit was sound, but the model has asked for that result in full.
    Spared,
    Waiting,
    /// A batch changed text that was sent before.
    Rewrote,
    Redacted,
    Withheld,
    Released,
    Failed,
    Paused,
    Skipped,
    Off,
    Unrecorded,
}

impl Action {
    fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct StageNote {
    pub stage: String,
    #[serde(flatten)]
    pub note: Note,
    /// None for what a stage said itself.
    #[serde(skip)]
    pub action: Option<Action>,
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

impl Notes {
    pub fn add(&mut self, stage: &str, action: Action, note: Note) {
        self.0.push(StageNote {
            stage: stage.into(),
            action: Some(action),
            note: Note { action: action.word(), ..note },
        });
    }

    pub fn say(&mut self, stage: &str, action: Action, detail: &str) {
        self.add(stage, action, Note { detail: Some(detail.into()), ..Note::default() });
    }

    pub fn engine(&mut self, action: Action, detail: &str) {
        self.say(ENGINE, action, detail);
    }

    pub fn of(&self, action: Action) -> impl Iterator<Item = &StageNote> {
        self.0.iter().filter(move |held| held.action == Some(action))
    }

    /// A stage's own notes.
    pub fn relay(&mut self, stage: &str, notes: Vec<Note>) {
        for note in notes.into_iter().take(NOTES_PER_STAGE) {
            let note = Note { action: tame(&note.action), detail: note.detail.as_deref().map(tame), ..note };
            self.0.push(StageNote { stage: stage.into(), note, action: None });
        }
    }

    /// Adds one to the note that says this, and returns it.
    fn tally(&mut self, stage: &str, action: Action, detail: Option<&str>) -> &mut Note {
        let says_it = |held: &StageNote| {
            held.stage == stage && held.action == Some(action) && held.note.detail.as_deref() == detail
        };
        let at = self.0.iter().position(says_it).unwrap_or_else(|| {
            self.add(stage, action, Note { detail: detail.map(Into::into), ..Note::default() });
            self.0.len() - 1
        });
        let note = &mut self.0[at].note;
        note.count = Some(note.count.unwrap_or(0).saturating_add(1));
        note
    }

    pub fn count(&mut self, stage: &str, action: Action, detail: Option<&str>) {
        self.tally(stage, action, detail);
    }

    pub fn count_applied(&mut self, stage: &str, bytes: i64) {
        let note = self.tally(stage, Action::Applied, None);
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
    /// Bytes of thinking that are left out. They are no part of the sizes above.
    #[serde(skip_serializing_if = "is_default")]
    pub thinking_left_out: u64,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Outcome {
    pub notes: Notes,
    pub stats: Stats,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system_append: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_warm: Option<KeepWarm>,
    /// What the user should be told. Each is given once per bus.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Messages whose patch is not what it was after the conversation's last request.
    #[serde(skip)]
    pub repatched: Vec<u32>,
    #[serde(skip)]
    pub judging: Judging,
}

counts! {
    /// Questions that were put to an evaluator on the request path.
    Judging {
        asked: u64,
        answered: u64,
        ms: u64,
    }
}
