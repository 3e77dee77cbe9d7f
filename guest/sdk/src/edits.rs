//! Short ways to build the contract's records.

use std::ops::Range;

use crate::glue::bindings::jev::bus::types::{Replacement, Splice};
use crate::{
    Change, Claim, Edit, Index, Manifest, Note, Proposal, Readable, Span, Timing, ToolCall, ToolOutput,
};

impl Manifest {
    /// A stage that reads and edits tool results, after dedup and before trim, and shares them.
    pub fn for_results(name: &str, version: &str) -> Manifest {
        Manifest {
            name: name.into(),
            version: version.into(),
            priority: 120,
            claims: vec![Claim::ToolResultAny],
            shares: true,
            redacts: false,
            reads: Readable::RESULTS,
        }
    }
}

impl Span {
    pub fn new(item: Index, range: Range<usize>) -> Span {
        Span { item, start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl ToolCall {
    /// Whether it fetches hidden text. Over MCP the tool's name has a prefix.
    pub fn is_recall(&self) -> bool {
        self.tool.ends_with(jev_rules::RECALL_TOOL)
    }
}

impl Change {
    pub fn splice(at: Span, note: impl Into<String>) -> Change {
        Change::Splice(Splice { at, note: note.into() })
    }

    pub fn replace(item: Index, note: impl Into<String>) -> Change {
        Change::Replace(Replacement { item, note: note.into() })
    }
}

impl Edit {
    pub fn new(timing: Timing, changes: impl IntoIterator<Item = Change>) -> Edit {
        Edit { changes: changes.into_iter().collect(), needs: Vec::new(), timing }
    }

    /// The edit applies only while `span` is sent.
    pub fn needing(mut self, span: Span) -> Edit {
        self.needs.push(span);
        self
    }
}

impl Note {
    pub fn new(action: &str) -> Note {
        Note { action: action.into(), count: None, bytes: None, detail: None }
    }

    pub fn count(self, count: usize) -> Note {
        Note { count: Some(count as u32), ..self }
    }

    pub fn bytes(self, bytes: usize) -> Note {
        Note { bytes: Some(bytes as u32), ..self }
    }

    pub fn detail(self, detail: impl Into<String>) -> Note {
        Note { detail: Some(detail.into()), ..self }
    }
}

#[allow(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Proposal {
    fn default() -> Self {
        Proposal { withdraw: Vec::new(), restore: Vec::new(), edits: Vec::new(), notes: Vec::new() }
    }
}

impl Proposal {
    /// Puts `note` in the place of an arriving span.
    pub fn splice(&mut self, at: Span, note: impl Into<String>) {
        self.edits.push(Edit::new(Timing::OnArrival, [Change::splice(at, note)]));
    }

    /// Spells an arriving result more briefly, with nothing hidden: other stages may still point at it and
    /// cut it. Give all of its splices at once. None may take or add a newline, and unless the result
    /// [may be respelled](crate::Origin::may_be_respelled) they may change only what stands before a line's text.
    pub fn respell<'a>(
        &mut self,
        output: ToolOutput,
        splices: impl IntoIterator<Item = (Range<usize>, &'a str)>,
    ) {
        let changes = splices.into_iter().map(|(range, note)| Change::splice(output.span(range), note));
        self.edits
            .push(Edit::new(Timing::OnArrival, changes).needing(output.span(0..output.item.size as usize)));
    }
}
