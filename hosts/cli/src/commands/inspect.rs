use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use jev_engine::canonical::{canonical, sha256};
use jev_engine::conversation::Conversation;
use jev_engine::json::{Json, quote};
use serde_json::{Value, json};

use crate::chain::ChainFlags;
use crate::input::Input;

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
        let result = self.inspect();
        match &result {
            Ok(result) => println!("{}", json!({"ok": true, "result": result})),
            Err(error) => println!("{}", json!({"error": format!("{error:#}"), "ok": false})),
        }
        result.map(drop)
    }

    fn inspect(&self) -> Result<Value> {
        let mut chain = self.chain.clone();
        chain.set("dedup", "policy", "receipts");
        let bus = chain.open(&["dedup".into()], None)?.unrecorded();
        let (mut conversation, _) = Input::read(&self.file)?.run_once(&bus, chain.format)?;
        ensure!(
            conversation.outline().message_count() <= MESSAGE_LIMIT,
            "inspect takes at most {MESSAGE_LIMIT} messages; use `run` for this file"
        );
        let pairs: usize = conversation.plan("")?.iter().map(|plan| plan.edits.len()).sum();
        Ok(json!({"eligible_pairs": pairs, "remote_called": false, "revision": revision(&conversation)}))
    }
}

/// The kit's hash of a snapshot. A message that it could not hash counts as it is written.
fn revision(conversation: &Conversation) -> String {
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
