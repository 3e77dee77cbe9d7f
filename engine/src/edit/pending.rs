//! Proposed edits that wait for their moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::edit::checked::CheckedEdit;

struct Waiting {
    edit: Arc<CheckedEdit>,
    /// Bytes saved, as things stood when it was proposed.
    gain: i64,
}

#[derive(Default)]
pub struct Pending {
    /// By first anchor.
    edits: BTreeMap<u32, Vec<Waiting>>,
    most_gain: i64,
}

impl Pending {
    pub fn add(&mut self, edit: Arc<CheckedEdit>, gain: i64) {
        self.most_gain += gain.max(0);
        self.edits.entry(edit.first_anchor()).or_default().push(Waiting { edit, gain });
    }

    pub fn withdraw(&mut self, anchor: u32) {
        self.edits.remove(&anchor).into_iter().flatten().for_each(|gone| self.most_gain -= gone.gain.max(0));
    }

    pub fn count(&self) -> usize {
        self.edits.values().map(Vec::len).sum()
    }

    /// No choice of these edits gains more. It takes no look at them.
    pub fn most_gain(&self) -> i64 {
        self.most_gain
    }

    /// Each with its gain.
    pub fn iter(&self) -> impl Iterator<Item = (&CheckedEdit, i64)> {
        self.edits.values().flatten().map(|waiting| (&*waiting.edit, waiting.gain))
    }

    pub fn take(&mut self, is_due: impl Fn(&CheckedEdit) -> bool) -> Vec<Arc<CheckedEdit>> {
        let mut due = Vec::new();
        self.edits.retain(|_, edits| {
            for Waiting { edit, gain } in edits.extract_if(.., |waiting| is_due(&waiting.edit)) {
                self.most_gain -= gain.max(0);
                due.push(edit);
            }
            !edits.is_empty()
        });
        due
    }
}
