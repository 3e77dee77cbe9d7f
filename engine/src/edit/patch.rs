//! Turns the cuts in force into changes to native messages.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::json::Json;
use crate::edit::checked::Reach;
use crate::edit::in_force::InForce;
use crate::outline::Outline;
use crate::outline::text::Replacement;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Patch {
    Remove,
    /// In order.
    Values(Vec<Replacement>),
}

/// One step from a JSON container to a member.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum PathStep {
    Key(String),
    Index(usize),
}

impl Patch {
    pub(crate) fn of(message: u32, outline: &Outline, in_force: &InForce) -> Option<Patch> {
        let raw = outline.raw(message as usize)?;
        let mut values = Vec::new();
        for item in outline.items_of(message) {
            let part = outline.part(item);
            let Some(anchor) = outline.anchor_of(item) else { continue };
            // What is no longer editable, because media or reasoning joined it, is still redacted.
            let cuts =
                if part.editable { in_force.showing(anchor) } else { in_force.redactions.cuts(anchor) };
            let cuts: Vec<_> =
                cuts.into_iter().map(|(_, cut)| cut).filter(|_| part.text.is_writable()).collect();
            match cuts.first().map(|cut| cut.reach) {
                None => {}
                Some(Reach::Message) => return Some(Patch::Remove),
                Some(Reach::Content) => values.extend(part.text.replace(raw, &cuts[0].note)),
                Some(Reach::Span) => {
                    let splices: Vec<_> = cuts.iter().map(|cut| (cut.at.range(), &*cut.note)).collect();
                    values.extend(part.text.splice(raw, &splices));
                }
            }
        }
        values.sort_by_key(|(range, _)| range.start);
        (!values.is_empty()).then_some(Patch::Values(values))
    }

    /// Each changed value's path and new JSON, for hosts that patch their own objects. None removes.
    pub fn by_path<'a>(&'a self, raw: &str) -> Option<Vec<(Vec<PathStep>, &'a str)>> {
        let Patch::Values(values) = self else { return None };
        Some(values.iter().map(|(range, json)| (path_to(raw, range.start), &**json)).collect())
    }
}

fn path_to(raw: &str, start: usize) -> Vec<PathStep> {
    let (mut path, mut node) = (Vec::new(), Json::trusted(raw));
    while node.range_in(raw).start != start {
        let keyed = node.fields().0.into_iter();
        let keyed = keyed.map(|(key, value)| (PathStep::Key(key.string().unwrap_or_default().into()), value));
        let indexed = node.elements().into_iter().enumerate().map(|(at, value)| (PathStep::Index(at), value));
        let Some((step, value)) =
            keyed.chain(indexed).find(|(_, value)| value.range_in(raw).contains(&start))
        else {
            break;
        };
        path.push(step);
        node = value;
    }
    path
}

/// Writes the JSON array of these messages, each with its patch.
pub fn write_messages<'a>(
    messages: impl Iterator<Item = (&'a str, Option<&'a Patch>)>,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(b"[")?;
    for (position, (raw, patch)) in messages.filter(|(_, patch)| *patch != Some(&Patch::Remove)).enumerate() {
        out.write_all(if position == 0 { b"" } else { b"," })?;
        let mut at = 0;
        if let Some(Patch::Values(values)) = patch {
            for (range, json) in values {
                out.write_all(&raw.as_bytes()[at..range.start])?;
                out.write_all(json.as_bytes())?;
                at = range.end;
            }
        }
        out.write_all(&raw.as_bytes()[at..])?;
    }
    out.write_all(b"]")
}
