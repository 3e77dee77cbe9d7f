//! Turns the cuts in force into changes to native messages.

use std::io::{self, Write};
use std::ops::Range;

use serde::Serialize;

use crate::base::json::Json;
use crate::edit::checked::Reach;
use crate::edit::in_force::InForce;
use crate::outline::Outline;
use crate::outline::message::Message;
use crate::outline::text::Replacement;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Patch {
    Remove,
    /// In order. A replacement with no JSON takes the element or the member away.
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
        if in_force.thinking.covers(message, outline) {
            let Message { thinking, traits, .. } = outline.message(message);
            if traits.is_only_thinking {
                return Some(Patch::Remove);
            }
            values.extend(thinking.iter().map(|value| (with_key(raw, value), String::new())));
        }
        for item in outline.items_of(message) {
            let part = outline.part(item);
            let Some(anchor) = outline.anchor_of(item) else { continue };
            // What is no longer editable, because media or reasoning joined it, is still redacted.
            let cuts =
                if part.editable { in_force.showing(anchor) } else { in_force.redactions.cuts(anchor) };
            let cuts: Vec<_> =
                cuts.into_iter().map(|(_, cut)| cut).filter(|_| part.text.is_writable()).collect();
            match cuts.first().map(|cut| cut.reach) {
                Some(Reach::Message) => return Some(Patch::Remove),
                Some(Reach::Content) => values.extend(part.text.replace(raw, &cuts[0].note)),
                Some(Reach::Span) | None => {
                    let splices: Vec<_> = cuts.iter().map(|cut| (cut.at.range(), &*cut.note)).collect();
                    let splices =
                        if part.editable { in_force.respell(anchor, &part.text, splices) } else { splices };
                    values.extend(
                        (!splices.is_empty()).then(|| part.text.splice(raw, &splices)).into_iter().flatten(),
                    );
                }
            }
        }
        values.sort_by_key(|(range, _)| range.start);
        (!values.is_empty()).then_some(Patch::Values(values))
    }

    /// Each changed value's path and new JSON, for hosts that patch their own objects. None removes
    /// the message. Those with no JSON, which take a value away, come last and from the end backwards.
    pub fn by_path<'a>(&'a self, raw: &str) -> Option<Vec<(Vec<PathStep>, &'a str)>> {
        let Patch::Values(values) = self else { return None };
        let (replaced, removed): (Vec<_>, Vec<_>) = values.iter().partition(|(_, json)| !json.is_empty());
        let changes = replaced.into_iter().chain(removed.into_iter().rev());
        Some(changes.map(|(range, json)| (path_to(raw, range.end), &**json)).collect())
    }
}

/// A value's place in its message, from its key on if it is one of the message's own members.
fn with_key(raw: &str, value: &Range<usize>) -> Range<usize> {
    let members =
        if raw[..value.start].trim_end().ends_with(':') { Json::trusted(raw).fields().0 } else { Vec::new() };
    let key = members.into_iter().find(|(_, member)| member.range_in(raw) == *value);
    key.map_or(value.start, |(key, _)| key.range_in(raw).start)..value.end
}

/// No two values end at the same place.
fn path_to(raw: &str, end: usize) -> Vec<PathStep> {
    let (mut path, mut node) = (Vec::new(), Json::trusted(raw));
    while node.range_in(raw).end != end {
        let keyed = node.fields().0.into_iter();
        let keyed = keyed.map(|(key, value)| (PathStep::Key(key.string().unwrap_or_default().into()), value));
        let indexed = node.elements().into_iter().enumerate().map(|(at, value)| (PathStep::Index(at), value));
        let Some((step, value)) =
            keyed.chain(indexed).find(|(_, value)| value.range_in(raw).contains(&(end - 1)))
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
                let mut before = &raw[at..range.start];
                at = range.end;
                // What is taken away takes one comma along.
                if json.is_empty() {
                    match before.trim_end().strip_suffix(',') {
                        Some(rest) => before = rest,
                        None => {
                            at = raw[at..]
                                .trim_start()
                                .strip_prefix(',')
                                .map_or(at, |rest| raw.len() - rest.len())
                        }
                    }
                }
                out.write_all(before.as_bytes())?;
                out.write_all(json.as_bytes())?;
            }
        }
        out.write_all(&raw.as_bytes()[at..])?;
    }
    out.write_all(b"]")
}
