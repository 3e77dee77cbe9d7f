//! Money, days and tables, for people.

use jev_engine::base::words::tame;
use jev_engine::bus::usage_log::DAY_MS;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

pub fn dollars(amount: f64) -> String {
    let decimals = if amount != 0.0 && amount.abs() < 0.0995 { 3 } else { 2 };
    format!("{}${:.decimals$}", if amount <= -0.0005 { "-" } else { "" }, amount.abs())
}

pub fn percent(part: f64, whole: f64) -> String {
    let share = if whole > 0.0 { (1000.0 * part / whole).round() / 10.0 } else { 0.0 };
    // Adding zero turns a negative zero into a plain one.
    format!("{:.1}%", share + 0.0)
}

/// An amount, and its share of `whole`.
pub fn dollars_of(amount: f64, whole: f64) -> String {
    format!("{} ({})", dollars(amount), percent(amount, whole))
}

/// In UTC. `at` is Unix milliseconds.
pub fn day(at: u64) -> Date {
    Offset::UTC.to_datetime(Timestamp::from_millisecond(at as i64).unwrap_or(Timestamp::MAX)).date()
}

/// The start of the last so many days in UTC, of which today is one.
pub fn start_of_last(days: Option<u32>) -> u64 {
    days.map_or(0, |days| (jev_native::now() / DAY_MS + 1).saturating_sub(days.into()) * DAY_MS)
}

/// Its first row is the heading. The first column is flush left, and the others flush right.
#[derive(Default)]
pub struct Table(pub Vec<Vec<String>>);

impl Table {
    pub fn new(heading: &[&str]) -> Table {
        Table(vec![heading.iter().map(|&cell| cell.into()).collect()])
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let width =
            |column: usize| self.0.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in self.0.iter().filter(|_| self.0.len() > 1) {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
                0 => format!("{cell:<width$}"),
                _ => format!("  {cell:>width$}"),
            });
            writeln!(formatter, "{}", cells.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

/// What a report's first table is split by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum By {
    Harness,
    Model,
    Project,
    Day,
    Session,
}

impl By {
    pub fn name(self) -> &'static str {
        ["harness", "model", "project", "day", "session"][self as usize]
    }

    /// Days stay in their order, and all else has the dearest first.
    pub fn ordered<T>(
        self,
        groups: impl Iterator<Item = (String, T)>,
        cost: fn(&T) -> f64,
    ) -> Vec<(String, T)> {
        let named = |(name, group): (String, T)| {
            (if name.is_empty() { "unknown".into() } else { tame(&name) }, group)
        };
        let mut groups = Vec::from_iter(groups.map(named));
        if self != By::Day {
            groups.sort_by(|a, b| cost(&b.1).total_cmp(&cost(&a.1)));
        }
        groups
    }
}

impl std::str::FromStr for By {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<By, Self::Err> {
        let name = name.trim().to_ascii_lowercase().replace("conversation", "session");
        let all = [By::Harness, By::Model, By::Project, By::Day, By::Session];
        all.into_iter().find(|by| by.name() == name).ok_or("use harness, model, project, day or session")
    }
}
