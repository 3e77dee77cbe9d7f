//! Reads records of version 1, which did not count foreign outputs among the anchors.

use serde_json::Value;

use super::record::Record;
use crate::contract::Body;
use crate::outline::Outline;
use crate::outline::index::extended;
use crate::outline::message::Standing;

/// For each anchor as version 1 counted: today's number, and the hash up to and including it.
pub struct Anchors(Vec<(u32, u128)>);

impl Anchors {
    pub fn of(outline: &Outline) -> Anchors {
        let parts = (0..outline.anchor_count()).map(|anchor| (anchor, outline.part(outline.item_at(anchor))));
        let counted = parts.filter(|(_, part)| part.standing != Standing::Foreign);
        let hashed = counted.scan(0, |hash, (anchor, part)| {
            *hash = extended(*hash, part.hash);
            Some((anchor, *hash))
        });
        Anchors(hashed.collect())
    }

    /// Of the conversation's first words, which named its file.
    pub fn opening_hash(&self, outline: &Outline) -> u128 {
        let is_user = |(anchor, _): &&(u32, u128)| *outline.body(outline.item_at(*anchor)) == Body::User;
        self.0.iter().take_while(is_user).last().or(self.0.first()).map_or(0, |&(_, hash)| hash)
    }

    /// Today's count for such a request, if the outline begins with it.
    pub fn count(&self, anchors: u32, hash: u128) -> Option<u32> {
        let &(last, ours) = self.0.get(anchors.checked_sub(1)? as usize)?;
        (ours == hash).then_some(last + 1)
    }

    pub fn renumber(&self, record: &mut Record) -> Option<()> {
        if self.0.last().is_some_and(|&(last, _)| last as usize >= self.0.len()) {
            let mut steps = serde_json::to_value(&record.verdict.steps).ok()?;
            self.renumber_in(&mut steps);
            record.verdict.steps = serde_json::from_value(steps).ok()?;
        }
        Some(())
    }

    fn renumber_in(&self, value: &mut Value) {
        value.as_array_mut().into_iter().flatten().for_each(|element| self.renumber_in(element));
        for (key, member) in value.as_object_mut().into_iter().flatten() {
            match member.as_u64().and_then(|anchor| self.0.get(anchor as usize)) {
                Some(&(anchor, _)) if key == "item" || key == "anchor" => *member = anchor.into(),
                _ => self.renumber_in(member),
            }
        }
    }
}
