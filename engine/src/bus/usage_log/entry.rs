//! One line of the usage log: a request, a ping, a reply's usage, or a total of several.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Usage;
use super::steps::{Latest, Steps};
use crate::base::counts::counts;
use crate::base::is_default;
use crate::turn::conversation::Conversation;
use crate::turn::origin::Origin;
use crate::turn::outcome::{Action, Judging, Outcome, StageStats};

const MODEL_CHARACTERS: usize = 80;
/// What keeps a request from being shortened, the weightiest first.
const HINDRANCES: [(Action, &str); 5] = [
    (Action::Off, "switched off"),
    (Action::Unrecorded, "the ledger cannot be written"),
    (Action::Failed, "a stage failed"),
    (Action::Paused, "a stage failed"),
    (Action::Waiting, "edits wait"),
];

counts! {
    StageWork {
        /// Made for this request.
        edits: u64,
        /// Bytes, with the edits that earlier requests made.
        saved: i64,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub requests: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stages: BTreeMap<String, StageWork>,
    /// Requests in which the scheduler chose to lose the prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub rewrites: u64,
    /// Requests of our own that kept the cache warm.
    #[serde(skip_serializing_if = "is_default")]
    pub pings: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Steps,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// What would have been billed without jev-wasm. It is worked out when the log is read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain: Option<Usage>,
    /// Requests that have `usage`, and those of them that read nothing from the cache. Worked out with `plain`.
    #[serde(skip_serializing_if = "is_default")]
    pub billed: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cold: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub judging: Judging,
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        for (sum, more) in [
            (&mut self.requests, other.requests),
            (&mut self.bytes_before, other.bytes_before),
            (&mut self.bytes_after, other.bytes_after),
            (&mut self.rewrites, other.rewrites),
            (&mut self.pings, other.pings),
            (&mut self.billed, other.billed),
            (&mut self.cold, other.cold),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.steps += other.steps;
        self.usage += other.usage;
        *self.plain.get_or_insert_default() += other.plain.unwrap_or(other.usage);
        self.judging += other.judging;
        for (stage, &work) in &other.stages {
            *self.stages.entry(stage.clone()).or_default() += work;
        }
    }
}

/// What totals are kept apart by, as long as they can be.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Labels {
    #[serde(skip_serializing_if = "is_default")]
    pub harness: String,
    #[serde(skip_serializing_if = "is_default")]
    pub project: String,
    /// A hash of the harness's id for it.
    #[serde(skip_serializing_if = "is_default")]
    pub session: String,
    #[serde(skip_serializing_if = "is_default")]
    pub subscription: bool,
    /// The provider's dearer, faster service.
    #[serde(skip_serializing_if = "is_default")]
    pub fast: bool,
    /// None if the conversation is in neither group of a holdout.
    #[serde(skip_serializing_if = "is_default")]
    pub held_out: Option<bool>,
    /// The id of the proxy's process.
    #[serde(skip_serializing_if = "is_default")]
    pub process: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UsageEntry {
    pub(super) v: u32,
    /// Unix milliseconds.
    pub at: u64,
    pub carrier: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: String,
    #[serde(flatten)]
    pub labels: Labels,
    /// A hash that tells a session's histories apart: its subagents', and those between compactions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub history: String,
    /// Of the provider's reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// Why the chain did not see the request, or why its reply did not arrive whole.
    #[serde(default, skip_serializing_if = "is_default")]
    pub note: Option<String>,
    /// Why the chain did not shorten it further.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hindrance: String,
    /// How long the provider keeps this request in its cache, if that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_ms: u64,
    /// Of what followed the model's last output, unedited.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arrived_bytes: u64,
    /// Of what only this request has because of jev-wasm: its tools, and text for the system prompt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub added_bytes: u64,
    /// Of thinking that is left out for good.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thinking_bytes: u64,
    /// A hash of the tools that were offered. Now and then `tools` gives their names and bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub toolset: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: BTreeMap<String, u64>,
    /// The tools that the model's last output called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub called: BTreeSet<String>,
    /// The stages that saw the request, for the carrier's mark.
    #[serde(skip)]
    pub(super) chain: Option<Vec<StageStats>>,
    #[serde(flatten)]
    pub counts: Counts,
}

pub fn session_key(session: &str) -> String {
    format!("{:016x}", xxh3_64(session.as_bytes()))
}

impl UsageEntry {
    /// Of a request that the chain did not see.
    pub fn unseen(at: u64, why: &str) -> UsageEntry {
        let counts = Counts { requests: 1, ..Counts::default() };
        UsageEntry { at, note: Some(why.into()), counts, ..UsageEntry::default() }
    }

    /// Of the conversation's latest request.
    pub fn of(conversation: &Conversation, outcome: &Outcome) -> UsageEntry {
        let (request, outline, stats) = (conversation.request(), conversation.outline(), &outcome.stats);
        let Latest { steps, called, arrived_bytes } = Latest::of(outline);
        let mut counts = Counts {
            requests: 1,
            bytes_before: stats.bytes_before,
            bytes_after: stats.bytes_after,
            steps: if request.compaction { Steps::default() } else { steps },
            judging: outcome.judging,
            ..Counts::default()
        };
        for (stage, &saved) in &stats.saved {
            counts.stages.insert(stage.clone(), StageWork { edits: 0, saved });
        }
        for said in &outcome.notes.0 {
            match (said.action, counts.stages.get_mut(&said.stage)) {
                (Some(Action::Applied), Some(work)) => work.edits += u64::from(said.note.count.unwrap_or(0)),
                (Some(Action::Rewrote), _) => counts.rewrites = 1,
                _ => {}
            }
        }
        let opening = outline.prefix_hash(outline.opening_length()).to_le_bytes();
        let history =
            xxh3_64_with_seed(&opening, xxh3_64(request.session.as_bytes()) ^ u64::from(request.compaction));
        let hindrance = HINDRANCES.iter().find(|(action, _)| outcome.notes.of(*action).next().is_some());
        let mut entry = UsageEntry {
            at: request.now,
            model: request.model.chars().take_while(char::is_ascii_graphic).take(MODEL_CHARACTERS).collect(),
            history: format!("{:08x}", history as u32),
            hindrance: hindrance.map_or("", |(_, words)| words).into(),
            cache_ms: conversation.cache_terms().lifetime_ms.unwrap_or(0),
            thinking_bytes: stats.thinking_left_out,
            arrived_bytes,
            added_bytes: outcome.system_append.as_ref().map_or(0, |text| text.len() as u64),
            called,
            chain: Some(stats.stages.clone()),
            counts,
            ..UsageEntry::default()
        };
        entry.comes_from(&request.origin);
        entry.labels.held_out = conversation.held_out;
        entry
    }

    pub fn comes_from(&mut self, origin: &Origin) {
        self.labels.harness.clone_from(&origin.harness);
        self.labels.project.clone_from(&origin.project);
        self.labels.session =
            if origin.session.is_empty() { String::new() } else { session_key(&origin.session) };
        self.labels.subscription = origin.is_subscription;
    }

    /// Of a ping that repeats this entry's request.
    pub fn ping(&self, at: u64, status: u16, usage: Usage) -> UsageEntry {
        UsageEntry {
            at,
            model: self.model.clone(),
            labels: self.labels.clone(),
            history: self.history.clone(),
            cache_ms: self.cache_ms,
            status: Some(status),
            counts: Counts { pings: 1, usage, ..Counts::default() },
            ..UsageEntry::default()
        }
    }

    /// A plugin learns of the usage after it has written the request's receipt. Reading joins the two.
    pub fn reply(session: &str, usage: Usage) -> UsageEntry {
        let labels = Labels { session: session_key(session), ..Labels::default() };
        UsageEntry { labels, counts: Counts { usage, ..Counts::default() }, ..UsageEntry::default() }
    }

    /// A plugin is named after its harness, and the proxy stands for clients that it does not know.
    pub fn harness(&self) -> &str {
        if self.labels.harness.is_empty() { &self.carrier } else { &self.labels.harness }
    }

    /// The harness's session, or else the history.
    pub fn conversation(&self) -> &str {
        if self.labels.session.is_empty() { &self.history } else { &self.labels.session }
    }
}
