//! Runs a stage natively, in `cargo test`, against a conversation written in a few lines.
//!
//! It shows what the stage asks for: every edit applies at once, with no other stage in the chain.
//! `jev-wasm stage check` runs the built component in the real engine.

use std::cell::RefCell;

use crate::glue::bindings::jev::bus::types::{Marks, ToolResult};
use crate::glue::{Turn, from_settings};
use crate::{
    Body, Change, Claim, Conversation, Edit, Index, Item, Note, Proposal, Readable, Result, Session, Span,
    Stage, Status, Timing, ToolCall, ToolKind,
};

thread_local! {
    static READABLE: RefCell<Vec<Option<String>>> = const { RefCell::new(Vec::new()) };
}

/// Stands in for the host's import.
pub(crate) mod transcript {
    pub fn text(item: u32) -> Option<Vec<u8>> {
        super::READABLE.with_borrow(|texts| texts.get(item as usize)?.clone()).map(String::into_bytes)
    }

    /// A written conversation has no native messages.
    pub fn native(_message: u32) -> Option<Vec<u8>> {
        None
    }
}

/// A conversation with one stage in its chain. Add to it, [`send`](Chat::send), and go on.
pub struct Chat<S> {
    stage: S,
    conversation: Conversation,
    items: Vec<Item>,
    texts: Vec<String>,
    /// In order.
    splices: Vec<(Span, String)>,
}

/// One request, as the model would get it.
#[derive(Debug)]
pub struct Sent {
    /// Of each item. A call and its result are two.
    pub texts: Vec<String>,
    /// What the stage proposed in this turn.
    pub edits: Vec<Edit>,
    pub notes: Vec<Note>,
}

impl Sent {
    pub fn last(&self) -> &str {
        self.texts.last().map_or("", String::as_str)
    }
}

impl<S: Stage> Default for Chat<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Stage> Chat<S> {
    pub fn new() -> Self {
        Self::with_settings("{}")
    }

    /// `settings` is a JSON object. Panics if the stage refuses it.
    pub fn with_settings(settings: &str) -> Self {
        let session = Session { id: "test".into(), format: "openai".into(), settings: settings.into() };
        Chat {
            stage: from_settings(settings).unwrap_or_else(|error| panic!("{error}")),
            conversation: Conversation::new(session),
            items: Vec::new(),
            texts: Vec::new(),
            splices: Vec::new(),
        }
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        self.push(Body::User, text)
    }

    /// What the model said.
    pub fn prose(&mut self, text: &str) -> &mut Self {
        self.push(Body::Prose, text)
    }

    pub fn shell(&mut self, command: &str, output: &str) -> &mut Self {
        self.tool("bash", ToolKind::Shell, command, output)
    }

    pub fn read(&mut self, path: &str, content: &str) -> &mut Self {
        self.tool("read", ToolKind::Read, path, content)
    }

    /// A call and its result. The `argument` of a read or a write is its path.
    pub fn tool(&mut self, tool: &str, kind: ToolKind, argument: &str, output: &str) -> &mut Self {
        let paths = Vec::from_iter(matches!(kind, ToolKind::Read | ToolKind::Write).then(|| argument.into()));
        let call = ToolCall { tool: tool.into(), kind, paths, digest: format!("{tool} {argument}") };
        let result = ToolResult { call: Some(self.items.len() as Index), status: Status::Ok };
        self.push(Body::Call(call), argument).push(Body::Result(result), output)
    }

    fn push(&mut self, body: Body, text: &str) -> &mut Self {
        let message = self.items.len() as u32;
        let (key, editable) = (format!("{message:016x}"), matches!(body, Body::Prose | Body::Result(_)));
        let size = text.len() as u32;
        self.items.push(Item { message, key, id: None, body, size, joins: Vec::new(), editable });
        self.texts.push(text.into());
        self
    }

    /// Makes a request in which all that was added since the last one is arriving. Panics if the stage
    /// declines, or proposes what the engine would refuse.
    #[track_caller]
    pub fn send(&mut self) -> Sent {
        self.try_send().unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_send(&mut self) -> Result<Sent> {
        let (keep, reads) = (self.conversation.len(), S::manifest().reads);
        let readable =
            |(item, text): (&Item, &String)| (reads.bits() & flag_of(item).bits() != 0).then(|| text.clone());
        READABLE.set(self.items.iter().zip(&self.texts).map(readable).collect());
        let marks = self.splices.chunk_by(|a, b| a.0.item == b.0.item).map(|splices| Marks {
            item: splices[0].0.item,
            hidden: splices.iter().map(|&(span, _)| span).collect(),
            needed: Vec::new(),
        });
        self.conversation.apply(Turn {
            keep,
            items: self.items[keep as usize..].to_vec(),
            frontier: keep,
            marks: marks.collect(),
            approvals: None,
            recall_tool: Some(jev_rules::RECALL_TOOL.into()),
            bound: false,
        });

        let mut proposal = Proposal::default();
        self.stage.advance(&self.conversation, &mut proposal)?;
        for edit in &proposal.edits {
            edit.changes.iter().try_for_each(|change| self.apply(change, edit.timing))?;
        }
        let mut texts = self.texts.clone();
        for (span, note) in self.splices.iter().rev() {
            texts[span.item as usize].replace_range(span.range(), note);
        }
        Ok(Sent { texts, edits: proposal.edits, notes: proposal.notes })
    }

    fn apply(&mut self, change: &Change, timing: Timing) -> Result {
        let claims = |claim| S::manifest().claims.contains(&claim);
        let whole = |item: Index| Span::new(item, 0..self.texts.get(item as usize).map_or(0, String::len));
        let (span, note) = match change {
            Change::Splice(splice) => (splice.at, &*splice.note),
            Change::Replace(replacement) => (whole(replacement.item), &*replacement.note),
            Change::RemoveMessage(message) => (whole(*message), ""),
            Change::AppendSystem(_) if claims(Claim::SystemAppend) => return Ok(()),
            Change::AppendSystem(_) => return Err("the manifest does not claim system-append".into()),
        };
        if self.texts.get(span.item as usize).and_then(|text| text.get(span.range())).is_none() {
            return Err(format!("{span:?} lies outside its item, or splits a character"));
        }
        let is_claimed = match self.conversation.output(span.item) {
            Some(output) => {
                claims(Claim::ToolResultAny)
                    || output.call.kind == ToolKind::Read && claims(Claim::ToolResultRead)
            }
            None if self.items[span.item as usize].body != Body::Prose => false,
            None if matches!(change, Change::RemoveMessage(_)) => claims(Claim::MessageRemove),
            None => claims(Claim::AssistantProse),
        };
        if !is_claimed {
            return Err(format!("{span:?} lies outside the manifest's claims"));
        }
        if timing == Timing::OnArrival && span.item < self.conversation.frontier {
            return Err(format!("{span:?} was sent before, so an on-arrival edit comes too late"));
        }
        let is_within =
            |held: &Span| held.item == span.item && span.start <= held.start && held.end <= span.end;
        self.splices.retain(|(held, _)| !is_within(held));
        let overlaps = |held: &Span| held.item == span.item && held.start < span.end && span.start < held.end;
        if self.splices.iter().any(|(held, _)| overlaps(held)) {
            return Err(format!("{span:?} overlaps an earlier change"));
        }
        let at = self.splices.partition_point(|(held, _)| (held.item, held.start) <= (span.item, span.start));
        self.splices.insert(at, (span, note.into()));
        Ok(())
    }
}

fn flag_of(item: &Item) -> Readable {
    match item.body {
        Body::User => Readable::USER,
        Body::Prose => Readable::PROSE,
        Body::Call(_) => Readable::CALLS,
        Body::Result(_) => Readable::RESULTS,
        Body::System | Body::Opaque => Readable::SYSTEM,
    }
}
