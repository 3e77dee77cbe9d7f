//! Checks a proposed edit against its stage's claims and the outline. Nothing a stage says is trusted.

use crate::contract::{Body, Change, Claim, Edit, Manifest, Span, Timing, ToolKind};
use crate::edit::checked::{CheckedEdit, Cut, Reach};
use crate::edit::respelling::Respelling;
use crate::edit::span::{AnchorSpan, check_span};
use crate::outline::Outline;
use crate::outline::recall_tool::is_recall_tool;

const OUTSIDE_CLAIMS: &str = "it lies outside the stage's claims";

pub fn check(edit: Edit, manifest: &Manifest, outline: &Outline) -> Result<CheckedEdit, &'static str> {
    let whole = |item: u32| Span {
        item,
        start: 0,
        end: if item < outline.len() { outline.text(item).len() as u32 } else { 0 },
    };
    let (mut cuts, mut system) = (Vec::new(), String::new());
    for change in edit.changes {
        let (at, note, reach) = match change {
            Change::Splice { at, note } => (at, note, Reach::Span),
            Change::Replace { item, note } => (whole(item), note, Reach::Content),
            Change::RemoveMessage(message) => {
                (whole(sole_item(outline, message)?), String::new(), Reach::Message)
            }
            Change::AppendSystem(_) if !manifest.claims.contains(&Claim::SystemAppend) => {
                return Err(OUTSIDE_CLAIMS);
            }
            Change::AppendSystem(text) => {
                system += &text;
                continue;
            }
        };
        check_item(at.item, reach, manifest, outline)?;
        if !outline.is_editable(at.item) {
            return Err("the item is not editable");
        }
        let cut = Cut { at: anchored(outline, at)?, note, reach };
        cut.fit(outline)?;
        cuts.push(cut);
    }
    cuts.sort_by_key(|cut| cut.at);
    let collide = |a: &Cut, b: &Cut| {
        let either_is_whole = a.reach != Reach::Span || b.reach != Reach::Span;
        a.at.anchor == b.at.anchor && (either_is_whole || a.at.end > b.at.start || a.at.start == b.at.start)
    };
    if cuts.windows(2).any(|pair| collide(&pair[0], &pair[1])) {
        return Err("its changes overlap each other");
    }
    if cuts.is_empty() && system.trim().is_empty() {
        return Err("it changes nothing");
    }
    let mut needs: Vec<_> =
        edit.needs.into_iter().map(|need| anchored(outline, need)).collect::<Result<_, _>>()?;
    // An edit that needs the very text that it changes says that this text is still there.
    let mut respelling = None;
    if let [kept] = needs[..]
        && edit.timing == Timing::OnArrival
        && system.is_empty()
        && cuts.iter().all(|cut| cut.reach == Reach::Span && kept.contains(cut.at))
    {
        if outline.call_of(outline.item_at(kept.anchor)).is_some_and(|call| is_recall_tool(&call.tool)) {
            return Err("what recall returned goes as it is");
        }
        needs.clear();
        respelling.insert(Respelling::new(kept.anchor, std::mem::take(&mut cuts))).fit(outline)?;
    }
    Ok(CheckedEdit { stage: manifest.name.clone(), timing: edit.timing, cuts, needs, system, respelling })
}

pub fn check_item(
    item: u32,
    reach: Reach,
    manifest: &Manifest,
    outline: &Outline,
) -> Result<(), &'static str> {
    let claims = |claim| manifest.claims.contains(&claim);
    if item >= outline.len() {
        return Err("it names an item that does not exist");
    }
    let is_claimed = match outline.body(item) {
        _ if reach == Reach::Message => claims(Claim::MessageRemove),
        Body::Prose => claims(Claim::AssistantProse),
        Body::Result(_) => {
            let is_read = outline.call_of(item).is_some_and(|call| call.kind == ToolKind::Read);
            claims(Claim::ToolResultAny) || is_read && claims(Claim::ToolResultRead)
        }
        _ => false,
    };
    if !is_claimed {
        return Err(OUTSIDE_CLAIMS);
    }
    Ok(())
}

fn sole_item(outline: &Outline, message: u32) -> Result<u32, &'static str> {
    let items = outline.items_of(message);
    if items.len() != 1 {
        return Err("only a message of prose alone can be removed");
    }
    if message as usize + 1 == outline.message_count() {
        return Err("the last message cannot be removed");
    }
    Ok(items.start)
}

fn anchored(outline: &Outline, span: Span) -> Result<AnchorSpan, &'static str> {
    let anchor = outline.anchor_of(span.item).ok_or("it names system text, or an opaque or missing item")?;
    let span = AnchorSpan { anchor, start: span.start, end: span.end };
    check_span(outline, span).map(|()| span)
}
