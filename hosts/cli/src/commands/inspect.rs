use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use jev_engine::base::canonical::{canonical, sha256};
use jev_engine::base::json::{Json, quote};
use jev_engine::bus::Bus;
use jev_engine::stage::chain::Options;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Outcome;
use serde_json::{Value, json};

use crate::chain::ChainFlags;
use jev_sessions::input::Input;

const MESSAGE_LIMIT: usize = 20_000;

/// Count the repeated reads that an evaluator could be asked about, with jev-prune-kit's output
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm inspect snapshot.json")]
pub struct Inspect {
    /// A snapshot, or any file that `run` takes
    file: PathBuf,

    #[command(flatten)]
    chain: ChainFlags,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        answer(self.inspect())
    }

    fn inspect(&self) -> Result<Value> {
        let (_, mut conversation, _) = open(&Input::read(&self.file)?, &self.chain)?;
        let pairs: usize = conversation.plan("")?.iter().map(|plan| plan.edits.len()).sum();
        Ok(json!({"eligible_pairs": pairs, "remote_called": false, "revision": revision(&conversation)}))
    }
}

/// Prints the kit's one line, for a failure too.
pub fn answer(result: Result<Value>) -> Result<()> {
    let line = match &result {
        Ok(result) => json!({"ok": true, "result": result}),
        Err(error) => json!({"error": format!("{error:#}"), "ok": false}),
    };
    writeln!(std::io::stdout(), "{line}")?;
    result.map(drop)
}

/// Runs the kit's policy, and nothing else, on the file.
pub fn open(input: &Input, chain: &ChainFlags) -> Result<(Bus, Conversation, Outcome)> {
    let mut chain = chain.clone();
    chain.set("dedup", "policy", "receipts");
    let options = Options { ignore_switch: true, ..chain.options(&["dedup".into()]) };
    let bus = chain.open_with(options, None)?.unrecorded();
    let (conversation, outcome) = input.run_once(&bus, chain.format)?;
    ensure!(
        conversation.outline().message_count() <= MESSAGE_LIMIT,
        "inspect and assess take at most {MESSAGE_LIMIT} messages; use `run` or `prune` for this file"
    );
    Ok((bus, conversation, outcome))
}

/// The kit's hash of a snapshot. A message that it could not hash counts as it is written.
pub fn revision(conversation: &Conversation) -> String {
    let outline = conversation.outline();
    let hashed = |raw: &str| canonical(Json::trusted(raw)).unwrap_or_else(|_| raw.into());
    let messages: Vec<String> = (0..).map_while(|at| outline.raw(at)).map(hashed).collect();
    let session = quote(&conversation.request().session);
    sha256(format!(
        "{{\"format\":\"{}\",\"messages\":[{}],\"session\":{session}}}",
        outline.format(),
        messages.join(",")
    ))
}
