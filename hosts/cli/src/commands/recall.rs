use std::io::Write;

use anyhow::{Context, Result};
use clap::Args;
use jev_engine::store::COPIES;
use jev_engine::turn::recall::Query;
use jev_memory::api::mcp::saved_copy;
use jev_native::Home;

/// Print a result that `run --stream` shortened
///
/// It comes from the copy that was saved before the cut was sent, with credentials masked.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm recall 3fa94c01d2 --lines 31-150\n  jev-wasm recall 3fa94c01d2 --pattern 'error|warning'\n  jev-wasm recall --purge"
)]
pub struct Recall {
    /// The ref in the note
    #[arg(value_name = "REF", required_unless_present = "purge")]
    key: Option<String>,
    /// Only these output lines, such as 31-150
    #[arg(long, value_name = "RANGE")]
    lines: Option<String>,
    /// Only lines that match this regular expression, in any letter case
    #[arg(long)]
    pattern: Option<String>,
    /// Delete every saved copy
    #[arg(long, conflicts_with_all = ["key", "lines", "pattern"])]
    purge: bool,
}

impl Recall {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let Some(key) = self.key else {
            let copies = home.path().join(COPIES);
            if copies.exists() {
                std::fs::remove_dir_all(&copies)
                    .with_context(|| format!("cannot delete {}", copies.display()))?;
            }
            eprintln!("The saved copies are deleted.");
            return Ok(());
        };
        let text = saved_copy(&home, &Query::new(&key, self.lines.as_deref(), self.pattern.as_deref())?)?;
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}
