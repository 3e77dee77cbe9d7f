use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use crate::glue::Turn;
use crate::glue::bindings::jev::bus::types::Marks;
use crate::{Body, Index, Item, Need, Session, Span, Status, ToolCall, transcript};

/// The whole conversation so far, put together from the turns that the engine sends.
pub struct Conversation {
    pub session: Session,
    pub items: Vec<Item>,
    /// Items from here on are new to this stage.
    pub keep: Index,
    /// Items from here on have not been sent yet, so editing them is free.
    pub frontier: Index,
    /// Items whose marks changed since the last turn.
    pub remarked: Vec<Index>,
    /// What [`crate::Stage::approve`] returned, then what the caller supplied.
    pub approvals: Vec<String>,
    pub approvals_changed: bool,
    /// The tool that brings hidden text back, where the model has it.
    pub recall_tool: Option<String>,
    /// The model binds its thinking to what was sent, so old text can seldom change.
    pub bound: bool,
    marks: BTreeMap<Index, Marks>,
    calls: Vec<Index>,
    results: HashMap<Index, Index>,
}

/// A tool result, with the call that it answers.
#[derive(Clone, Copy)]
pub struct ToolOutput<'a> {
    pub index: Index,
    pub item: &'a Item,
    pub status: Status,
    pub call_index: Index,
    pub call: &'a ToolCall,
}

impl ToolOutput<'_> {
    pub fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.index, range)
    }
}

impl Conversation {
    pub(crate) fn new(session: Session) -> Self {
        Conversation {
            session,
            items: Vec::new(),
            keep: 0,
            frontier: 0,
            remarked: Vec::new(),
            approvals: Vec::new(),
            approvals_changed: false,
            recall_tool: None,
            bound: false,
            marks: BTreeMap::new(),
            calls: Vec::new(),
            results: HashMap::new(),
        }
    }

    pub(crate) fn apply(&mut self, turn: Turn) {
        let keep = turn.keep;
        if keep < self.len() {
            self.items.truncate(keep as usize);
            self.marks.split_off(&keep);
            self.calls.retain(|&call| call < keep);
            self.results.retain(|_, &mut result| result < keep);
        }
        for (index, item) in (keep..).zip(&turn.items) {
            match &item.body {
                Body::Call(_) => self.calls.push(index),
                Body::Result(result) => self.results.extend(result.call.map(|call| (call, index))),
                _ => {}
            }
        }
        self.items.extend(turn.items);
        self.remarked = turn.marks.iter().map(|marks| marks.item).collect();
        self.marks.extend(turn.marks.into_iter().map(|marks| (marks.item, marks)));
        self.approvals_changed = turn.approvals.is_some();
        self.approvals = turn.approvals.unwrap_or_else(|| std::mem::take(&mut self.approvals));
        (self.keep, self.frontier, self.recall_tool, self.bound) =
            (keep, turn.frontier, turn.recall_tool, turn.bound);
    }

    pub fn len(&self) -> Index {
        self.items.len() as Index
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn item(&self, index: Index) -> &Item {
        &self.items[index as usize]
    }

    /// The item's original text. Empty for what lies outside the manifest's `reads`.
    pub fn text(&self, index: Index) -> String {
        transcript::text(index).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
    }

    /// Canonical JSON of a whole native message.
    pub fn native(&self, message: u32) -> Option<String> {
        String::from_utf8(transcript::native(message)?).ok()
    }

    /// What applied edits hide of the item, in order.
    pub fn hidden(&self, index: Index) -> &[Span] {
        self.marks.get(&index).map_or(&[], |marks| &marks.hidden)
    }

    /// What applied edits rely on in the item.
    pub fn needed(&self, index: Index) -> &[Need] {
        self.marks.get(&index).map_or(&[], |marks| &marks.needed)
    }

    pub fn call(&self, index: Index) -> Option<&ToolCall> {
        if let Body::Call(call) = &self.item(index).body { Some(call) } else { None }
    }

    /// How many calls come before this item.
    pub fn calls_before(&self, index: Index) -> usize {
        self.calls.partition_point(|&call| call < index)
    }

    /// The first of the newest messages and results, which the engine's batches leave alone.
    pub fn recent_from(&self) -> Index {
        let is_result = |index| matches!(self.item(index).body, Body::Result(_));
        jev_rules::recent_from(self.len(), is_result, |index| self.item(index).message)
    }

    /// None for any other item, and for a result whose call is gone.
    pub fn output(&self, index: Index) -> Option<ToolOutput<'_>> {
        let item = self.item(index);
        let Body::Result(result) = &item.body else { return None };
        let call_index = result.call?;
        Some(ToolOutput { index, item, status: result.status, call_index, call: self.call(call_index)? })
    }

    /// The editable tool results that have not been sent yet.
    pub fn arrivals(&self) -> impl Iterator<Item = ToolOutput<'_>> {
        (self.frontier.max(self.keep)..self.len())
            .filter_map(|index| self.output(index))
            .filter(|output| output.item.editable)
    }

    /// Every tool result that is new to this stage, sent or not, editable or not. A stage that
    /// `redacts` has to check them all.
    pub fn new_results(&self) -> impl Iterator<Item = Index> {
        (self.keep..self.len()).filter(|&index| matches!(self.item(index).body, Body::Result(_)))
    }

    /// Whether one splice can cover `span`: it holds no join, and touches nothing hidden or needed.
    pub fn is_free(&self, span: Span) -> bool {
        let needed = self.needed(span.item).iter().map(|need| &need.span);
        let mut taken = self.hidden(span.item).iter().chain(needed);
        !self.item(span.item).joins.iter().any(|join| (span.start..span.end).contains(join))
            && !taken.any(|other| other.start < span.end && span.start < other.end)
    }

    /// If the output's call repeats the call just before it, the result of that one.
    pub fn repeated_result(&self, output: ToolOutput) -> Option<Index> {
        let previous = *self.calls[..self.calls_before(output.call_index)].last()?;
        self.results
            .get(&previous)
            .copied()
            .filter(|_| self.call(previous).is_some_and(|call| call.digest == output.call.digest))
    }
}
