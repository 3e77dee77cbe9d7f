//! What the last request's messages were, so that a turn costs only what is new.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use jev_engine::conversation::Conversation;
use jev_engine::json::Json;
use jev_engine::outline::Delta;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::patch::{self, Change};
use crate::value::{self, Value};

#[derive(Default)]
pub struct Mirror {
    /// Copies, because the caller may change its own in place.
    messages: Vec<Py<PyAny>>,
    /// The conversation's patches, decoded when first used.
    patches: BTreeMap<u32, Option<Vec<Change>>>,
}

pub struct Difference {
    len: usize,
    changed: Vec<(usize, Py<PyAny>, String)>,
}

impl Difference {
    pub fn delta(&self) -> Delta<'_> {
        let changed = self.changed.iter().map(|(at, _, json)| (*at, Json::trusted(json))).collect();
        Delta { len: self.len, changed }
    }
}

impl Mirror {
    pub fn compare(&self, messages: &[Value]) -> PyResult<Difference> {
        let mut changed = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            if !self.messages.get(at).is_some_and(|known| value::is_same(known.bind(message.py()), message)) {
                let copy = value::copy(message, &|| format!("message {}", at + 1))?;
                let json = value::to_json(&copy)?;
                changed.push((at, copy.unbind(), json));
            }
        }
        Ok(Difference { len: messages.len(), changed })
    }

    /// Follows the conversation, once that has taken the difference. Nothing here can fail, so an
    /// exception, even Ctrl-C, never leaves the two apart.
    pub fn accept(&mut self, difference: Difference, repatched: &[u32]) {
        self.messages.truncate(difference.len);
        for (at, copy, _) in difference.changed {
            match self.messages.get_mut(at) {
                Some(known) => *known = copy,
                None => self.messages.push(copy),
            }
        }
        for at in repatched {
            self.patches.remove(at);
        }
    }

    /// A new list, which shares the messages that have no patch.
    pub fn patched<'py>(
        &mut self,
        py: Python<'py>,
        conversation: &Conversation,
        messages: &[Value<'py>],
    ) -> PyResult<Bound<'py, PyList>> {
        let sent = PyList::empty(py);
        for (at, message) in (0..).zip(messages) {
            let Some(patch) = conversation.patches().get(&at) else {
                sent.append(message)?;
                continue;
            };
            let changes = match self.patches.entry(at) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let raw = conversation.outline().raw(at as usize).unwrap_or_default();
                    place.insert(patch::decode(py, patch, raw)?)
                }
            };
            if let Some(changes) = changes {
                sent.append(patch::apply(message, changes)?)?;
            }
        }
        Ok(sent)
    }
}
