//! Writes a request body again. What does not change is copied as it came.

use std::collections::BTreeMap;

use jev_engine::base::json::{Fields, Json, quote};
use jev_engine::edit::patch::{Patch, write_messages};

use crate::api::Changes;

pub type Patches = BTreeMap<u32, Patch>;

/// `text` with its messages patched, if any is. They are the conversation's from `first` on.
pub fn patched(text: &str, messages: &[Json], first: usize, patches: &Patches) -> Option<Vec<u8>> {
    patches.range(first as u32..).next()?;
    let open = text[..messages.first()?.range_in(text).start].rfind('[')?;
    let end = messages.last()?.range_in(text).end;
    let close = end + text[end..].find(']')?;
    let mut body = Vec::with_capacity(text.len());
    body.extend(&text.as_bytes()[..open]);
    write_list(messages, first, patches, &mut body);
    body.extend(&text.as_bytes()[close + 1..]);
    Some(body)
}

/// A request that needs no earlier response, with all of the conversation's messages under `list`.
pub fn whole(fields: &Fields, list: &str, messages: &[Json], patches: &Patches) -> Vec<u8> {
    let mut body = members_but(fields, |key| key == list || key == "previous_response_id");
    body.extend([&quote(list), ":"].concat().bytes());
    write_list(messages, 0, patches, &mut body);
    body.push(b'}');
    body
}

pub fn changed(fields: &Fields, changes: Changes) -> Vec<u8> {
    let mut body = members_but(fields, |key| changes.iter().any(|&(changed, _)| key == changed));
    let added = changes.iter().filter_map(|&(key, json)| Some(format!("{}:{}", quote(key), json?)));
    body.extend(added.collect::<Vec<_>>().join(",").bytes());
    body.push(b'}');
    body
}

/// An object that is still open for at least one more member.
fn members_but(fields: &Fields, is_left_out: impl Fn(&str) -> bool) -> Vec<u8> {
    let kept = fields.0.iter().filter(|(key, _)| !is_left_out(&key.string().unwrap_or_default()));
    let parts = kept.flat_map(|(key, value)| [key.raw(), ":", value.raw(), ","]);
    std::iter::once("{").chain(parts).collect::<String>().into_bytes()
}

fn write_list(messages: &[Json], first: usize, patches: &Patches, body: &mut Vec<u8>) {
    let patched = messages.iter().zip(first as u32..).map(|(message, at)| (message.raw(), patches.get(&at)));
    write_messages(patched, body).expect("writing to memory does not fail");
}
