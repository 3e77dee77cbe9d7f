//! What an evaluator said of a source, stored as jev-context-fabric stores it.

use jev_engine::base::secrets::mask;
use rusqlite::params;
use serde_json::Value;

use crate::search::terms::words;
use crate::{Memory, Result};

pub const QUESTION_VERSION: &str = "semantic-memory-v1";

/// Each role, and the words that ask for it in a query.
const ROLES: [(&str, &[&str]); 5] = [
    ("constraint", &["must", "constraint", "constraints", "requirement", "requirements"]),
    ("decision", &["why", "decision", "decisions", "decided", "rationale", "chose"]),
    ("failure", &["error", "errors", "failure", "failed", "bug", "broken"]),
    ("attempt", &["tried", "attempt", "attempts", "previous", "solution"]),
    ("result", &["test", "tests", "result", "results", "benchmark", "outcome"]),
];

pub(crate) fn roles_named(query: &str) -> Vec<&'static str> {
    let is_named =
        |cues: &[&str]| words(query).any(|word| cues.iter().any(|cue| cue.eq_ignore_ascii_case(word)));
    ROLES.into_iter().filter(|(_, cues)| is_named(cues)).map(|(role, _)| role).collect()
}

/// Probabilities.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Signals {
    /// Of the likeliest role that the query asks for.
    pub role: f64,
    pub unresolved: f64,
    pub injection: f64,
}

impl Signals {
    pub fn read(data: &str, roles: &[&str]) -> Signals {
        let feature = serde_json::from_str::<Value>(data).unwrap_or_default();
        let (answers, number) = (&feature["answers"], |value: &Value| value.as_f64().unwrap_or(0.0));
        Signals {
            role: roles
                .iter()
                .map(|role| number(&answers["kind"]["probabilities"][role]))
                .fold(0.0, f64::max),
            unresolved: number(&answers["unresolved"]["noul"]),
            injection: number(&answers["injection_signal"]["noul"]),
        }
    }
}

impl Memory {
    pub fn feature(&self, reference: &str) -> Result<Option<Value>> {
        let data =
            self.column::<String>("SELECT data FROM features WHERE source = ?", [self.find(reference)?.0])?;
        Ok(data.first().and_then(|data| serde_json::from_str(data).ok()))
    }

    pub fn set_feature(&self, reference: &str, feature: &Value) -> Result<()> {
        let (id, data) = (self.find(reference)?.0, mask(&feature.to_string()));
        self.execute("INSERT OR REPLACE INTO features VALUES (?, ?)", params![id, data]).map(drop)
    }

    /// The refs of the newest sources that no evaluator has seen.
    pub fn unenriched(&self, limit: u32) -> Result<Vec<String>> {
        self.column(
            "SELECT ref FROM sources WHERE id NOT IN (SELECT source FROM features) ORDER BY id DESC LIMIT ?",
            [limit],
        )
    }
}
