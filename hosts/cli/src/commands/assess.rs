use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use jev_engine::base::json::Json;
use jev_engine::bus::Held;
use jev_engine::review::assessment::outgoing;
use jev_engine::turn::outcome::Outcome;
use jev_engine::turn::request::Request;
use serde_json::{Value, json};

use super::inspect::{answer, open, revision};
use crate::chain::ChainFlags;
use crate::evaluator::EvaluatorFlags;
use jev_sessions::input::Input;

/// Ask the evaluator about repeated reads, and print receipts, with jev-prune-kit's output
///
/// It makes at most one call and stores nothing. Put the receipts into the snapshot's "receipts", and `run`
/// honours them. It needs JEV_PRUNE_ALLOW_REMOTE=1 and the evaluator's key.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm assess snapshot.json --dry-run\n  JEV_PRUNE_ALLOW_REMOTE=1 jev-wasm assess snapshot.json\n  JEV_PRUNE_ALLOW_REMOTE=1 jev-wasm assess snapshot.json --evaluator custom --evaluator-url http://127.0.0.1:8000/v1/systemone"
)]
pub struct Assess {
    /// A snapshot, or any file that `run` takes
    file: PathBuf,

    /// Print what would leave the machine, and send nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    evaluator: EvaluatorFlags,

    #[command(flatten)]
    chain: ChainFlags,
}

impl Assess {
    pub fn run(self) -> Result<()> {
        answer(self.assess())
    }

    fn assess(&self) -> Result<Value> {
        let (bus, mut conversation, outcome) = open(&Input::read(&self.file)?, &self.chain)?;
        projection(&outcome)?;
        let evaluator = self.evaluator.evaluator(bus.home())?;
        let plan = conversation
            .plan("")?
            .into_iter()
            .find(|plan| plan.stage == "dedup")
            .context("dedup made no plan")?;
        let (revision, considered) = (revision(&conversation), plan.edits.len());
        if self.dry_run {
            let mut result = outgoing(&evaluator, [&plan])?;
            (result["considered"], result["remote_called"], result["revision"]) =
                (considered.into(), false.into(), revision.into());
            return Ok(result);
        }
        let answers = match plan.inquiries.first() {
            Some(inquiry) => self.evaluator.client(bus.home())?.ask(inquiry, None)?,
            None => Vec::new(),
        };
        let mut receipts_after = |answers| -> Result<Vec<Value>> {
            let mut approved: Value =
                serde_json::from_str(&conversation.approve_plan("dedup", &plan.plan, answers)?)?;
            Ok(serde_json::from_value(approved["receipts"].take())?)
        };
        let (old, receipts) = (receipts_after(Vec::new())?, receipts_after(answers)?);
        let added =
            receipts.iter().filter(|new| old.iter().all(|old| old["source"] != new["source"])).count();

        let request =
            Request { receipts: Some(json!(receipts).to_string()), ..conversation.request().clone() };
        let messages: Vec<Json> =
            (0..).map_while(|at| conversation.outline().raw(at)).map(Json::trusted).collect();
        let mut held = Held::new(request.format);
        let delta = held.conversation.outline().delta(&messages);
        let projection = projection(&bus.advance(&mut held, &request, &delta)?)?;
        Ok(json!({
            "added": added,
            "compaction_performed": false,
            "considered": considered,
            "model": evaluator.model(),
            "projection": projection,
            "receipts": receipts,
            "revision": revision,
        }))
    }
}

fn projection(outcome: &Outcome) -> Result<Value> {
    let note =
        |action: &str| outcome.notes.0.iter().map(|held| &held.note).find(|note| note.action == action);
    if let Some(problem) = note("receipts refused").and_then(|note| note.detail.as_ref()) {
        bail!("{problem}");
    }
    let count = |action| note(action).and_then(|note| note.count).unwrap_or(0);
    Ok(json!({
        "applied": count("receipts honoured"),
        "body_bytes_removed": outcome.stats.saved.get("dedup").unwrap_or(&0),
        "inactive": count("receipts inactive"),
        "invalid": count("receipts invalid"),
    }))
}
