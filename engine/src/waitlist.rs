//! Proposed edits that wait for their moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cut::CheckedEdit;

struct Waiting {
    edit: Arc<CheckedEdit>,
    /// Bytes saved, as things stood when it was proposed.
    gain: i64,
}

/// By first anchor.
#[derive(Default)]
pub struct Waitlist(BTreeMap<u32, Vec<Waiting>>);

impl Waitlist {
    pub fn add(&mut self, edit: Arc<CheckedEdit>, gain: i64) {
        self.0.entry(edit.first_anchor()).or_default().push(Waiting { edit, gain });
    }

    pub fn withdraw(&mut self, anchor: u32) {
        self.0.remove(&anchor);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    pub fn gain(&self, is_due: impl Fn(&CheckedEdit) -> bool) -> i64 {
        self.0.values().flatten().filter(|waiting| is_due(&waiting.edit)).map(|waiting| waiting.gain).sum()
    }

    pub fn take(&mut self, is_due: impl Fn(&CheckedEdit) -> bool) -> Vec<Arc<CheckedEdit>> {
        let mut due = Vec::new();
        self.0.retain(|_, edits| {
            due.extend(edits.extract_if(.., |waiting| is_due(&waiting.edit)).map(|waiting| waiting.edit));
            !edits.is_empty()
        });
        due
    }
}
