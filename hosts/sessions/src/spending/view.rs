//! What `stats` says, to people and to programs.

use std::collections::BTreeMap;

use jev_engine::base::words::{counted, size, tame};
use jev_engine::bus::usage_log::{DRY_RUN_CARRIER, Usage, UsageEntry};
use serde_json::{Value, json};

use super::holdout::Comparison;
use super::{Priced, Spending, Sum, tools};
use crate::page::{Chart, Detail, Point, SESSIONS_SHOWN, Section, View};
use crate::prices::Prices;
use crate::words::{By, Table, day, dollars, dollars_of, percent};

impl Spending {
    fn receipts_by(&self, by: By) -> BTreeMap<String, Vec<&Priced>> {
        let mut groups = BTreeMap::<String, Vec<_>>::new();
        for receipt in self.real() {
            let entry = &receipt.entry;
            let name = match by {
                By::Harness => entry.harness().into(),
                By::Model => entry.model.clone(),
                By::Project => entry.labels.project.clone(),
                By::Day => day(entry.at).to_string(),
                By::Session => entry.conversation().into(),
            };
            groups.entry(name).or_default().push(receipt);
        }
        groups
    }

    fn groups(&self, by: By) -> Vec<(String, Sum)> {
        let sum = |(name, receipts): (String, Vec<&Priced>)| {
            (if by == By::Session && !name.is_empty() { title(&receipts) } else { name }, Sum::of(receipts))
        };
        by.ordered(self.receipts_by(by).into_iter().map(sum), |sum| sum.dollars.paid)
    }

    fn carriers(&self) -> BTreeMap<&str, Sum> {
        let mut carriers = BTreeMap::<&str, Sum>::new();
        self.receipts
            .iter()
            .for_each(|receipt| carriers.entry(&receipt.entry.carrier).or_default().add(receipt));
        carriers
    }

    pub fn json(&self, by: By) -> Value {
        let group = |(name, sum): (String, Sum)| {
            let mut group = json!(sum);
            group["name"] = name.into();
            group
        };
        json!({
            "version": 1,
            "prices": Prices::source(),
            "carriers": self.carriers(),
            "total": Sum::of(self.real()),
            "by": by.name(),
            "groups": Value::from_iter(self.groups(by).into_iter().map(group)),
            "unused_tools": tools::unused(self),
            "holdout": Comparison::of(self.real()),
        })
    }

    pub fn view(&self, by: By) -> View {
        let total = Sum::of(self.real());
        let mut answer = Table::new(&[by.name(), "requests", "paid", "saved", "text left out", "rewrites"]);
        let mut groups = self.groups(by);
        groups.extend((groups.len() > 1).then(|| ("all".into(), total.clone())));
        groups.extend(
            self.carriers()
                .remove(DRY_RUN_CARRIER)
                .map(|sum| (DRY_RUN_CARRIER.into(), Sum { counts: sum.counts, ..Sum::default() })),
        );
        answer.0.extend(groups.iter().map(row));
        let days =
            self.groups(By::Day).into_iter().map(|(day, sum)| (day, sum.dollars.plain, sum.dollars.saved));
        let holdout = Comparison::of(self.real()).map(|comparison| comparison.section());
        let conversations = self.receipts_by(By::Session);
        View {
            command: "stats",
            headline: match self.receipts.is_empty() {
                true => {
                    "No requests yet. The plugins, the proxy and `run --stream` each leave receipts.".into()
                }
                false => format!(
                    "In {} you {}.",
                    counted(total.counts.requests as usize, "request"),
                    total.saving()
                ),
            },
            answer,
            notes: self.notes(&total),
            days: days.collect(),
            causes: self.causes(),
            advice: Vec::new(),
            sections: [stages(&total), tools::section(&tools::unused(self)), holdout]
                .into_iter()
                .flatten()
                .collect(),
            method: method(&total),
            chart_count: conversations.len(),
            charts: charts(conversations),
        }
    }

    fn notes(&self, total: &Sum) -> Vec<String> {
        let (counts, judging) = (&total.counts, total.counts.judging);
        let unbilled = counts.requests.saturating_sub(counts.billed) as usize;
        let notes = [
            (unbilled > 0).then(|| {
                format!(
                    "The dollars leave out {}, for which no provider reported usage.",
                    counted(unbilled, "request")
                )
            }),
            (judging.asked > 0).then(|| {
                format!(
                    "The evaluator answered {} of {} questions in {:.1} s.",
                    judging.answered,
                    judging.asked,
                    judging.ms as f64 / 1e3
                )
            }),
            (self.real().count() < self.receipts.len())
                .then(|| "A dry run shows what would have been left out, and is not in the total.".into()),
        ];
        notes.into_iter().flatten().collect()
    }

    fn causes(&self) -> Vec<(String, f64)> {
        let mut causes = BTreeMap::<&str, f64>::new();
        for Priced { entry, .. } in self.real() {
            let Some(tariff) = self.prices.tariff(&entry.model, entry.at, entry.labels.fast) else {
                continue;
            };
            let (usage, is_ping) = (entry.counts.usage, entry.counts.pings > 0);
            let Usage { cache_read, cache_write, cache_write_1h, output, .. } = usage;
            let parts = [
                ("output, with thinking", Usage { output, ..Usage::default() }),
                ("reading the cache", Usage { cache_read, ..Usage::default() }),
                ("writing the cache", Usage { cache_write, cache_write_1h, ..Usage::default() }),
                ("input outside the cache", Usage { input: usage.uncached(), ..Usage::default() }),
            ];
            let rates = super::rates(&tariff, &entry.counts, usage);
            for (name, part) in parts {
                *causes.entry(if is_ping { "pings" } else { name }).or_default() += rates.cost(&part);
            }
        }
        causes.into_iter().map(|(name, dollars)| (name.into(), dollars)).collect()
    }
}

fn row((name, sum): &(String, Sum)) -> Vec<String> {
    let (counts, money) = (&sum.counts, sum.dollars);
    let (paid, saved) = match money.paid > 0.0 {
        true => (dollars(money.paid), dollars_of(money.saved, money.plain)),
        false => (String::from(if sum.unpriced.is_empty() { "-" } else { "no price" }), "-".into()),
    };
    let left_out =
        percent(counts.bytes_before as f64 - counts.bytes_after as f64, counts.bytes_before as f64);
    vec![name.clone(), counts.requests.to_string(), paid, saved, left_out, counts.rewrites.to_string()]
}

/// Its first day, its project, and the start of its hash.
fn title(receipts: &[&Priced]) -> String {
    let first = &receipts[0].entry;
    let project =
        receipts.iter().map(|receipt| &*receipt.entry.labels.project).find(|project| !project.is_empty());
    tame(&format!("{} {} {:.8}", day(first.at), project.unwrap_or(first.harness()), first.conversation()))
}

fn stages(total: &Sum) -> Option<Section> {
    let mut table = Table::new(&["stage", "edits", "left out"]);
    table.0.extend(
        total
            .counts
            .stages
            .iter()
            .map(|(name, work)| vec![tame(name), work.edits.to_string(), size(work.saved)]),
    );
    (table.0.len() > 1).then(|| Section {
        title: "Text left out, summed over requests".into(),
        table,
        note: String::new(),
    })
}

fn method(total: &Sum) -> Vec<String> {
    let (counts, usage) = (&total.counts, total.counts.usage);
    let [read, written] =
        [usage.cache_read, usage.cache_write].map(|part| percent(part as f64, usage.input as f64));
    let [pings, recalls] = [(counts.pings, "ping"), (counts.steps.recalls, "recall")]
        .map(|(count, noun)| counted(count as usize, noun));
    let subscription =
        if total.has_subscription { " For a subscription, this is what the API would charge." } else { "" };
    let method = [
        format!(
            "Providers counted {} input tokens ({read} read from the cache, {written} written to it) and {} output tokens.",
            usage.input, usage.output
        ),
        format!("Prices are the API's ({}).{subscription}", Prices::source()),
        format!(
            "The saving is worked out from that usage, net of {pings}, {recalls}, jev-wasm's own tools and memory's evidence."
        ),
    ];
    method.into_iter().filter(|_| usage.input > 0).collect()
}

/// Of the conversations whose requests have not been folded into totals.
fn charts(conversations: BTreeMap<String, Vec<&Priced>>) -> Vec<Chart> {
    let is_point = |entry: &&UsageEntry| {
        !entry.history.is_empty() && entry.counts.billed == 1 && entry.counts.steps.detours == 0
    };
    let mut shown = Vec::from_iter(
        conversations.into_values().map(|receipts| (Sum::of(receipts.iter().copied()), receipts)),
    );
    shown.sort_by(|a, b| b.0.dollars.paid.total_cmp(&a.0.dollars.paid));
    let chart = |(sum, receipts): (Sum, Vec<&Priced>)| {
        let entries = Vec::from_iter(receipts.iter().map(|receipt| &receipt.entry).filter(is_point));
        // Its subagents and side requests would make the line jump.
        let mut lengths = BTreeMap::<_, usize>::new();
        entries.iter().for_each(|entry| *lengths.entry(&entry.history).or_default() += 1);
        let longest = lengths.into_iter().max_by_key(|&(_, length)| length)?.0;
        let own = Vec::from_iter(entries.iter().filter(|entry| entry.history == *longest));
        let points = own.iter().map(|entry| &entry.counts).map(|counts| {
            Point::new(&counts.plain.unwrap_or(counts.usage), &counts.usage, counts.rewrites > 0)
        });
        let edits = sum
            .counts
            .stages
            .iter()
            .map(|(stage, work)| format!(" {} by {stage}.", counted(work.edits as usize, "edit")));
        let result = format!("You {}.{}", sum.saving(), String::from_iter(edits));
        Some(Chart::new(
            title(&receipts),
            &[own[0].harness(), &own[0].model],
            result,
            Detail::new(points.collect()),
        ))
    };
    shown.into_iter().filter_map(chart).take(SESSIONS_SHOWN).collect()
}
