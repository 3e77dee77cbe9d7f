//! What the last request's messages were, so that a turn costs only what is new.

use jev_engine::base::json::Json;
use jev_engine::outline::Delta;
use jev_engine::turn::conversation::Conversation;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::patch::Decoded;
use crate::shape::Shape;
use crate::value::{self, Value};

#[derive(Default)]
pub struct Mirror(Vec<Known>);

struct Known {
    shape: Shape,
    /// The conversation's patch of this message, decoded when first used.
    patch: Option<Decoded>,
}

pub struct Difference {
    len: usize,
    changed: Vec<(usize, Shape, String)>,
}

impl Difference {
    pub fn delta(&self) -> Delta<'_> {
        let changed = self.changed.iter().map(|(at, _, json)| (*at, Json::trusted(json))).collect();
        Delta { len: self.len, changed }
    }
}

impl Mirror {
    pub fn compare(&self, messages: &[Value], depth: usize) -> PyResult<Difference> {
        let mut changed = Vec::new();
        for (at, message) in messages.iter().enumerate() {
            if !self.0.get(at).is_some_and(|known| known.shape.fits(message)) {
                let copy = value::copy_to_depth(message, depth, &|| format!("message {}", at + 1))?;
                changed.push((at, Shape::of(&copy), value::to_json(&copy)?));
            }
        }
        Ok(Difference { len: messages.len(), changed })
    }

    /// Follows the conversation, once that has taken the difference. Nothing here can fail, so an
    /// exception, even Ctrl-C, never leaves the two apart.
    pub fn accept(&mut self, difference: Difference, repatched: &[u32]) {
        self.0.truncate(difference.len);
        for (at, shape, _) in difference.changed {
            let new = Known { shape, patch: None };
            match self.0.get_mut(at) {
                Some(known) => *known = new,
                None => self.0.push(new),
            }
        }
        for &at in repatched {
            if let Some(known) = self.0.get_mut(at as usize) {
                known.patch = None;
            }
        }
    }

    /// A new list, which shares the messages that have no patch.
    pub fn patched<'py>(
        &mut self,
        py: Python<'py>,
        conversation: &Conversation,
        messages: Vec<Value<'py>>,
    ) -> PyResult<Bound<'py, PyList>> {
        let mut sent: Vec<_> = messages.into_iter().map(Some).collect();
        for (&at, patch) in conversation.patches() {
            let at = at as usize;
            let decoded = match &mut self.0[at].patch {
                Some(decoded) => decoded,
                empty => {
                    empty.insert(Decoded::new(py, patch, conversation.outline().raw(at).unwrap_or_default())?)
                }
            };
            sent[at] = sent[at].as_ref().map_or(Ok(None), |message| decoded.apply(message))?;
        }
        PyList::new(py, sent.into_iter().flatten().collect::<Vec<_>>())
    }
}
