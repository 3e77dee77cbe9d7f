use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use clap::Args;
use jev_engine::base::words::{size, tame};
use jev_engine::bus::usage_log;
use jev_engine::bus::usage_log::{Counts, DAY_MS};
use jev_native::Home;
use serde_json::json;

use jev_proxy::DRY_RUN_CARRIER;

/// Show what has been saved, by carrier and by stage
///
/// It adds up the receipts that the plugins, the proxy and `run --stream` leave. Sizes are bytes of
/// text, summed over requests. Tokens are the provider's own counts, which only the proxy sees.
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm stats\n  jev-wasm stats --days 7\n  jev-wasm stats --json")]
pub struct Stats {
    /// Only the last N days in UTC, of which today is one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    days: Option<u32>,
    /// Print JSON, for programs
    #[arg(long)]
    json: bool,
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let (receipts, damaged) = usage_log::read(&Home::locate()?)?;
        let tomorrow = jev_native::now() / DAY_MS + 1;
        let since = self.days.map_or(0, |days| tomorrow.saturating_sub(days.into()) * DAY_MS);
        let (mut carriers, mut total) = (BTreeMap::<&str, Counts>::new(), Counts::default());
        for receipt in receipts.iter().filter(|receipt| receipt.at >= since) {
            *carriers.entry(&receipt.carrier).or_default() += &receipt.counts;
            if receipt.carrier != DRY_RUN_CARRIER {
                total += &receipt.counts;
            }
        }
        if damaged > 0 {
            eprintln!(
                "jev-wasm: left out {damaged} damaged line(s) of {} in the jev-wasm home",
                usage_log::FILE
            );
        }
        let out = &mut std::io::stdout().lock();
        if self.json {
            writeln!(out, "{}", json!({"version": 1, "carriers": carriers, "total": total}))?;
        } else if carriers.is_empty() {
            writeln!(out, "No requests yet. The plugins, the proxy and `run --stream` each leave receipts.")?;
        } else {
            show(&carriers, &total, out)?;
        }
        Ok(())
    }
}

fn share(part: f64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part / whole.max(1) as f64)
}

fn show(carriers: &BTreeMap<&str, Counts>, total: &Counts, out: &mut impl Write) -> std::io::Result<()> {
    writeln!(
        out,
        "{:<14}{:>10}{:>12}{:>12}{:>8}{:>10}",
        "carrier", "requests", "text", "sent", "saved", "rewrites"
    )?;
    for (name, counts) in carriers.iter().chain([(&"total", total)]) {
        let Counts { requests, bytes_before, bytes_after, rewrites, .. } = *counts;
        let (name, text, sent) = (tame(name), size(bytes_before as i64), size(bytes_after as i64));
        let saved = share(bytes_before as f64 - bytes_after as f64, bytes_before);
        writeln!(out, "{name:<14}{requests:>10}{text:>12}{sent:>12}{saved:>8}{rewrites:>10}")?;
    }
    if !total.stages.is_empty() {
        writeln!(out, "\n{:<14}{:>10}{:>12}", "stage", "edits", "saved")?;
    }
    for (name, work) in &total.stages {
        writeln!(out, "{:<14}{:>10}{:>12}", tame(name), work.edits, size(work.saved))?;
    }
    let (usage, judging) = (total.usage, total.judging);
    if usage.input > 0 {
        let [read, written] =
            [usage.cache_read, usage.cache_write].map(|part| share(part as f64, usage.input));
        writeln!(
            out,
            "\nThrough the proxy, providers counted {} input tokens ({read} read from the cache, {written} written to it) and {} output tokens.",
            usage.input, usage.output
        )?;
    }
    if judging.asked > 0 {
        let seconds = judging.ms as f64 / 1e3;
        writeln!(
            out,
            "The evaluator answered {} of {} questions in {seconds:.1} s.",
            judging.answered, judging.asked
        )?;
    }
    if carriers.contains_key(DRY_RUN_CARRIER) {
        writeln!(out, "\nA dry run shows what would have been saved, and is not in the total.")?;
    }
    Ok(())
}
