//! What models cost in dollars. `cargo xtask prices` makes the table from pydantic's genai-prices.

mod names;

use std::collections::HashMap;
use std::sync::LazyLock;

use jev_engine::config::Config;
use jev_engine::config::prices::{Dollars, OwnPrices};
use jev_engine::provider::cache::HOUR_WRITE_PRICE;
use jev_engine::provider::models;
use jev_engine::provider::usage::Usage;
use jiff::civil::Date;
use serde::Deserialize;

use crate::words::day;
use names::{matches, normalise};

#[derive(Deserialize)]
struct Source {
    source: String,
    date: String,
}

#[derive(Deserialize)]
struct Listed {
    names: Vec<String>,
    /// Oldest first, and then by size.
    rates: Vec<ListedRates>,
    /// What the provider's faster service multiplies them by.
    fast: Option<f64>,
}

#[derive(Deserialize)]
struct ListedRates {
    since: Option<String>,
    #[serde(default)]
    above: u64,
    input: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    cache_write_1h: Option<f64>,
    output: f64,
}

struct Table {
    source: Source,
    models: Vec<Listed>,
    by_name: HashMap<String, usize>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let (source, rows) = include_str!("table.jsonl").split_once('\n').expect("the price table has a head");
    let models: Vec<Listed> =
        rows.lines().map(|row| serde_json::from_str(row).expect("the price table is valid")).collect();
    // A snapshot's date is dropped from its name, and must not take the place of the model that has that name.
    let mut names = Vec::from_iter(
        models.iter().enumerate().flat_map(|(at, model)| model.names.iter().map(move |name| (name, at))),
    );
    names.sort_by_key(|&(name, at)| std::cmp::Reverse((name.len(), at)));
    let by_name = names.into_iter().map(|(name, at)| (normalise(name), at)).collect();
    Table { source: serde_json::from_str(source).expect("the price table's head is valid"), models, by_name }
});

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rates {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub cache_write_1h: f64,
    pub output: f64,
}

impl Rates {
    pub fn input_cost(&self, usage: &Usage) -> f64 {
        let for_an_hour = usage.cache_write_1h.min(usage.cache_write);
        let parts = [
            (usage.uncached(), self.input),
            (usage.cache_read, self.cache_read),
            (usage.cache_write - for_an_hour, self.cache_write),
            (for_an_hour, self.cache_write_1h),
        ];
        parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        self.input_cost(usage) + usage.output as f64 * self.output / 1e6
    }

    fn times(self, factor: f64) -> Rates {
        Rates {
            input: self.input * factor,
            cache_read: self.cache_read * factor,
            cache_write: self.cache_write * factor,
            cache_write_1h: self.cache_write_1h * factor,
            output: self.output * factor,
        }
    }
}

/// The table, with what the user says over it.
#[derive(Clone, Default)]
pub struct Prices {
    own: Vec<OwnPrices>,
    /// Cache prices as multiples of the input price. The first that matches counts.
    multiples: Vec<models::Entry>,
}

/// One model's prices on one day.
#[derive(Debug, Clone)]
pub struct Tariff {
    /// By the input tokens above which they hold, from 0 up.
    tiers: Vec<(u64, Rates)>,
}

impl Tariff {
    pub fn flat(rates: Rates) -> Tariff {
        Tariff { tiers: vec![(0, rates)] }
    }

    /// For a request with this many input tokens.
    pub fn rates(&self, input: u64) -> Rates {
        self.tiers.iter().rfind(|(above, _)| *above < input).unwrap_or(&self.tiers[0]).1
    }

    pub fn cost(&self, usage: &Usage) -> f64 {
        self.rates(usage.input).cost(usage)
    }
}

impl Prices {
    pub fn new(config: &Config) -> Prices {
        Prices { own: config.prices.clone(), multiples: config.models.clone() }
    }

    /// Where the table comes from, and when.
    pub fn source() -> String {
        format!("{}, {}", TABLE.source.source, TABLE.source.date)
    }

    /// None for a model that neither the table nor the user knows. `at` is Unix milliseconds, or 0 for today.
    pub fn tariff(&self, model: &str, at: u64, is_fast: bool) -> Option<Tariff> {
        let name = normalise(model);
        let listed = TABLE.by_name.get(&name).map(|&at| &TABLE.models[at]);
        let mut tiers =
            listed.map(|listed| listed.on(if at == 0 { Date::MAX } else { day(at) })).unwrap_or_default();
        let multiples = || self.multiples.iter().filter(|entry| matches(&entry.names, &name));
        let (read, write) =
            (multiples().find_map(|entry| entry.cache_read), multiples().find_map(|entry| entry.cache_write));
        let usual = tiers.first().map(|tier| tier.1);
        let own: Vec<_> = self.own.iter().filter(|own| matches(&own.names, &name)).collect();
        if let Some(lowest) = own.iter().map(|own| own.above).min() {
            tiers.retain(|(above, _)| *above < lowest);
            tiers.extend(own.iter().rev().map(|own| (own.above, own_rates(own, usual))));
            tiers.sort_by_key(|(above, _)| *above);
        }
        let factor = listed.and_then(|listed| listed.fast).filter(|_| is_fast).unwrap_or(1.0);
        for (_, rates) in &mut tiers {
            rates.cache_read = read.map_or(rates.cache_read, |read| read * rates.input);
            if let Some(write) = write {
                (rates.cache_write, rates.cache_write_1h) = (write * rates.input, write * rates.input);
            }
            *rates = rates.times(factor);
        }
        (!tiers.is_empty()).then_some(Tariff { tiers })
    }

    /// Says that these models have no price, and what to do about it.
    pub fn lacking<'a>(models: impl IntoIterator<Item = &'a String>) -> Option<String> {
        let describe = |model: &String| {
            let name = normalise(model);
            let nearest =
                TABLE.by_name.iter().map(|(known, &at)| (strsim::osa_distance(known, &name), at)).min();
            match nearest.filter(|&(distance, _)| distance <= 2).map(|(_, at)| &TABLE.models[at].names[0]) {
                _ if model.is_empty() => "requests that name no model".into(),
                Some(near) => format!("{} (the table has {near})", jev_engine::base::words::tame(model)),
                None => jev_engine::base::words::tame(model),
            }
        };
        let named: Vec<String> = models.into_iter().map(describe).collect();
        (!named.is_empty()).then(|| {
            format!(
                "No price is known for {}, which the dollars leave out. Add [[prices]] to config.toml.",
                named.join(", ")
            )
        })
    }
}

impl Listed {
    fn on(&self, day: Date) -> Vec<(u64, Rates)> {
        let has_begun = |rates: &&ListedRates| {
            rates.since.as_ref().is_none_or(|since| since.parse().is_ok_and(|since: Date| since <= day))
        };
        let since = &self.rates.iter().rfind(has_begun).unwrap_or(&self.rates[0]).since;
        let tier = |listed: &ListedRates| {
            let ListedRates { input, output, .. } = *listed;
            let (cache_read, cache_write) =
                (listed.cache_read.unwrap_or(input), listed.cache_write.unwrap_or(input));
            let cache_write_1h = listed.cache_write_1h.unwrap_or(if cache_write > input {
                HOUR_WRITE_PRICE * input
            } else {
                cache_write
            });
            (listed.above, Rates { input, cache_read, cache_write, cache_write_1h, output })
        };
        self.rates.iter().filter(|rates| rates.since == *since).map(tier).collect()
    }
}

fn own_rates(own: &OwnPrices, usual: Option<Rates>) -> Rates {
    let input = own.input.0;
    let like = Rates { input, cache_read: input, cache_write: input, cache_write_1h: input, output: 0.0 };
    let like = usual.filter(|usual| usual.input > 0.0).map_or(like, |usual| usual.times(input / usual.input));
    let or = |given: Option<Dollars>, like| given.map_or(like, |price| price.0);
    Rates {
        input,
        cache_read: or(own.cache_read, like.cache_read),
        cache_write: or(own.cache_write, like.cache_write),
        cache_write_1h: or(own.cache_write_1h, like.cache_write_1h),
        output: own.output.0,
    }
}
