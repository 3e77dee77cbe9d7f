use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use jev_engine::base::words::{counted, size, tame};
use jev_engine::bus::Bus;
use jev_engine::review::plan;
use jev_engine::review::plan::StagePlan;
use jev_engine::review::preview::PrunePreview;
use jev_engine::turn::conversation::Conversation;
use serde_json::{Value, json};

use crate::chain::ChainFlags;
use crate::evaluator::EvaluatorFlags;
use jev_http::evaluator::{Courier, Process};
use jev_sessions::input::Input;

/// Preview, approve or undo what goes only with approval: old prose, and what an evaluator passed
///
/// Approvals are kept in the jev-wasm home, by session. FILE is never changed; `run` and every carrier
/// leave out what was approved.
#[derive(Subcommand)]
#[command(
    after_help = "Examples:\n  jev-wasm prune plan session.jsonl --goal 'fix the parser'\n  jev-wasm prune assess session.jsonl --dry-run\n  jev-wasm prune apply session.jsonl\n  jev-wasm prune reset session.jsonl"
)]
pub enum Prune {
    /// Show what could go, least related to the goal first
    #[command(
        after_help = "Examples:\n  jev-wasm prune plan session.jsonl --goal 'fix the parser' --target 20000"
    )]
    Plan {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        aim: Aim,
    },
    /// Ask the evaluator, store its verdicts, and show the plan with them. Needs JEV_PRUNE_ALLOW_REMOTE=1
    #[command(
        after_help = "Examples:\n  jev-wasm prune assess session.jsonl --dry-run\n  jev-wasm prune assess request.json --profile balanced --set trim.judge=metadata"
    )]
    Assess {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        aim: Aim,
        /// Print what would leave the machine, and send nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        evaluator: EvaluatorFlags,
    },
    /// Approve the session's last plan, unless a message that it names has changed
    #[command(after_help = "Examples:\n  jev-wasm prune apply session.jsonl")]
    Apply(Common),
    /// Take back every approval of the session
    #[command(after_help = "Examples:\n  jev-wasm prune reset session.jsonl")]
    Reset(Common),
}

#[derive(Args)]
pub struct Aim {
    /// What the agent is working on [default: the last user message]
    #[arg(long)]
    goal: Option<String>,
    /// How many characters of prose to aim to remove [default: 12000]
    #[arg(long, value_name = "N")]
    target: Option<i64>,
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

    fn preview(&self, bus: &Bus, conversation: &Conversation, goal: &str) -> Result<()> {
        let mut preview = bus.preview(conversation, goal)?;
        if let Some(problem) = preview.problems.pop() {
            return Err(problem.into());
        }
        let as_json = |plan: &StagePlan| {
            let details = serde_json::from_str::<Value>(&plan.plan).unwrap_or_default();
            json!({
                "stage": plan.stage,
                "needs_evaluator": !plan.inquiries.is_empty(),
                "judged": plan.is_judged,
                "edits": plan.edits,
                "plan": details,
            })
        };
        let stages: Vec<_> = preview.plans.iter().map(as_json).collect();
        self.print(
            json!({"session": conversation.request().session, "stages": stages, "cache": preview.cost}),
            table(&preview),
        )
    }
}

impl Aim {
    fn open(&self, common: &mut Common) -> Result<(Bus, Conversation, String)> {
        if let Some(target) = self.target {
            common.chain.set("view", "target", target);
        }
        let (bus, conversation) = common.open()?;
        let goal = self.goal.clone().unwrap_or_else(|| conversation.goal());
        Ok((bus, conversation, goal))
    }
}

impl Prune {
    pub fn run(self) -> Result<()> {
        match self {
            Prune::Plan { mut common, aim } => {
                let (bus, conversation, goal) = aim.open(&mut common)?;
                common.preview(&bus, &conversation, &goal)
            }
            Prune::Assess { mut common, aim, dry_run, evaluator } => {
                let (bus, conversation, goal) = aim.open(&mut common)?;
                let evaluator = evaluator.evaluator(bus.home())?;
                if dry_run {
                    let outgoing = bus.assess_dry(&conversation, &goal, &evaluator)?;
                    return common.print(outgoing.clone(), format!("{outgoing:#}"));
                }
                let (permit, courier) =
                    (evaluator.permit(&Process::capture(), bus.home())?, Courier::default());
                let mut assessment = bus.assess(&conversation, &goal, permit)?;
                assessment.run(&bus, |post| courier.carry(post))?;
                common.preview(&bus, &conversation, &goal)?;
                ensure!(assessment.fault.is_none(), "{assessment}");
                eprintln!("{assessment}");
                Ok(())
            }
            Prune::Apply(common) => {
                let (bus, conversation) = common.open()?;
                let count = bus.apply(&conversation)?;
                let text = format!(
                    "Approved {}. `jev-wasm prune reset` undoes every approval.",
                    counted(count, "edit")
                );
                common.print(json!({"applied": true, "count": count}), text)
            }
            Prune::Reset(common) => {
                let (bus, conversation) = common.open()?;
                plan::reset(bus.home(), &conversation.request().session)?;
                common
                    .print(json!({"restored": true}), "Every approval of this session is taken back.".into())
            }
        }
    }
}

fn table(preview: &PrunePreview) -> String {
    let mut lines = vec![format!("{:<8} {:>7} {:>9}  begins", "stage", "message", "saves")];
    for plan in preview.ready() {
        for edit in &plan.edits {
            let begins: String = tame(&edit.preview).chars().take(70).collect();
            lines.push(format!(
                "{:<8} {:>7} {:>9}  {begins}",
                plan.stage,
                edit.message + 1,
                size(edit.bytes)
            ));
        }
    }
    match &preview.cost {
        Some(cost) => {
            let (edits, saved) = (counted(lines.len() - 1, "edit"), size(cost.saved_bytes));
            lines.push(format!(
                "\n{edits}, {saved}. `jev-wasm prune apply` on this file approves this plan.\n{cost}"
            ));
        }
        None => {
            lines = vec![
                "Nothing to approve: no old assistant message is prose alone and free of rules or decisions."
                    .into(),
            ]
        }
    }
    for plan in preview.plans.iter().filter(|plan| !plan.inquiries.is_empty()) {
        let (edits, bytes) = (counted(plan.edits.len(), "edit"), size(plan.bytes()));
        lines.push(format!(
            "{} has {edits} for the evaluator to judge, up to {bytes}: `jev-wasm prune assess`",
            plan.stage
        ));
    }
    lines.join("\n")
}
