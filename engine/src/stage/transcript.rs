//! The `transcript` interface: the outline as one stage may read it.

use std::borrow::Cow;
use std::sync::Arc;

use crate::base::canonical::canonical;
use crate::base::json::Json;
use crate::contract::{Body, Item, Readable};
use crate::edit::redaction::Redactions;
use crate::outline::Outline;

#[derive(Debug, Clone, Default)]
pub struct Transcript {
    pub(crate) outline: Arc<Outline>,
    pub(crate) redactions: Arc<Redactions>,
    pub(crate) reads: Readable,
    pub(crate) redacts: bool,
}

impl Transcript {
    /// A redacting stage has to see all that is sent. The others see only what the model reads.
    pub(crate) fn shows(&self, item: u32) -> bool {
        self.redacts || self.outline.is_read_by_model(item)
    }

    pub(crate) fn item(&self, item: u32) -> Item {
        let whole = self.outline.item(item);
        if self.shows(item) {
            whole
        } else {
            Item { body: Body::Opaque, size: 0, joins: Vec::new(), editable: false, ..whole }
        }
    }

    pub fn text(&self, item: u32) -> Option<Cow<'_, str>> {
        let is_readable =
            item < self.outline.len() && self.shows(item) && self.reads.allows(self.outline.body(item));
        is_readable.then(|| self.redactions.text(&self.outline, item))
    }

    pub fn native(&self, message: u32) -> Option<String> {
        let raw = self.outline.raw(message as usize)?;
        let is_open = |item| {
            *self.outline.body(item) == Body::Opaque || matches!(self.text(item), Some(Cow::Borrowed(_)))
        };
        (self.reads.native && self.outline.items_of(message).all(is_open))
            .then(|| canonical(Json::trusted(raw)).ok())?
    }
}
