use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use jev_native::Home;
use jev_sessions::page::View;
use jev_sessions::spending::Spending;
use jev_sessions::words::{By, start_of_last};
use serde_json::Value;

/// Show what you have paid and saved, in dollars
///
/// It prices the providers' own usage, from the receipts that the proxy and the plugins leave. It also
/// names tools that are sent and never called and, with `holdout` in config.toml, says whether pruning hurt.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm stats\n  jev-wasm stats --days 7 --by project\n  jev-wasm stats --html stats.html"
)]
pub struct Stats {
    #[command(flatten)]
    report: ReportFlags,
}

/// Those that `replay` has too.
#[derive(Args)]
pub struct ReportFlags {
    /// Only the last N days in UTC, of which today is one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    days: Option<u32>,
    /// Split the answer by harness, model, project, day or session
    #[arg(long, value_name = "WHAT", default_value = "harness")]
    pub by: By,
    /// Also write one self-contained page, with a chart of each session. That of replay holds transcript text
    #[arg(long, value_name = "OUT")]
    pub html: Option<PathBuf>,
    /// Print JSON, for programs
    #[arg(long)]
    pub json: bool,
}

impl ReportFlags {
    /// Unix milliseconds.
    pub fn since(&self) -> u64 {
        start_of_last(self.days)
    }

    pub fn show(&self, view: &View, json: impl FnOnce() -> Value, warnings: &[String]) -> Result<()> {
        self.html.iter().try_for_each(|path| view.write_page(path))?;
        match self.json {
            true => writeln!(std::io::stdout(), "{}", json())?,
            false => writeln!(std::io::stdout(), "{}", view.text().to_string().trim_end())?,
        }
        warnings.iter().for_each(|warning| eprintln!("jev-wasm: warning: {warning}"));
        Ok(())
    }
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let Stats { report } = self;
        let spending = Spending::read(&Home::locate()?, report.since())?;
        report.show(&spending.view(report.by), || spending.json(report.by), &spending.warnings())
    }
}
