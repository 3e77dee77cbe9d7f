//! Live use in dollars: the receipts, priced.

mod holdout;
mod lines;
mod tools;
mod view;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use jev_engine::base::words::counted;
use jev_engine::bus::usage_log::{self, Counts, DRY_RUN_CARRIER, Usage, UsageEntry};
use jev_engine::config::{self, Config};
use jev_engine::store::Store;
use serde::Serialize;

use crate::prices::{Prices, Rates, Tariff};
pub use lines::{LastRequest, exit_line, last_requests, status_line};

/// A receipt and its price.
pub struct Priced {
    pub entry: UsageEntry,
    /// None if the model has no price.
    pub dollars: Option<Dollars>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Dollars {
    pub paid: f64,
    /// What it would have cost without jev-wasm.
    pub plain: f64,
    /// Net of all that jev-wasm added.
    pub saved: f64,
    /// The part of `paid` that went on pings.
    pub pings: f64,
}

/// Receipts added up.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Sum {
    #[serde(flatten)]
    pub counts: Counts,
    pub dollars: Dollars,
    /// Models whose usage the dollars leave out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unpriced: BTreeSet<String>,
    #[serde(skip)]
    pub has_subscription: bool,
}

impl Sum {
    pub fn add(&mut self, Priced { entry, dollars }: &Priced) {
        self.counts += &entry.counts;
        self.has_subscription |= entry.labels.subscription;
        match dollars {
            Some(more) => {
                let Dollars { paid, plain, saved, pings } = &mut self.dollars;
                (*paid, *plain, *saved, *pings) =
                    (*paid + more.paid, *plain + more.plain, *saved + more.saved, *pings + more.pings);
            }
            None if entry.counts.usage.input > 0 => drop(self.unpriced.insert(entry.model.clone())),
            None => {}
        }
    }

    pub fn of<'a>(receipts: impl IntoIterator<Item = &'a Priced>) -> Sum {
        let mut sum = Sum::default();
        receipts.into_iter().for_each(|receipt| sum.add(receipt));
        sum
    }
}

pub struct Spending {
    /// In the order written.
    pub receipts: Vec<Priced>,
    prices: Prices,
    /// The tools' names and bytes, by the hash of their set.
    toolsets: HashMap<String, BTreeMap<String, u64>>,
    /// Lines that were no receipt.
    damaged: usize,
}

impl Spending {
    /// From `since` on, in Unix milliseconds.
    pub fn read(home: &dyn Store, since: u64) -> Result<Spending> {
        let (mut entries, damaged) = usage_log::read(home)?;
        let with_tools = entries.iter_mut().filter(|entry| !entry.tools.is_empty());
        let toolsets =
            with_tools.map(|entry| (entry.toolset.clone(), std::mem::take(&mut entry.tools))).collect();
        entries.retain(|entry| entry.at >= since);
        Ok(Spending { damaged, toolsets, ..Spending::price(home, entries)? })
    }

    fn price(home: &dyn Store, entries: Vec<UsageEntry>) -> Result<Spending> {
        let prices = Prices::new(&Config::parse(&home.read(config::FILE, 0)?)?);
        let price = |entry: UsageEntry| {
            let counts = &entry.counts;
            let dollars = prices.tariff(&entry.model, entry.at, entry.labels.fast).map(|tariff| {
                let cost = |usage: Usage| rates(&tariff, counts, usage).cost(&usage);
                let (paid, plain) = (cost(counts.usage), cost(counts.plain.unwrap_or(counts.usage)));
                Dollars { paid, plain, saved: plain - paid, pings: if counts.pings > 0 { paid } else { 0.0 } }
            });
            Priced { entry, dollars }
        };
        Ok(Spending {
            receipts: entries.into_iter().map(price).collect(),
            prices,
            toolsets: HashMap::new(),
            damaged: 0,
        })
    }

    pub fn warnings(&self) -> Vec<String> {
        let damage = format!(
            "left out {} of the receipts in the jev-wasm home",
            counted(self.damaged, "damaged line")
        );
        (self.damaged > 0)
            .then_some(damage)
            .into_iter()
            .chain(Prices::lacking(&Sum::of(self.real()).unpriced))
            .collect()
    }

    /// All but those of a dry run, which saved nothing.
    pub fn real(&self) -> impl DoubleEndedIterator<Item = &Priced> {
        self.receipts.iter().filter(|receipt| receipt.entry.carrier != DRY_RUN_CARRIER)
    }
}

/// A total is priced by its mean request.
fn rates(tariff: &Tariff, counts: &Counts, usage: Usage) -> Rates {
    tariff.rates(usage.input / counts.billed.saturating_add(counts.pings).max(1))
}
