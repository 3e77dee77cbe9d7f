//! What redacting stages hide. It lies beneath all other edits: they see it masked, they may cover it,
//! and it is still there when they are lifted.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::edit::checked::{Cut, Reach};
use crate::edit::span::{AnchorSpan, check_span};
use crate::outline::Outline;

const MASK_BYTE: char = '*';

/// Its spans count anchors.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Redaction {
    Mask {
        stage: String,
        cut: Cut,
    },
    /// The stage failed before it had checked this result.
    Withhold {
        stage: String,
        anchor: u32,
    },
    Release {
        stage: String,
        anchor: u32,
    },
}

impl Redaction {
    pub fn anchor(&self) -> u32 {
        match *self {
            Redaction::Mask { ref cut, .. } => cut.at.anchor,
            Redaction::Withhold { anchor, .. } | Redaction::Release { anchor, .. } => anchor,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Redactions {
    /// Apart from each other, each with its stage.
    masks: BTreeMap<AnchorSpan, (String, Cut)>,
    /// By anchor and stage.
    withheld: BTreeMap<(u32, String), Cut>,
}

impl Redactions {
    /// Whether applying it would change anything.
    pub fn lacks(&self, redaction: &Redaction) -> bool {
        match redaction {
            Redaction::Mask { cut, .. } => !self.overlapping(cut.at).any(|mask| mask.contains(cut.at)),
            Redaction::Withhold { stage, anchor } => !self.withheld.contains_key(&(*anchor, stage.clone())),
            Redaction::Release { stage, anchor } => self.withheld.contains_key(&(*anchor, stage.clone())),
        }
    }

    /// Returns what is newly hidden.
    pub fn apply(&mut self, redaction: Redaction, outline: &Outline) -> Option<AnchorSpan> {
        match redaction {
            Redaction::Mask { stage, mut cut } => {
                check_span(outline, cut.at).ok()?;
                for old in self.overlapping(cut.at).collect::<Vec<_>>() {
                    self.masks.remove(&old);
                    cut.at = AnchorSpan {
                        start: cut.at.start.min(old.start),
                        end: cut.at.end.max(old.end),
                        ..old
                    };
                }
                let at = cut.at;
                self.masks.insert(at, (stage, cut));
                Some(at)
            }
            Redaction::Withhold { stage, anchor } => {
                let size =
                    (anchor < outline.anchor_count()).then(|| outline.text(outline.item_at(anchor)).len())?;
                let at = AnchorSpan { anchor, start: 0, end: size as u32 };
                let note = format!(
                    "[jev: this result is withheld, because the stage {stage} failed before it could check it for secrets]"
                );
                self.withheld.insert((anchor, stage), Cut { at, note, reach: Reach::Content });
                Some(at)
            }
            Redaction::Release { stage, anchor } => {
                self.withheld.remove(&(anchor, stage));
                None
            }
        }
    }

    pub fn overlapping(&self, span: AnchorSpan) -> impl Iterator<Item = AnchorSpan> {
        let before_end = self.masks.range(..AnchorSpan { start: span.end, end: 0, ..span }).rev();
        before_end.map(|(&mask, _)| mask).take_while(move |mask| mask.overlaps(span))
    }

    pub fn withholding(&self, anchor: u32) -> Option<(&str, &Cut)> {
        let ((first, stage), cut) = self.withheld.range((anchor, String::new())..).next()?;
        (*first == anchor).then_some((stage, cut))
    }

    pub fn withheld_for(&self, stage: &str) -> Vec<u32> {
        self.withheld.keys().filter(|key| key.1 == stage).map(|key| key.0).collect()
    }

    /// In order, each with its stage.
    pub fn cuts(&self, anchor: u32) -> Vec<(&str, &Cut)> {
        match self.withholding(anchor) {
            Some(whole) => vec![whole],
            None => self
                .masks
                .range(AnchorSpan::all_of(anchor))
                .map(|(_, (stage, cut))| (&**stage, cut))
                .collect(),
        }
    }

    /// With repeats.
    pub fn anchors(&self) -> impl Iterator<Item = u32> {
        self.masks.keys().map(|mask| mask.anchor).chain(self.withheld.keys().map(|key| key.0))
    }

    /// The item's text with what is redacted masked, at equal length.
    pub fn text<'a>(&self, outline: &'a Outline, item: u32) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(outline.text(item));
        for (_, cut) in outline.anchor_of(item).map(|anchor| self.cuts(anchor)).unwrap_or_default() {
            text.to_mut()
                .replace_range(cut.at.range(), &MASK_BYTE.to_string().repeat(cut.at.size() as usize));
        }
        text
    }
}
