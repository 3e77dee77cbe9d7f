//! A history's requests, and what each was billed without jev-wasm.

use std::ops::Range;

use jev_engine::base::json::Json;
use jev_engine::contract::Body;
use jev_engine::outline::Outline;
use jev_engine::outline::format::Format;
use jev_engine::provider::cache::{HOUR_MS, MINUTE_MS, Stated, Terms};
use jev_engine::provider::models::Model;
use jev_engine::provider::usage::{Calibration, Usage, usual_tokens_per_byte};

use super::Replay;
use crate::input::{Entry, Reply};
use crate::prices::Tariff;
use crate::sources::History;

pub const SHORT_CACHE_MS: u64 = 5 * MINUTE_MS;
/// The system prompt and tools, where no usage tells their size.
const USUAL_START_TOKENS: f64 = 15_000.0;

pub struct Script<'a> {
    pub messages: Vec<Json<'a>>,
    /// Of all the messages.
    pub outline: Outline,
    pub requests: Vec<Billed>,
    /// Paid for outside the history. Their `messages` are empty.
    pub asides: Vec<Billed>,
    pub tokens_per_byte: f64,
    /// The system prompt and tools, which a recording lacks.
    pub start_tokens: u64,
    pub cache: Stated,
    /// For its user, after its last request.
    pub waits: bool,
}

/// One request.
#[derive(Clone)]
pub struct Billed {
    /// Its reply and what followed that. It sent the messages before them.
    pub messages: Range<usize>,
    /// Unix milliseconds, or 0.
    pub at: u64,
    pub model: String,
    pub terms: Terms,
    pub tariff: Option<Tariff>,
    /// What the provider's faster service multiplies the price by.
    pub surcharge: f64,
    pub recorded: Option<Usage>,
    /// Of the model that really answered. If that has no price, the assumed model's.
    recorded_tariff: Option<Tariff>,
    /// The tokens that the assumed model makes of each one that was recorded.
    token_factor: f64,
    /// As recorded, estimated or simulated. Zero for a reply that broke off and was not billed.
    pub plain: Usage,
    /// Of the text that it sent.
    pub bytes: u64,
    /// Of the output, the part that is not in the reply's words and calls.
    pub thinking_tokens: f64,
}

impl Billed {
    /// In dollars, and 0 if the model has no price.
    pub fn cost(&self, usage: &Usage) -> f64 {
        self.tariff.as_ref().map_or(0.0, |tariff| tariff.cost(usage))
    }

    pub fn recorded_dollars(&self) -> f64 {
        self.recorded_tariff.as_ref().zip(self.recorded).map_or(0.0, |(tariff, usage)| tariff.cost(&usage))
    }
}

impl<'a> Script<'a> {
    pub fn new(history: &'a History, replay: &Replay) -> Script<'a> {
        let assumptions = &replay.assumptions;
        let messages = Vec::from_iter(history.entries.iter().map(Entry::json));
        let mut outline = Outline::new(history.request.format);
        outline.update(&outline.delta(&messages), &[]);
        let recorded = || history.entries.iter().filter_map(|entry| entry.reply.usage);
        let cache = Stated {
            lifetime_ms: assumptions
                .cache_ms
                .or_else(|| recorded_lifetime_ms(&history.request.model, recorded())),
            write: assumptions.cache_write,
        };
        let mut script = Script {
            messages,
            outline,
            requests: Vec::new(),
            asides: Vec::new(),
            tokens_per_byte: 0.0,
            start_tokens: 0,
            cache,
            waits: history.waits,
        };
        script.find_requests(history, replay);
        script.calibrate(&history.request.model);
        if script.requests.iter().all(|request| request.recorded.is_none()) {
            script.estimate(history.total);
        }
        if assumptions.model.is_some() {
            script.scale_tokens();
        }
        if let Some(lifetime_ms) = assumptions.cache_ms {
            let simulated = script.with_cache_of(lifetime_ms);
            script.requests.iter_mut().zip(simulated).for_each(|(request, usage)| request.plain = usage);
        }
        script
    }

    pub fn first_item(&self, message: usize) -> u32 {
        self.outline.items_of(message as u32).start
    }

    /// Those that were billed.
    pub fn billed(&self) -> impl Iterator<Item = &Billed> {
        self.requests.iter().filter(|request| request.plain.input > 0)
    }

    fn find_requests(&mut self, history: &History, Replay { assumptions, prices, models, .. }: &Replay) {
        let (entries, outline) = (&history.entries, &self.outline);
        let is_reply = |at: usize| outline.is_from_model(at) && !outline.items_of(at as u32).is_empty();
        // In the Responses format one reply is several items.
        let continues = |at: usize| outline.format() == Format::Responses && is_reply(at - 1);
        let starts = Vec::from_iter((1..entries.len()).filter(|&at| is_reply(at) && !continues(at)));
        let ends = starts.iter().copied().skip(1).chain([entries.len()]);
        let mut at = 0;
        let mut billed = |reply: &Reply, messages: Range<usize>| {
            at = reply.at.unwrap_or(at);
            let answerer = reply.model.as_ref().unwrap_or(&history.request.model);
            let model = assumptions.model.as_ref().unwrap_or(answerer);
            let tariff = |is_fast| match assumptions.model {
                Some(_) => prices.tariff(model, 0, false),
                None => prices.tariff(model, at, is_fast),
            };
            let price =
                |is_fast| tariff(is_fast).map_or(1.0, |tariff| tariff.rates(0).input.max(f64::MIN_POSITIVE));
            Billed {
                bytes: outline.billed_before(outline.items_of(messages.start as u32).start),
                messages,
                at,
                terms: Terms::new(Model::named(model, models), self.cache),
                tariff: tariff(reply.is_fast),
                surcharge: if reply.is_fast { price(true) / price(false) } else { 1.0 },
                model: model.clone(),
                recorded: reply.usage,
                recorded_tariff: prices.tariff(answerer, at, reply.is_fast).or_else(|| tariff(reply.is_fast)),
                token_factor: match answerer.as_str() {
                    "" => 1.0,
                    _ => usual_tokens_per_byte(model) / usual_tokens_per_byte(answerer),
                },
                plain: reply.usage.unwrap_or_default(),
                thinking_tokens: 0.0,
            }
        };
        for (start, end) in starts.iter().copied().zip(ends).filter(|&(start, _)| !entries[start].is_carried)
        {
            self.requests.push(billed(&entries[start].reply, start..end));
        }
        // Such as a failed reply, which the harness keeps and does not send.
        let others = entries
            .iter()
            .enumerate()
            .filter(|(at, entry)| !entry.is_carried && starts.binary_search(at).is_err());
        let asides = others
            .map(|(_, entry)| &entry.reply)
            .chain(&history.asides)
            .filter(|reply| reply.usage.is_some());
        self.asides = asides.map(|reply| billed(reply, 0..0)).collect();
    }

    /// Bytes that the model wrote in these messages, and bytes that others did. Thinking is in neither.
    fn written_and_arrived(&self, messages: &Range<usize>) -> (f64, f64) {
        let (mut written, mut arrived) = (0.0, 0.0);
        for message in messages.clone() {
            let items = self.first_item(message)..self.first_item(message + 1);
            if !self.outline.is_from_model(message) {
                arrived +=
                    (self.outline.billed_before(items.end) - self.outline.billed_before(items.start)) as f64;
                continue;
            }
            for item in items {
                let is_result = matches!(self.outline.body(item), Body::Result(_));
                *(if is_result { &mut arrived } else { &mut written }) +=
                    self.outline.text(item).len() as f64;
            }
        }
        (written, arrived)
    }

    fn calibrate(&mut self, model: &str) {
        let mut calibration = Calibration::default();
        let sizes =
            Vec::from_iter(self.requests.iter().map(|request| self.written_and_arrived(&request.messages)));
        for (pair, (_, arrived)) in self.requests.windows(2).zip(&sizes) {
            if let (Some(previous), Some(next)) = (pair[0].recorded, pair[1].recorded) {
                calibration.add(&previous, &next, *arrived);
            }
        }
        self.tokens_per_byte = calibration.tokens_per_byte().unwrap_or_else(|| usual_tokens_per_byte(model));
        for (request, (written, _)) in self.requests.iter_mut().zip(sizes) {
            request.thinking_tokens = (request.plain.output as f64 - self.tokens_per_byte * written).max(0.0);
        }
        let start = self
            .billed()
            .next()
            .map(|first| first.plain.input as f64 - self.tokens_per_byte * first.bytes as f64);
        self.start_tokens = start.unwrap_or(USUAL_START_TOKENS) as u64;
    }

    /// Another model makes another number of tokens of the same text.
    fn scale_tokens(&mut self) {
        let Some(first_factor) = self.billed().next().map(|first| first.token_factor) else { return };
        let mean_factor =
            self.billed().map(|request| request.token_factor).sum::<f64>() / self.billed().count() as f64;
        self.tokens_per_byte *= mean_factor;
        self.start_tokens = (self.start_tokens as f64 * first_factor).round() as u64;
        for request in self.requests.iter_mut().chain(&mut self.asides) {
            let (plain, factor) = (request.plain, request.token_factor);
            let scaled = |tokens: u64| (tokens as f64 * factor).round() as u64;
            let (cache_read, cache_write) = (scaled(plain.cache_read), scaled(plain.cache_write));
            request.plain = Usage {
                input: scaled(plain.uncached()) + cache_read + cache_write,
                cache_read,
                cache_write,
                cache_write_1h: scaled(plain.cache_write_1h),
                output: scaled(plain.output),
            };
            request.thinking_tokens *= factor;
        }
    }

    /// From the sizes and the times. If the whole history's usage is known, the estimates add up to it.
    fn estimate(&mut self, total: Option<Usage>) {
        for at in 0..self.requests.len() {
            let (written, _) = self.written_and_arrived(&self.requests[at].messages);
            let request = &mut self.requests[at];
            request.plain.input =
                self.start_tokens + (self.tokens_per_byte * request.bytes as f64).round() as u64;
            request.plain.output = (self.tokens_per_byte * written).ceil() as u64;
        }
        let lifetime_ms =
            self.requests.first().and_then(|first| first.terms.lifetime_ms).unwrap_or(SHORT_CACHE_MS);
        let mut estimates = self.with_cache_of(lifetime_ms);
        if let Some(total) = total {
            estimates = shared_out(total, &estimates);
        }
        for (request, usage) in self.requests.iter_mut().zip(estimates) {
            (request.plain, request.recorded) = (usage, total.map(|_| usage));
        }
    }

    /// Each request's usage under a cache that lives exactly so long, and is never missed otherwise.
    pub fn with_cache_of(&self, lifetime_ms: u64) -> Vec<Usage> {
        let mut previous: Option<&Billed> = None;
        let simulate = |request| {
            let &Billed { plain, terms, at, ref model, .. } = request;
            if plain.input == 0 {
                return plain;
            }
            let terms = Terms { lifetime_ms: Some(lifetime_ms), ..terms };
            let cache_read = match previous.replace(request) {
                None => plain.cache_read,
                Some(last) if last.model == *model && terms.warmth(at.saturating_sub(last.at)) > 0.0 => {
                    last.plain.input
                }
                Some(_) => 0,
            };
            let cache_write = plain.input.saturating_sub(cache_read);
            let cache_write_1h = if lifetime_ms >= HOUR_MS { cache_write } else { 0 };
            Usage { cache_read: plain.input - cache_write, cache_write, cache_write_1h, ..plain }
        };
        self.requests.iter().map(simulate).collect()
    }
}

/// The recorded hits go with it, whichever model's prices are taken. Claude's usage says which cache was written.
fn recorded_lifetime_ms(model: &str, usages: impl Iterator<Item = Usage>) -> Option<u64> {
    let (all, long) =
        usages.fold((0, 0), |(all, long), usage| (all + usage.cache_write, long + usage.cache_write_1h));
    let model = Model::named(model, &[]);
    model
        .is_claude
        .then_some(if 2 * long > all { HOUR_MS } else { SHORT_CACHE_MS })
        .or(model.usual_lifetime_ms)
}

/// Divides each of the total's counts in proportion to the estimates, with nothing lost to rounding.
fn shared_out(total: Usage, estimates: &[Usage]) -> Vec<Usage> {
    let shares = |whole: u64, weight: fn(&Usage) -> u64| {
        let weight = |usage| weight(usage) as f64 + 0.001;
        let (all, mut so_far, mut given) = (estimates.iter().map(weight).sum::<f64>(), 0.0, 0);
        Vec::from_iter(estimates.iter().map(|usage| {
            so_far += weight(usage);
            let due = (whole as f64 * so_far / all).round() as u64;
            due - std::mem::replace(&mut given, due)
        }))
    };
    let is_cached = total.cache_read + total.cache_write > 0;
    let uncached =
        shares(total.uncached(), if is_cached { |usage| usage.cache_write } else { |usage| usage.input });
    let (read, written) = (
        shares(total.cache_read, |usage| usage.cache_read),
        shares(total.cache_write, |usage| usage.cache_write),
    );
    let output = shares(total.output, |usage| usage.output);
    let usage = |at: usize| Usage {
        input: uncached[at] + read[at] + written[at],
        cache_read: read[at],
        cache_write: written[at],
        cache_write_1h: 0,
        output: output[at],
    };
    (0..estimates.len()).map(usage).collect()
}
