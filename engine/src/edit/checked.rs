//! An edit in the form that the engine applies and the ledger stores.

use serde::{Deserialize, Serialize};

use crate::base::is_default;
use crate::contract::{Body, Timing};
use crate::edit::respelling::Respelling;
use crate::edit::span::{AnchorSpan, check_span};
use crate::outline::Outline;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    #[default]
    Span,
    /// The whole content, envelope and all.
    Content,
    Message,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    pub at: AnchorSpan,
    pub note: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reach: Reach,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckedEdit {
    pub stage: String,
    pub timing: Timing,
    /// In order and apart.
    pub cuts: Vec<Cut>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs: Vec<AnchorSpan>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub system: String,
    /// An edit that has one has nothing else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub respelling: Option<Respelling>,
}

impl Cut {
    pub fn saving(&self) -> i64 {
        i64::from(self.at.size()) - self.note.len() as i64
    }

    pub fn fit(&self, outline: &Outline) -> Result<(), &'static str> {
        fit(self.at, &self.note, self.reach, outline)
    }
}

/// Why the message cannot take such a cut, whoever asks.
pub fn fit(at: AnchorSpan, note: &str, reach: Reach, outline: &Outline) -> Result<(), &'static str> {
    check_span(outline, at)?;
    let part = outline.part(outline.item_at(at.anchor));
    if !part.editable {
        return Err("the item is not editable");
    }
    match reach {
        Reach::Span if at.end as usize > part.text.piece_at(at.start).end => {
            Err("a splice covers the join between two strings")
        }
        Reach::Span if part.text.is_separator(at.start) => {
            Err("a splice covers the blank line after a JSON envelope")
        }
        Reach::Span if part.text.is_bare_envelope => Err("its JSON envelope holds no text to splice"),
        Reach::Content if note.trim().is_empty() => Err("it would leave the text blank"),
        Reach::Message if part.body != Body::Prose => Err("only a message of prose alone can be removed"),
        _ => Ok(()),
    }
}

impl CheckedEdit {
    /// The first anchor that it changes. System text comes before them all.
    pub fn first_anchor(&self) -> u32 {
        self.changed().next().filter(|_| self.system.is_empty()).unwrap_or(0)
    }

    pub fn last_anchor(&self) -> u32 {
        self.changed().next_back().unwrap_or(0)
    }

    /// The anchors that it changes, in order and with repeats.
    fn changed(&self) -> impl DoubleEndedIterator<Item = u32> {
        self.cuts
            .iter()
            .map(|cut| cut.at.anchor)
            .chain(self.respelling.iter().map(|respelling| respelling.anchor))
    }

    /// Whether all that it changes and needs lies within the first `anchors` anchors.
    pub fn lies_within(&self, anchors: u32) -> bool {
        self.changed().chain(self.needs.iter().map(|need| need.anchor)).all(|anchor| anchor < anchors)
    }

    /// Whether one of its cuts contains `span`.
    pub fn covers(&self, span: AnchorSpan) -> bool {
        self.cut_from(span).is_some_and(|cut| cut.at.contains(span))
    }

    pub fn overlaps(&self, span: AnchorSpan) -> bool {
        let next = self.cuts.partition_point(|cut| (cut.at.anchor, cut.at.end) <= (span.anchor, span.start));
        self.cuts.get(next).is_some_and(|cut| cut.at.overlaps(span))
    }

    /// The last cut that starts at or before `span`.
    fn cut_from(&self, span: AnchorSpan) -> Option<&Cut> {
        let after =
            self.cuts.partition_point(|cut| (cut.at.anchor, cut.at.start) <= (span.anchor, span.start));
        self.cuts[..after].last()
    }
}
