//! On a large input, only the user's own chain sees every history. The others see an even sample.

use std::collections::HashMap;

use super::figures::{Bill, Figures};
use crate::sources::{History, Source};

/// Of session files. Playing this much through every chain takes some seconds.
const SAMPLE_BYTES: f64 = 150e6;

pub struct Sampler {
    share: f64,
    /// By harness: the bytes of all its histories so far, and of those in the sample.
    harnesses: HashMap<&'static str, (f64, f64)>,
}

impl Sampler {
    pub fn new(sources: &[Source]) -> Sampler {
        let bytes: u64 = sources.iter().map(|source| source.bytes).sum();
        Sampler { share: SAMPLE_BYTES / bytes as f64, harnesses: HashMap::new() }
    }

    pub fn takes(&mut self, history: &History) -> bool {
        let bytes = history.entries.iter().map(|entry| entry.text.len() as f64).sum::<f64>();
        let (all, sampled) = self.harnesses.entry(history.harness).or_default();
        *all += bytes;
        let takes = self.share >= 1.0 || *sampled == 0.0 || *sampled + bytes / 2.0 <= self.share * *all;
        *sampled += if takes { bytes } else { 0.0 };
        takes
    }
}

/// Outside the sample, each chain's bill is to the user's own as it is inside. `parts` are one harness's.
pub fn extend(mut parts: Vec<&mut Figures>) {
    let whole: Figures = parts.iter().map(|part| &**part).sum();
    let measures = |bill: &Bill| [bill.bytes as f64, bill.tokens, bill.billed_tokens, bill.dollars];
    for chain in 1..whole.chains.len() {
        let [other, own, unsampled] =
            [&whole.chains[chain], &whole.chains[0], &whole.unsampled].map(measures);
        for part in &mut parts {
            let more = |at: usize| match own[at] - unsampled[at] {
                sampled if sampled > 1e-9 => measures(&part.unsampled)[at] * (other[at] - own[at]) / sampled,
                _ => 0.0,
            };
            let ([bytes, tokens, billed_tokens, dollars], bill) =
                ([0, 1, 2, 3].map(more), &mut part.chains[chain]);
            bill.bytes = bill.bytes.saturating_add_signed(bytes as i64);
            *bill += &Bill { tokens, billed_tokens, dollars, ..Bill::default() };
        }
    }
}
