//! Compares the conversations that were held out with those that were pruned.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Priced, Sum};
use crate::page::Section;
use crate::words::Table;

/// In each group. Bills are so skewed that an interval from fewer would be too narrow.
const LEAST_CONVERSATIONS: usize = 20;
/// Of the normal distribution, for 99%, so that five measures together raise a false alarm once in twenty times.
const QUANTILE: f64 = 2.576;
type Measure = (&'static str, fn(&Sum) -> f64);
const MEASURES: [Measure; 5] = [
    ("dollars", |sum| sum.dollars.paid),
    ("requests", |sum| sum.counts.requests as f64),
    ("recalls", |sum| sum.counts.steps.recalls as f64),
    ("repeated reads", |sum| sum.counts.steps.repeated_reads as f64),
    ("failed edits", |sum| sum.counts.steps.failed_edits as f64),
];

#[derive(Serialize)]
pub struct Comparison {
    /// Conversations.
    pruned: usize,
    held_out: usize,
    measures: Vec<Difference>,
}

/// All are per prompt.
#[derive(Serialize)]
struct Difference {
    name: &'static str,
    pruned: f64,
    held_out: f64,
    /// Of `pruned` less `held_out`.
    interval: Option<[f64; 2]>,
    verdict: &'static str,
}

impl Comparison {
    /// None if no conversation is in either group.
    pub fn of<'a>(receipts: impl Iterator<Item = &'a Priced>) -> Option<Comparison> {
        let mut conversations = BTreeMap::<_, [Sum; 2]>::new();
        for receipt in receipts {
            if let Some(is_held_out) = receipt.entry.labels.held_out {
                conversations.entry(receipt.entry.conversation()).or_default()[usize::from(is_held_out)]
                    .add(receipt);
            }
        }
        // One that was in both groups, because the share was changed, shows neither.
        let group = |own: usize| {
            let pure = conversations.values().filter(|sums| sums[1 - own].counts.requests == 0);
            Vec::from_iter(pure.map(|sums| &sums[own]).filter(|sum| sum.counts.steps.prompts > 0))
        };
        let groups = [group(0), group(1)];
        let difference = |(name, measure): Measure| {
            let is_known =
                |sum: &&Sum| name != "dollars" || sum.dollars.paid > 0.0 && sum.unpriced.is_empty();
            let [pruned, held_out] = groups
                .clone()
                .map(|sums| Rate::of(&Vec::from_iter(sums.into_iter().filter(is_known)), measure));
            let least = pruned.conversations.min(held_out.conversations);
            // Student's t is a little wider.
            let margin = QUANTILE * (1.0 + 2.0 / least as f64) * (pruned.variance + held_out.variance).sqrt();
            let interval = (least >= LEAST_CONVERSATIONS)
                .then(|| [-margin, margin].map(|end| pruned.mean - held_out.mean + end));
            let verdict = match interval {
                None => "too few to tell",
                Some([low, _]) if low > 0.0 => "more when pruned",
                Some([_, high]) if high < 0.0 => "less when pruned",
                Some(_) => "no clear difference",
            };
            Difference { name, pruned: pruned.mean, held_out: held_out.mean, interval, verdict }
        };
        let measures = MEASURES.into_iter().map(difference).collect();
        (!conversations.is_empty()).then_some(Comparison {
            pruned: groups[0].len(),
            held_out: groups[1].len(),
            measures,
        })
    }

    pub fn section(&self) -> Section {
        let mut table = Table::new(&["per prompt", "pruned", "held out", "difference, 99% interval", ""]);
        for Difference { name, pruned, held_out, interval, verdict } in &self.measures {
            let interval = interval.map_or(String::new(), |[low, high]| format!("{low:+.3} to {high:+.3}"));
            table.0.push(vec![
                (*name).into(),
                format!("{pruned:.3}"),
                format!("{held_out:.3}"),
                interval,
                (*verdict).into(),
            ]);
        }
        let Comparison { pruned, held_out, .. } = self;
        let note = format!(
            "Conversations: {pruned} pruned and {held_out} held out. It takes {LEAST_CONVERSATIONS} of each to tell."
        );
        Section { title: "Did pruning hurt?".into(), table, note }
    }
}

/// A group's total over its prompts. Conversations are what chance chose, so the variance is over them.
struct Rate {
    conversations: usize,
    mean: f64,
    variance: f64,
}

impl Rate {
    fn of(sums: &[&Sum], measure: fn(&Sum) -> f64) -> Rate {
        let prompts = |sum: &Sum| sum.counts.steps.prompts as f64;
        let (count, all) = (sums.len() as f64, sums.iter().map(|sum| prompts(sum)).sum::<f64>().max(1.0));
        let mean = sums.iter().map(|sum| measure(sum)).sum::<f64>() / all + 0.0;
        let squares: f64 = sums.iter().map(|sum| (measure(sum) - mean * prompts(sum)).powi(2)).sum();
        Rate {
            conversations: sums.len(),
            mean,
            variance: squares * count / (count - 1.0).max(1.0) / all.powi(2),
        }
    }
}
