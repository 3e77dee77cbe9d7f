//! What each request would have been billed as the chain sends it. docs/costs.md gives the method.

use jev_engine::provider::keep_warm::{KeepWarm, LEFT};
use jev_engine::provider::usage::Usage;

use super::figures::Bill;
use super::script::{Billed, Script};

const RECALL_CALL_TOKENS: u64 = 100;
/// Once some of its thinking has been left out, a model is taken to write this much more.
const RETHINKING: f64 = 1.1;

/// How the chain sent one request.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    /// Net of what recalls have brought back.
    pub removed_bytes: f64,
    pub removed_thinking_tokens: f64,
    pub rewrote: bool,
    pub keep_warm: Option<KeepWarm>,
}

pub struct Meter<'a> {
    script: &'a Script<'a>,
    last: Option<(&'a Billed, Usage, Option<KeepWarm>)>,
}

impl<'a> Meter<'a> {
    pub fn new(script: &'a Script) -> Meter<'a> {
        Meter { script, last: None }
    }

    /// With the pings that came before it.
    pub fn request(&mut self, request: &'a Billed, sent: Sent) -> (Usage, Bill) {
        let (plain, start) = (request.plain, self.script.start_tokens);
        let removed = self.script.tokens_per_byte * sent.removed_bytes + sent.removed_thinking_tokens;
        let (mut bill, mut read) = (Bill::default(), plain.cache_read as f64);
        if let Some((last, last_usage, keep_warm)) = self.last {
            let pause_ms = request.at.saturating_sub(last.at);
            bill = self.pings(pause_ms);
            let found = plain.share_found(&last.plain, start);
            let pinged_ms = keep_warm.map_or(0, |plan| plan.every_ms * bill.pings);
            // Pings do not help where the recording missed for some other reason than the pause.
            let is_rescued = request.terms.warmth(pause_ms) < request.terms.warmth(pause_ms - pinged_ms)
                && request.model == last.model
                && plain.input >= last.plain.input;
            read = match is_rescued {
                true => last_usage.input as f64,
                false => read - found * (last.plain.input as f64 - last_usage.input as f64),
            };
        }
        // Some providers keep what comes before the change, so this errs against pruning.
        if sent.rewrote {
            read = read.min(start as f64);
        }
        let mut usage = plain.resized((plain.input as f64 - removed).max(1.0), read);
        if sent.removed_thinking_tokens > 0.0 {
            usage.output = (RETHINKING * usage.output as f64) as u64;
        }
        self.last = Some((request, usage, sent.keep_warm));
        bill += &Bill::of(request, &usage);
        bill.bytes = (request.bytes as f64 - sent.removed_bytes) as u64;
        bill.rewrites = sent.rewrote.into();
        (usage, bill)
    }

    /// The model asks for a result again, which takes one more request.
    pub fn recall(&self) -> Bill {
        Bill { recalls: 1, ..self.repeat(RECALL_CALL_TOKENS) }
    }

    /// Nobody tells the proxy that the user has left.
    pub fn last_pings(&self) -> Bill {
        self.pings(LEFT)
    }

    fn pings(&self, pause_ms: u64) -> Bill {
        let plan = self.last.and_then(|(.., plan)| plan);
        let mut bill = Bill::default();
        for _ in 0..plan.map_or(0, |plan| (pause_ms / plan.every_ms).min(plan.times.into())) {
            bill += &Bill { pings: 1, ..self.repeat(0) };
        }
        bill
    }

    /// The last request once more, read from the cache where there is one.
    fn repeat(&self, output: u64) -> Bill {
        let bill = |(request, usage, _): (&Billed, Usage, _)| {
            let has_cache =
                self.script.billed().any(|request| request.plain.cache_read + request.plain.cache_write > 0);
            let cache_read = if has_cache { usage.input } else { 0 };
            Bill::of(request, &Usage { input: usage.input, cache_read, output, ..Usage::default() })
        };
        self.last.map(bill).unwrap_or_default()
    }
}
