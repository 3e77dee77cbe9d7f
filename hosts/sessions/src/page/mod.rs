//! What `replay` and `stats` have found, as text and as one page that needs no script and no network.
//! The template escapes all text.

mod chart;

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use askama::Template;
use jiff::civil::Date;

use crate::words::{Table, dollars, percent};
pub use chart::{Chart, Detail, Point};

/// The dearest ones. More would make a page that no browser opens quickly.
pub const SESSIONS_SHOWN: usize = 20;
const DAYS_SHOWN: usize = 92;
/// A cause under this share of the bill gets no line of its own.
const LEAST_SHARE: f64 = 0.005;

#[derive(Template)]
#[template(path = "page.html")]
pub struct View {
    pub command: &'static str,
    pub headline: String,
    pub answer: Table,
    pub notes: Vec<String>,
    /// Each day's name, its cost without jev-wasm, and the saving.
    pub days: Vec<(String, f64, f64)>,
    /// Where the money went.
    pub causes: Vec<(String, f64)>,
    pub advice: Vec<String>,
    pub sections: Vec<Section>,
    pub method: Vec<String>,
    pub charts: Vec<Chart>,
    /// Of all sessions, also those that have no chart.
    pub chart_count: usize,
}

pub struct Section {
    pub title: String,
    pub table: Table,
    pub note: String,
}

struct Bar {
    name: String,
    amount: String,
    share: String,
    /// In percent of the longest bar: all of it, and the part that is saved.
    length: f64,
    saved: f64,
}

impl View {
    /// The page may hold transcript text, so only its owner may read it.
    pub fn write_page(&self, path: &Path) -> Result<()> {
        jev_native::save(path, self.render()?.as_bytes())
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn text(&self) -> impl fmt::Display {
        fmt::from_fn(|out| {
            write!(out, "{}\n\n{}", self.headline, self.answer)?;
            self.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
            let bars = self.cause_bars();
            if !bars.is_empty() {
                let mut table = Table::new(&["Where the money went"]);
                table.0.extend(
                    bars.into_iter().map(|bar| vec![format!("  {}", bar.name), bar.amount, bar.share]),
                );
                write!(out, "\n{table}")?;
            }
            if !self.advice.is_empty() {
                writeln!(out, "\nWhat you can change")?;
            }
            self.advice.iter().try_for_each(|advice| writeln!(out, "  {advice}"))?;
            for Section { title, table, note } in &self.sections {
                write!(out, "\n{title}\n{table}{note}{}", if note.is_empty() { "" } else { "\n" })?;
            }
            self.method.iter().try_for_each(|line| write!(out, "\n{line}"))
        })
    }

    fn cause_bars(&self) -> Vec<Bar> {
        let all: f64 = self.causes.iter().map(|(_, amount)| amount).sum();
        let (mut causes, small): (Vec<_>, Vec<_>) =
            self.causes.iter().cloned().partition(|&(_, amount)| amount > LEAST_SHARE * all);
        causes.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (longest, rest) =
            (causes.first().map_or(0.0, |first| first.1), small.iter().map(|(_, amount)| amount).sum());
        causes.extend((rest > 0.1 * LEAST_SHARE * all).then(|| ("all else".into(), rest)));
        let bar = |(name, amount)| Bar {
            name,
            amount: dollars(amount),
            share: percent(amount, all),
            length: length(amount, longest),
            saved: 0.0,
        };
        causes.into_iter().map(bar).collect()
    }

    fn dearest<'a>(&self, bars: &'a [Bar]) -> Option<&'a Bar> {
        bars.iter().max_by(|a, b| a.length.total_cmp(&b.length))
    }

    /// With the days between, on which nothing was spent.
    fn day_bars(&self) -> Vec<Bar> {
        let known = Vec::from_iter(
            self.days
                .iter()
                .filter_map(|(day, cost, saved)| Some((day.parse::<Date>().ok()?, *cost, *saved))),
        );
        let (Some(first), Some(last)) = (known.first(), known.last()) else { return Vec::new() };
        let days = std::iter::successors(Some(last.0), |day| day.yesterday().ok())
            .take_while(|&day| day >= first.0)
            .take(DAYS_SHOWN);
        let mut days = Vec::from_iter(
            days.map(|day| known.iter().find(|known| known.0 == day).copied().unwrap_or((day, 0.0, 0.0))),
        );
        days.reverse();
        let longest = days.iter().map(|day| day.1).fold(0.0, f64::max);
        let bar = |(day, cost, saved): (Date, f64, f64)| Bar {
            name: day.to_string(),
            amount: dollars(cost),
            share: dollars(saved),
            length: length(cost, longest),
            saved: length(saved, cost),
        };
        days.into_iter().filter(|_| longest > 0.0).map(bar).collect()
    }
}

fn length(amount: f64, longest: f64) -> f64 {
    if longest > 0.0 { (1000.0 * amount / longest).round().clamp(0.0, 1000.0) / 10.0 } else { 0.0 }
}
