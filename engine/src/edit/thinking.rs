//! Thinking that is left out. A model that binds it would refuse it once text before it has changed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::outline::Outline;

/// The messages that start at one anchor or later, and before another. Thinking itself is no anchor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub from: u32,
    pub to: u32,
}

impl Stretch {
    /// From the message of this anchor to the model's last output.
    pub fn since(anchor: u32, outline: &Outline) -> Stretch {
        let item = outline.item_at(anchor).min(outline.len().saturating_sub(1));
        let from = outline.anchor_from(outline.items_of(outline.message_of(item)).start);
        Stretch { from, to: outline.anchor_from(outline.after_model()) }
    }

    fn items(self, outline: &Outline) -> Range<u32> {
        let after = |anchor: u32| anchor.checked_sub(1).map_or(0, |before| outline.item_at(before) + 1);
        after(self.from).min(outline.len())..outline.item_at(self.to)
    }

    pub fn messages(self, outline: &Outline) -> impl Iterator<Item = u32> {
        self.items(outline).map(|item| outline.message_of(item))
    }

    fn bytes(self, outline: &Outline) -> u64 {
        let items = self.items(outline);
        outline.totals_before(items.end).thinking.saturating_sub(outline.totals_before(items.start).thinking)
    }
}

/// In order and apart.
#[derive(Debug, Clone, Default)]
pub struct LeftOut(Vec<Stretch>);

impl LeftOut {
    /// It ends no earlier than those before it.
    pub fn add(&mut self, mut stretch: Stretch) {
        while let Some(last) = self.0.pop_if(|last| last.to >= stretch.from) {
            stretch.from = stretch.from.min(last.from);
        }
        self.0.push(stretch);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn covers(&self, message: u32, outline: &Outline) -> bool {
        let start = outline.anchor_from(outline.items_of(message).start);
        self.0.iter().any(|stretch| (stretch.from..stretch.to).contains(&start))
    }

    pub fn messages<'a>(&'a self, outline: &'a Outline) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|stretch| stretch.messages(outline))
    }

    pub fn bytes(&self, outline: &Outline) -> u64 {
        self.0.iter().map(|stretch| stretch.bytes(outline)).sum()
    }

    /// The bytes that this stretch would add.
    pub fn gain(&self, stretch: Stretch, outline: &Outline) -> u64 {
        let mut more = self.clone();
        more.add(stretch);
        more.bytes(outline).saturating_sub(self.bytes(outline))
    }
}
