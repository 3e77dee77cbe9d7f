use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use jev_engine::bus::Bus;
use jev_engine::conversation::Conversation;
use jev_engine::outcome::{size, tame};
use jev_engine::review::{self, StagePlan};
use serde_json::{Value, json};

use crate::chain::ChainFlags;
use crate::input::Input;

/// Preview, approve or undo the removal of old assistant prose
///
/// Approvals are kept in the jev-wasm home, by session. FILE is never changed; `run` and every carrier
/// leave out what was approved.
#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  jev-wasm prune plan session.jsonl --goal 'fix the parser'\n  jev-wasm prune apply session.jsonl\n  jev-wasm prune reset session.jsonl"
)]
pub enum Prune {
    /// Show what could go, least related to the goal first
    #[command(
        after_help = "Examples:\n  jev-wasm prune plan session.jsonl --goal 'fix the parser' --target 20000"
    )]
    Plan {
        #[command(flatten)]
        common: Common,
        /// What the agent is working on [default: the last user message]
        #[arg(long)]
        goal: Option<String>,
        /// How many characters to aim to remove [default: 12000]
        #[arg(long, value_name = "N")]
        target: Option<i64>,
    },
    /// Approve the session's last plan, unless a message that it names has changed
    #[command(after_help = "Examples:\n  jev-wasm prune apply session.jsonl")]
    Apply(Common),
    /// Take back every approval of the session
    #[command(after_help = "Examples:\n  jev-wasm prune reset session.jsonl")]
    Reset(Common),
}

#[derive(Args)]
pub struct Common {
    /// Any file that `run` takes
    file: PathBuf,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainFlags,
}

impl Common {
    fn open(&self) -> Result<(Bus, Conversation)> {
        let input = Input::read(&self.file)?;
        let bus = self.chain.open(&[], None)?.unrecorded();
        let (conversation, _) = input.run_once(&bus, self.chain.format)?;
        Ok((bus, conversation))
    }

    fn print(&self, json: Value, text: String) -> Result<()> {
        Ok(writeln!(std::io::stdout(), "{}", if self.json { json.to_string() } else { text })?)
    }
}

impl Prune {
    pub fn run(self) -> Result<()> {
        match self {
            Prune::Plan { mut common, goal, target } => {
                if let Some(target) = target {
                    common.chain.set("view", "target", target);
                }
                let (bus, mut conversation) = common.open()?;
                let goal = goal.unwrap_or_else(|| conversation.goal().into());
                let plans = conversation.plan(&goal)?;
                conversation.offer(bus.home(), &plans)?;
                let as_json = |plan: &StagePlan| {
                    let details = serde_json::from_str::<Value>(&plan.plan).unwrap_or_default();
                    json!({"stage": plan.stage, "needs_evaluator": !plan.inquiries.is_empty(), "edits": plan.edits, "plan": details})
                };
                let json = json!({"session": conversation.request().session, "stages": plans.iter().map(as_json).collect::<Vec<_>>()});
                common.print(json, table(&plans))
            }
            Prune::Apply(common) => {
                let (bus, mut conversation) = common.open()?;
                let count = conversation.approve(bus.home())?;
                let text = format!(
                    "Approved: {count} messages will be left out. `jev-wasm prune reset` brings them back."
                );
                common.print(json!({"applied": true, "count": count}), text)
            }
            Prune::Reset(common) => {
                let (bus, conversation) = common.open()?;
                review::reset(bus.home(), &conversation.request().session)?;
                common
                    .print(json!({"restored": true}), "Every approval of this session is taken back.".into())
            }
        }
    }
}

fn table(plans: &[StagePlan]) -> String {
    let mut rows = vec![format!("{:<8} {:>7} {:>9}  begins", "stage", "message", "saves")];
    let mut total = 0;
    for plan in plans.iter().filter(|plan| plan.inquiries.is_empty()) {
        for edit in &plan.edits {
            let begins: String = tame(&edit.preview).chars().take(70).collect();
            rows.push(format!("{:<8} {:>7} {:>9}  {begins}", plan.stage, edit.message + 1, size(edit.bytes)));
            total += edit.bytes;
        }
    }
    match rows.len() - 1 {
        0 => "Nothing to remove: no old assistant message is prose alone and free of rules or decisions."
            .into(),
        count => format!(
            "{}\n\n{count} messages, {}. `jev-wasm prune apply` on this file approves them.",
            rows.join("\n"),
            size(total)
        ),
    }
}
