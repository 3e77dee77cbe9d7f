use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use jev_engine::Error;
use jev_engine::base::words::size;
use jev_engine::outline::format::Format;
use jev_engine::review::compaction::Compaction;
use jev_engine::stage::chain::Options;
use jev_native::Home;
use serde_json::{Map, Value, json};

use crate::evaluator::EvaluatorFlags;
use crate::usage_error;
use jev_http::evaluator::{Courier, Process};
use jev_sessions::input::Input;

/// Cut the old tool results that the evaluator finds are no longer needed, in one pass
///
/// It reads and writes what hermes-compact does: {"messages", "stats"}. No message, call or id is removed,
/// and `jev-wasm recall` returns what was cut. If the evaluator is unreachable, trim's local rules decide.
/// It needs JEV_PRUNE_ALLOW_REMOTE=1 and the evaluator's key.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm compact transcript.json --dry-run\n  JEV_PRUNE_ALLOW_REMOTE=1 jev-wasm compact transcript.json -o smaller.json\n  JEV_PRUNE_ALLOW_REMOTE=1 jev-wasm compact session.jsonl --send text --goal 'fix the parser'"
)]
pub struct Compact {
    /// Chat messages as a list, as {"messages": [...]} or as JSON Lines, or any other file that `run` takes
    file: PathBuf,

    /// Write the result here instead of to stdout
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// What the agent is working on. The evaluator is shown it [default: with --send text, the last user message]
    #[arg(long)]
    goal: Option<String>,

    /// A result stays whole if it is needed with at least this probability [default: 0.5]
    #[arg(long, value_name = "P", value_parser = probability)]
    keep_threshold: Option<f64>,

    /// How many of the newest messages stay as they are [default: 6]
    #[arg(long, value_name = "N")]
    preserve_recent: Option<u32>,

    /// What the evaluator is shown: tool names and numbers, or excerpts too [default: metadata]
    #[arg(long, value_name = "WHAT", value_parser = ["metadata", "text"])]
    send: Option<String>,

    /// Count the calls and print what would leave the machine, under "outgoing". Needs no key
    #[arg(long)]
    dry_run: bool,

    /// pi, opencode, opencode-v2, openai, anthropic, responses or gemini [default: told from the content]
    #[arg(long, value_name = "F")]
    format: Option<Format>,

    #[command(flatten)]
    evaluator: EvaluatorFlags,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1.0).contains(number)).ok_or("give a number from 0 to 1")
}

impl Compact {
    pub fn run(self) -> Result<()> {
        let started = Instant::now();
        let mut compaction = self.open()?;
        let home = Home::locate()?;
        let evaluator = self.evaluator.evaluator(&home)?;
        let mut outgoing = String::new();
        if self.dry_run {
            outgoing = format!(",\"outgoing\":{}", compaction.outgoing(&evaluator)?);
        } else {
            let permit = evaluator.permit(&Process::capture(), &home).map_err(|error| match error {
                // hermes-compact's status for a missing key.
                Error::Consent(problem) => usage_error(&problem),
                other => other.into(),
            })?;
            let courier = Courier::default();
            if let Some(fault) = compaction.judge(permit, |post| courier.carry(post))? {
                eprintln!("jev-wasm: {fault}. Local rules decided in its place.");
            }
        }
        (compaction.stats.dry_run, compaction.stats.ms) =
            (self.dry_run, started.elapsed().as_millis() as u64);

        let stats = &compaction.stats;
        let result =
            format!("{{\"messages\":{},\"stats\":{}{outgoing}}}\n", compaction.messages(), json!(stats));
        match &self.out {
            Some(path) => jev_native::save(path, result.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?,
            None => std::io::stdout().write_all(result.as_bytes())?,
        }
        let (cut, before, after) =
            (stats.results_dropped + stats.calls_dropped, stats.chars_before, stats.chars_after);
        let effect = match self.dry_run {
            true => "nothing was sent".into(),
            false => format!("{cut} cut; {} of text is now {}", size(before as i64), size(after as i64)),
        };
        eprintln!("{} calls, {} of them pinned: {effect}", stats.tool_calls, stats.pinned);
        Ok(())
    }

    fn open(&self) -> Result<Compaction> {
        let input = Input::read(&self.file)?;
        let reader = Options { stages: Some(Vec::new()), ..Options::default() };
        let bus = jev_native::open::<()>(Home::locate()?, reader, None)?.checked()?.unrecorded();
        // hermes-compact takes a transcript with no call in it, which could be in any format.
        let is_plain = input.recording().is_ok_and(|recording| {
            input.request(&recording, None).is_err() && !recording.fields.has("format")
        });
        let (conversation, _) = input.run_once(&bus, self.format.or(is_plain.then_some(Format::OpenAi)))?;
        let flags = [
            ("goal", json!(self.goal)),
            ("keep_threshold", json!(self.keep_threshold)),
            ("preserve_recent", json!(self.preserve_recent)),
            ("judge", json!(self.send)),
        ];
        let given: Map<String, Value> = flags
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.into(), value))
            .collect();
        Ok(Compaction::new(&bus, &conversation, given)?)
    }
}
