use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use jev_engine::provider::{cache, models};
use jev_sessions::replay::{self, Assumptions};
use jev_sessions::sources::{self, Reader};

use super::stats::ReportFlags;
use crate::chain::ChainFlags;

/// Show what your sessions cost, where the money went, and what each profile would have saved
///
/// Each request goes through the chain as it would have then, and the agent's behaviour is held fixed.
/// Nothing is stored, and nothing leaves the machine.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm replay --days 30\n  jev-wasm replay --by project --html report.html\n  jev-wasm replay session.jsonl --profile balanced"
)]
pub struct Replay {
    /// Session files or databases, or folders to search for them [default: every harness's own folder]
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
    /// Take this model's prices and thinking rule [default: each request's own model]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Simulate a cache that lives this long, such as 300, 5m or 1h [default: the recorded hits and misses]
    #[arg(long, value_name = "TIME", value_parser = parse_lifetime)]
    ttl: Option<u64>,
    /// The price of a cache read, as a multiple of the input price
    #[arg(long, value_name = "X", value_parser = parse_price)]
    cache_read: Option<f64>,
    /// The price of a cache write, as a multiple of the input price
    #[arg(long, value_name = "X", value_parser = parse_price)]
    cache_write: Option<f64>,
    /// Run only your own profile
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    chain: ChainFlags,
}

fn parse_price(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|price| models::PRICES.contains(price))
        .ok_or("give a number from 0 to 100, such as 0.1")
}

fn parse_lifetime(text: &str) -> Result<u64, &'static str> {
    let given = cache::duration_ms(text).or_else(|| cache::duration_ms(&format!("{text}s")));
    given.filter(|&lifetime_ms| lifetime_ms > 0).ok_or("give seconds, or a time such as 5m or 1h")
}

impl Replay {
    pub fn run(self) -> Result<()> {
        let Replay { report: flags, cache_read, cache_write, .. } = self;
        let mut options = self.chain.options(&[]);
        options.models.push(models::Entry {
            names: vec!["*".into()],
            cache_read,
            cache_write,
            ..Default::default()
        });
        options.ignore_switch = true;
        let (bus, since) = (self.chain.open_with(options, None)?, flags.since());
        let mut replay = replay::Replay::new(
            &bus,
            Assumptions { model: self.model, cache_ms: self.ttl, cache_write, since },
        );
        if !self.quick {
            replay.with_every_profile();
        }
        if !self.quick && flags.json {
            replay.without_each_stage();
        }
        if flags.html.is_some() {
            replay.keeping_details();
        }

        let (sources, place) = match self.paths.is_empty() {
            true => (sources::in_folders_of_harnesses(since), "in the harnesses' usual folders"),
            false => (sources::under(&self.paths, since), "there"),
        };
        let style =
            ProgressStyle::with_template("{bar:30} {decimal_bytes} of {decimal_total_bytes}, {eta} left")?;
        let progress = ProgressBar::new(sources.iter().map(|source| source.bytes).sum()).with_style(style);
        let warn = |warning| progress.suspend(|| eprintln!("jev-wasm: warning: {warning}"));
        let report = replay.run(
            &Reader { format: self.chain.format, warn: &warn, advance: &|bytes| progress.inc(bytes) },
            &sources,
        );
        progress.finish_and_clear();
        let (report, fix) = (report?, if since > 0 { "give more --days, or" } else { "give" });
        ensure!(
            !report.is_empty(),
            "found no request to a model {place}; {fix} a session in which the model has replied"
        );
        flags.show(&report.view(flags.by), || report.json(flags.by), &report.warnings())
    }
}
