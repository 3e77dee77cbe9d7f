//! What the user approved in one session, and the plans that await approval.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::base::canonical::sha256;
use crate::store::Store;
use crate::turn::request::Request;

const VERSION: u32 = 1;
/// The stage that reads a snapshot's receipts.
const RECEIPT_READER: &str = "dedup";
/// The stage that reads a snapshot's evidence, which follows its own approvals.
const EVIDENCE_READER: &str = "view";

/// A stage's plan, as it was shown to the user.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PendingPlan {
    pub plan: String,
    /// Of the items that it changes or needs.
    pub keys: Vec<String>,
    #[serde(default)]
    pub edits: usize,
    /// `plan` is what the stage made of the evaluator's answers, so it is the approval itself.
    #[serde(default)]
    pub is_judged: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Approvals {
    v: u32,
    /// All three by stage.
    pub approved: BTreeMap<String, String>,
    pub pending: BTreeMap<String, PendingPlan>,
    /// What `approved` would be with the evaluator's verdicts, for and against. They are never asked for twice.
    #[serde(default)]
    pub judged: BTreeMap<String, String>,
    /// The user took back what jev-prune-kit saved, which is not ours to delete.
    #[serde(default)]
    disowns_kit: bool,
}

fn file_name(session: &str) -> String {
    format!("approvals/{}.json", &sha256(session)[..32])
}

impl Approvals {
    pub fn load(store: &dyn Store, session: &str) -> Result<Approvals, Error> {
        let name = file_name(session);
        let bytes = store.read(&name, 0)?;
        if bytes.is_empty() {
            return Ok(Approvals::default());
        }
        serde_json::from_slice(&bytes).ok().filter(|stored: &Approvals| stored.v == VERSION).ok_or_else(
            || {
                Error::Review(format!(
                    "{name} in the jev-wasm home is damaged or from a newer version; `prune reset` clears it"
                ))
            },
        )
    }

    pub fn save(mut self, store: &dyn Store, session: &str) -> Result<(), Error> {
        self.v = VERSION;
        store.replace(&file_name(session), &serde_json::to_vec(&self).expect("approvals always serialise"))
    }

    pub fn clear(store: &dyn Store, session: &str) -> Result<(), Error> {
        Approvals { disowns_kit: true, ..Approvals::default() }.save(store, session)
    }

    /// As if the user had approved every verdict.
    pub fn with_verdicts(&self) -> Approvals {
        let mut tentative = self.clone();
        tentative.approved.extend(self.judged.clone());
        tentative
    }

    pub fn for_stage(&self, stage: &str, request: &Request) -> Vec<String> {
        if let Some(evidence) = request.evidence.clone().filter(|_| stage == EVIDENCE_READER) {
            return vec![self.approved.get(stage).map_or("[]".into(), Clone::clone), evidence];
        }
        let saved = request.prune_kit_receipts.as_ref().filter(|_| !self.disowns_kit);
        let supplied = request.receipts.iter().chain(saved).filter(|_| stage == RECEIPT_READER);
        self.approved.get(stage).into_iter().chain(supplied).cloned().collect()
    }
}
