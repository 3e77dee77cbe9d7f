use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use crate::chain::ChainFlags;
use crate::usage_error;
use jev_sessions::input::Input;

/// Shrink one request, or a stream of them
///
/// The result goes to stdout as JSON and a summary to stderr. Without --stream nothing is stored.
#[derive(Args)]
#[command(
    override_usage = "jev-wasm run [OPTIONS] [STAGE]... FILE\n       jev-wasm run --stream [OPTIONS] [STAGE]...",
    after_help = "Examples:\n  jev-wasm run session.jsonl\n  jev-wasm run dedup ./mine.wasm snapshot.json\n  jev-wasm run --stream --profile balanced < snapshots.jsonl"
)]
pub struct Run {
    /// Stages by name or .wasm path (none: the profile's chain), then FILE: a snapshot, a request body,
    /// a list of messages or a harness's session file; - reads stdin
    #[arg(value_name = "STAGE... FILE", required_unless_present = "stream")]
    operands: Vec<PathBuf>,

    /// Answer each snapshot line on stdin with a result line, and keep the ledger, as a carrier does
    #[arg(long)]
    stream: bool,

    #[command(flatten)]
    chain: ChainFlags,
}

impl Run {
    pub fn run(mut self) -> Result<()> {
        let file = if self.stream { None } else { self.operands.pop() };
        let stages: Vec<String> = self.operands.iter().map(|stage| stage.to_string_lossy().into()).collect();
        let Some(file) = file else {
            return super::stream::serve(&self.chain.open(&stages, None)?.saving_copies(), self.chain.format);
        };
        if file.extension().is_some_and(|extension| extension == "wasm") {
            return Err(usage_error("FILE is missing; give it after the stages, or - for stdin"));
        }

        let input = Input::read(&file)?;
        let show_log = |written: &[u8]| {
            eprint!(
                "{}",
                String::from_utf8_lossy(written)
                    .replace(|character: char| character.is_control() && character != '\n', " ")
            )
        };
        let bus = self.chain.open(&stages, Some(Arc::new(show_log)))?.unrecorded();
        let (conversation, outcome) = input.run_once(&bus, self.chain.format)?;
        drop(input);

        let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
        conversation.write_result(&outcome, &mut out)?;
        writeln!(out)?;
        out.flush()?;
        let outline = conversation.outline();
        eprintln!("{} {} messages: {}", outline.message_count(), outline.format(), outcome.stats);
        outcome.notes.0.iter().for_each(|note| eprintln!("  {note}"));
        outcome.warnings.iter().for_each(|warning| eprintln!("{warning}"));
        Ok(())
    }
}
