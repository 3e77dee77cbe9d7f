//! What a replay adds up.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use jev_engine::provider::usage::Usage;
use serde::Serialize;

use super::causes::{Cause, Lever};
use super::needs::Needs;
use super::script::Billed;

/// Requests as one chain sends them.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Bill {
    pub bytes: u64,
    /// Of input. Billed tokens are weighted by the cache's prices.
    pub tokens: f64,
    pub billed_tokens: f64,
    /// The whole bill, of the models that have a price.
    pub dollars: f64,
    #[serde(skip)]
    pub rewrites: u64,
    #[serde(skip)]
    pub pings: u64,
    #[serde(skip)]
    pub recalls: u64,
    #[serde(skip)]
    pub needs: Needs,
    /// What the scheduler last said of the edits that it held back.
    #[serde(skip)]
    pub why_waiting: Option<String>,
}

impl Bill {
    pub fn of(request: &Billed, usage: &Usage) -> Bill {
        Bill {
            tokens: usage.input as f64,
            billed_tokens: request.terms.request(usage.input as f64, usage.cache_read as f64),
            dollars: request.cost(usage),
            ..Bill::default()
        }
    }

    /// Billed input against sending everything.
    pub fn against(&self, plain: &Bill) -> f64 {
        if plain.billed_tokens > 0.0 { self.billed_tokens / plain.billed_tokens } else { 1.0 }
    }
}

impl AddAssign<&Bill> for Bill {
    fn add_assign(&mut self, other: &Bill) {
        self.bytes += other.bytes;
        self.tokens += other.tokens;
        self.billed_tokens += other.billed_tokens;
        self.dollars += other.dollars;
        self.rewrites += other.rewrites;
        self.pings += other.pings;
        self.recalls += other.recalls;
        self.needs += other.needs;
        self.why_waiting = other.why_waiting.clone().or(self.why_waiting.take());
    }
}

#[derive(Debug, Clone, Default)]
pub struct Figures {
    pub requests: u64,
    /// What the files record, and its price.
    pub recorded: Usage,
    pub recorded_dollars: f64,
    /// Requests of sessions that record no usage, and their price.
    pub estimated: u64,
    pub estimated_dollars: f64,
    pub unpriced: BTreeSet<String>,
    pub plain: Bill,
    /// In the order of the replay's chains.
    pub chains: Vec<Bill>,
    /// The part of the first chain's bill that the others were not run on.
    pub unsampled: Bill,
    /// Both in dollars, without jev-wasm.
    pub causes: BTreeMap<Cause, f64>,
    pub levers: BTreeMap<Lever, f64>,
}

impl Figures {
    pub fn paid(&self) -> f64 {
        self.recorded_dollars + self.estimated_dollars
    }

    /// How much of the input the chains after the first were run on.
    pub fn sampled_share(&self) -> f64 {
        1.0 - self.unsampled.tokens / self.chains[0].tokens.max(1.0)
    }

    pub fn saved_by(&self, chain: usize) -> f64 {
        self.plain.dollars - self.chains[chain].dollars
    }
}

impl AddAssign<&Figures> for Figures {
    fn add_assign(&mut self, other: &Figures) {
        self.requests += other.requests;
        self.recorded += other.recorded;
        self.recorded_dollars += other.recorded_dollars;
        self.estimated += other.estimated;
        self.estimated_dollars += other.estimated_dollars;
        self.unpriced.extend(other.unpriced.iter().cloned());
        self.plain += &other.plain;
        self.unsampled += &other.unsampled;
        self.chains.resize_with(self.chains.len().max(other.chains.len()), Bill::default);
        self.chains.iter_mut().zip(&other.chains).for_each(|(sum, bill)| *sum += bill);
        other
            .causes
            .iter()
            .for_each(|(cause, dollars)| *self.causes.entry(cause.clone()).or_default() += dollars);
        other.levers.iter().for_each(|(&lever, dollars)| *self.levers.entry(lever).or_default() += dollars);
    }
}

impl<'a> std::iter::Sum<&'a Figures> for Figures {
    fn sum<I: Iterator<Item = &'a Figures>>(parts: I) -> Figures {
        let mut sum = Figures::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
