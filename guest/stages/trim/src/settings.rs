//! How hard to cut. xtask/fit/fit_trim.py searches for the two levels' numbers.

use serde::Deserialize;

use crate::inquiry::Disclosure;

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Balanced,
    Lean,
}

/// Whatever the user sets outranks the level.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    level: Level,
    least_bytes: Option<u32>,
    read_share: Option<f32>,
    search_share: Option<f32>,
    output_share: Option<f32>,
    read_calls: Option<usize>,
    turn_calls: Option<usize>,
    mention_calls: Option<usize>,
    write_calls: Option<usize>,
    arrival_bytes: Option<u32>,
    bound_arrival_bytes: Option<u32>,
    file_arrival_bytes: Option<u32>,
    arrival_share: Option<f32>,
    /// The rest are for judged trimming.
    pub judge: Disclosure,
    pub goal: Option<String>,
    pub keep_threshold: Option<f64>,
    pub preserve_recent: Option<u32>,
    pub free_bytes: Option<usize>,
}

pub struct Limits {
    /// A smaller result stays whole.
    pub least_bytes: u32,
    /// How much of a result its fact lines may take.
    pub read_share: f32,
    pub search_share: f32,
    pub output_share: f32,
    /// A file is being worked on for this many calls after a read, and after a write.
    pub read_calls: usize,
    pub write_calls: usize,
    /// A file read since the user last spoke is likely to be edited before the turn ends.
    pub turn_calls: usize,
    /// And after the user or the model last named it.
    pub mention_calls: usize,
    /// Command output of this size is cut on arrival. A bound model seldom gives a second chance.
    pub arrival_bytes: u32,
    pub bound_arrival_bytes: u32,
    /// It has to be this large too if it shows a file or a diff, which the agent is likely to read through.
    pub file_arrival_bytes: u32,
    pub arrival_share: f32,
}

const BALANCED: Limits = Limits {
    least_bytes: 800,
    read_share: 0.02,
    search_share: 0.06,
    output_share: 0.06,
    read_calls: 10,
    write_calls: 5,
    turn_calls: 70,
    mention_calls: 30,
    arrival_bytes: 8000,
    bound_arrival_bytes: 8000,
    file_arrival_bytes: u32::MAX,
    arrival_share: 0.4,
};

const LEAN: Limits = Limits {
    least_bytes: 300,
    read_share: 0.02,
    search_share: 0.04,
    output_share: 0.02,
    read_calls: 0,
    write_calls: 2,
    turn_calls: 100,
    mention_calls: 0,
    arrival_bytes: 3000,
    bound_arrival_bytes: 3000,
    file_arrival_bytes: 0,
    arrival_share: 0.4,
};

impl Settings {
    pub fn limits(&self) -> Limits {
        let level = match self.level {
            Level::Balanced => BALANCED,
            Level::Lean => LEAN,
        };
        Limits {
            least_bytes: self.least_bytes.unwrap_or(level.least_bytes),
            read_share: self.read_share.unwrap_or(level.read_share),
            search_share: self.search_share.unwrap_or(level.search_share),
            output_share: self.output_share.unwrap_or(level.output_share),
            read_calls: self.read_calls.unwrap_or(level.read_calls),
            turn_calls: self.turn_calls.unwrap_or(level.turn_calls),
            mention_calls: self.mention_calls.unwrap_or(level.mention_calls),
            write_calls: self.write_calls.unwrap_or(level.write_calls),
            arrival_bytes: self.arrival_bytes.unwrap_or(level.arrival_bytes),
            bound_arrival_bytes: self.bound_arrival_bytes.unwrap_or(level.bound_arrival_bytes),
            file_arrival_bytes: self.file_arrival_bytes.unwrap_or(level.file_arrival_bytes),
            arrival_share: self.arrival_share.unwrap_or(level.arrival_share),
        }
    }
}
