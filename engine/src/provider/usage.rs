//! Tokens as providers count them, and how many of them a byte of text makes.

use crate::base::counts::counts;
use crate::base::is_default;

/// Arrivals that differ by less say nothing about the size of a token.
const LEAST_SPREAD_BYTES: f64 = 300.0;
const PLAUSIBLE_TOKENS_PER_BYTE: std::ops::RangeInclusive<f64> = 0.125..=0.8;

counts! {
    /// What the provider said that it billed, in tokens.
    Usage {
        /// With what was read from the cache and written to it.
        input: u64,
        cache_read: u64,
        cache_write: u64,
        /// The part of `cache_write` that lives for an hour.
        #[serde(skip_serializing_if = "is_default")]
        cache_write_1h: u64,
        /// With thinking.
        output: u64,
    }
}

impl Usage {
    /// Input that was neither read from the cache nor written to it.
    pub fn uncached(&self) -> u64 {
        self.input.saturating_sub(self.cache_read).saturating_sub(self.cache_write)
    }

    /// The same request with other sizes. What it does not read is written, or not, as in this one.
    pub fn resized(self, input: f64, cache_read: f64) -> Usage {
        let input = input.round() as u64;
        let cache_read = (cache_read.round() as u64).min(input);
        let cache_write =
            if self.cache_write == 0 { 0 } else { (input - cache_read).saturating_sub(self.uncached()) };
        let share_for_an_hour = self.cache_write_1h as f64 / self.cache_write.max(1) as f64;
        let cache_write_1h = (cache_write as f64 * share_for_an_hour).round() as u64;
        Usage { input, cache_read, cache_write, cache_write_1h, output: self.output }
    }

    /// How much of the messages that `previous` sent this request read from the cache, from 0 to 1.
    /// `start` is the tokens before them, which are cached apart.
    pub fn share_found(&self, previous: &Usage, start: u64) -> f64 {
        match previous.input.saturating_sub(start) {
            0 => f64::from(self.cache_read > 0),
            messages => (self.cache_read.saturating_sub(start) as f64 / messages as f64).min(1.0),
        }
    }
}

/// Measures the size of a token on one conversation, since providers ship no tokenizer for their newer models.
#[derive(Default)]
pub struct Calibration {
    /// Bytes that arrived between two requests, and the tokens that the second had for them.
    arrivals: Vec<(f64, f64)>,
}

impl Calibration {
    pub fn add(&mut self, previous: &Usage, next: &Usage, arrived_bytes: f64) {
        let tokens = next.input as f64 - previous.input as f64 - previous.output as f64;
        // Otherwise something left the history as well, or came in unseen, such as tools.
        if next.input > previous.input && tokens < arrived_bytes + 1000.0 {
            self.arrivals.push((arrived_bytes, tokens));
        }
    }

    /// The slope of a fitted line, which cancels what every message adds. If all arrivals are alike, their ratio.
    pub fn tokens_per_byte(&self) -> Option<f64> {
        let sum = |term: &dyn Fn(f64, f64) -> f64| {
            self.arrivals.iter().map(|&(bytes, tokens)| term(bytes, tokens)).sum::<f64>()
        };
        let mean_bytes = sum(&|bytes, _| bytes) / self.arrivals.len().max(1) as f64;
        let slope_from = |origin: f64| {
            let spread = sum(&|bytes, _| (bytes - origin).powi(2));
            (spread >= LEAST_SPREAD_BYTES.powi(2))
                .then(|| sum(&|bytes, tokens| (bytes - origin) * tokens) / spread)
        };
        [mean_bytes, 0.0]
            .into_iter()
            .filter_map(slope_from)
            .find(|slope| PLAUSIBLE_TOKENS_PER_BYTE.contains(slope))
    }
}

/// Where nothing can be measured. Claude's tokens became smaller with Opus 4.7.
pub fn usual_tokens_per_byte(model: &str) -> f64 {
    let model = model.to_ascii_lowercase().replace('.', "-");
    let is_older =
        ["claude-3", "-4-0", "-4-1", "-4-5", "-4-6", "-4-2025"].iter().any(|old| model.contains(old));
    match (model.contains("claude"), is_older) {
        (true, false) => 1.0 / 2.3,
        (true, true) => 1.0 / 3.1,
        (false, _) => 1.0 / 3.7,
    }
}
