//! Where the money went, and what the user could change about that.

use std::collections::BTreeMap;

use jev_engine::base::words::tame;
use jev_engine::contract::Body;
use jev_engine::provider::cache::HOUR_MS;
use jev_engine::provider::usage::Usage;

use super::figures::Figures;
use super::script::{Billed, SHORT_CACHE_MS, Script};

/// About what a harness's own prompt and tools take.
const MODEST_START_TOKENS: f64 = 20_000.0;
const MODEST_CONTEXT_TOKENS: u64 = 150_000;
/// Providers cache in blocks, so a request that reads this much less than it could has not missed.
const SLACK_TOKENS: u64 = 2048;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Output,
    Thinking,
    /// Of this tool.
    Results(String),
    Arguments,
    Start,
    Words,
    /// What a miss cost over a hit.
    MissAfterPause,
    MissAfterModelChange,
    MissAfterCompaction,
    OtherMiss,
    Asides,
}

impl Cause {
    pub fn name(&self) -> String {
        String::from(match self {
            Cause::Output => "output, with thinking",
            Cause::Thinking => "carried thinking",
            Cause::Results(tool) => return format!("results of {}", tame(tool)),
            Cause::Arguments => "arguments of calls",
            Cause::Start => "the fixed start",
            Cause::Words => "prompts, reminders and prose",
            Cause::MissAfterPause => "cache misses after a pause",
            Cause::MissAfterModelChange => "cache misses after a change of model",
            Cause::MissAfterCompaction => "cache misses after a compaction",
            Cause::OtherMiss => "other cache misses",
            Cause::Asides => "undone turns and side requests",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lever {
    LongerCache,
    ShorterCache,
    Pauses,
    Start,
    Growth,
    ModelChanges,
    FastService,
}

impl Lever {
    /// Whether its worth is only an upper limit, and what to do.
    pub fn advice(self) -> (bool, &'static str) {
        match self {
            Lever::LongerCache => {
                (false, "Ask Claude for a cache of one hour. In Claude Code, set ENABLE_PROMPT_CACHING_1H=1.")
            }
            Lever::ShorterCache => (
                false,
                "Ask Claude for the cheaper cache of five minutes. In Claude Code, set FORCE_PROMPT_CACHING_5M=1.",
            ),
            Lever::Pauses => (
                true,
                "Compact before a long pause, or start a new session after it. The whole context was paid for again.",
            ),
            Lever::Start => (
                true,
                "Shorten the instructions files, and turn off unused MCP servers and skills. This is the start above 20,000 tokens.",
            ),
            Lever::Growth => (
                true,
                "Compact or start afresh sooner. This is what it cost to carry the context above 150,000 tokens.",
            ),
            Lever::ModelChanges => {
                (true, "Choose the model when a session starts. A change of model loses the cache.")
            }
            Lever::FastService => {
                (false, "Turn off fast mode, which has a higher price for the same tokens.")
            }
        }
    }
}

type Tokens = BTreeMap<Cause, f64>;

/// Divides each request's plain bill. `figures` are by request.
pub fn attribute(script: &Script, follows_compaction: bool, figures: &mut [Figures]) {
    let (mut held, mut last) = (Tokens::new(), None::<&Billed>);
    let other_caches = other_cache(script);
    for (number, (request, figures)) in script.requests.iter().zip(figures).enumerate() {
        let plain = request.plain;
        let Some(rates) =
            request.tariff.as_ref().filter(|_| plain.input > 0).map(|tariff| tariff.rates(plain.input))
        else {
            continue;
        };
        let mut new = arrivals(script, last, request);
        let old_tokens = last.map_or(0, |last| last.plain.input.min(plain.input));
        let (miss, readable) = match last {
            None if follows_compaction => (Cause::MissAfterCompaction, plain.input),
            None => (Cause::OtherMiss, 0),
            Some(last) if last.model != request.model => (Cause::MissAfterModelChange, old_tokens),
            Some(last) if request.terms.warmth(request.at.saturating_sub(last.at)) < 1.0 => {
                (Cause::MissAfterPause, old_tokens)
            }
            Some(_) => (Cause::OtherMiss, old_tokens),
        };
        let has_missed = readable > plain.cache_read + SLACK_TOKENS;
        let with_hit = if has_missed { plain.resized(plain.input as f64, readable as f64) } else { plain };
        let input = rates.input_cost(&with_hit);
        let carried = (old_tokens as f64 * rates.cache_read / 1e6).min(input);

        let causes = &mut figures.causes;
        causes.insert(Cause::Output, rates.cost(&plain) - rates.input_cost(&plain));
        causes.extend(has_missed.then(|| (miss, rates.input_cost(&plain) - input)));
        for (tokens, dollars) in [(&held, carried), (&new, input - carried)] {
            let all: f64 = tokens.values().sum();
            for (cause, tokens) in tokens {
                *causes.entry(cause.clone()).or_default() += dollars * tokens / all;
            }
        }
        while let Some((cause, tokens)) = new.pop_first() {
            *held.entry(cause).or_default() += tokens;
        }

        let spent = |cause| causes.get(&cause).copied().unwrap_or(0.0);
        let start_tokens = held.get(&Cause::Start).copied().unwrap_or(0.0);
        let grown = with_hit.cache_read.saturating_sub(MODEST_CONTEXT_TOKENS);
        figures.levers.extend([
            (Lever::Pauses, spent(Cause::MissAfterPause)),
            (Lever::ModelChanges, spent(Cause::MissAfterModelChange)),
            (Lever::Start, spent(Cause::Start) * (1.0 - MODEST_START_TOKENS / start_tokens).max(0.0)),
            (Lever::Growth, grown as f64 * rates.cache_read / 1e6),
            (Lever::FastService, rates.cost(&plain) * (1.0 - 1.0 / request.surcharge)),
        ]);
        if let Some((lever, own, other)) = &other_caches {
            figures.levers.insert(*lever, request.cost(&own[number]) - request.cost(&other[number]));
        }
        last = Some(request);
    }
}

/// On Claude: the requests under their own cache lifetime, and under the other one.
fn other_cache(script: &Script) -> Option<(Lever, Vec<Usage>, Vec<Usage>)> {
    let own = script
        .cache
        .lifetime_ms
        .filter(|_| script.billed().any(|request| request.model.contains("claude")))?;
    let (lever, other) =
        if own < HOUR_MS { (Lever::LongerCache, HOUR_MS) } else { (Lever::ShorterCache, SHORT_CACHE_MS) };
    Some((lever, script.with_cache_of(own), script.with_cache_of(other)))
}

/// What this request has that the last one did not. It is never empty.
fn arrivals(script: &Script, last: Option<&Billed>, request: &Billed) -> Tokens {
    let outline = &script.outline;
    let mut tokens = Tokens::from([match last {
        None => (Cause::Start, script.start_tokens as f64 + 1.0),
        Some(last) => (Cause::Thinking, last.thinking_tokens + f64::EPSILON),
    }]);
    for item in last.map_or(0, |last| script.first_item(last.messages.start))
        ..script.first_item(request.messages.start)
    {
        let text = outline.text(item);
        let cause = match outline.body(item) {
            Body::Result(_) => {
                Cause::Results(outline.call_of(item).map_or("other tools", |call| &call.tool).into())
            }
            Body::Call(_) => Cause::Arguments,
            // Harnesses put instructions files and lists of skills into the opening messages.
            Body::System if last.is_none() => Cause::Start,
            Body::User
                if last.is_none()
                    && (text.starts_with("# AGENTS.md") || text.contains("<system-reminder>")) =>
            {
                Cause::Start
            }
            _ => Cause::Words,
        };
        *tokens.entry(cause).or_default() += script.tokens_per_byte * text.len() as f64;
    }
    tokens
}
