//! One judged pass of trim over a whole transcript, whose result takes the transcript's place.

use std::collections::BTreeMap;
use std::sync::Arc;

use jev_rules::BYTES_PER_TOKEN;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Error;
use crate::base::json::{Json, SIZE_LIMIT};
use crate::base::words::tame;
use crate::bus::Bus;
use crate::contract::Body;
use crate::edit::patch::write_messages;
use crate::evaluator::{Evaluator, Fault, Permit, Post, Reply};
use crate::outline::format::Format;
use crate::review::assessment::{Assessment, outgoing};
use crate::review::plan::StagePlan;
use crate::stage::chain::Options;
use crate::turn::approvals::Approvals;
use crate::turn::conversation::Conversation;
use crate::turn::recall;
use crate::turn::request::{RECALL_TOOL, Request};

const STAGE: &str = "trim";
const PRESERVE_RECENT: u32 = 6;
/// Stands in the notes for the recall tool, where the model has none.
const RECALL_COMMAND: &str = "jev-wasm recall";

/// hermes-compact's names. Calls are counted, and characters are UTF-8 bytes.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub dry_run: bool,
    pub messages: usize,
    pub system_texts: usize,
    pub tool_calls: usize,
    pub candidates: usize,
    pub pinned: usize,
    pub kept: usize,
    pub results_dropped: usize,
    pub calls_dropped: usize,
    pub chars_before: u64,
    pub chars_after: u64,
    /// Of the largest state, estimated.
    pub state_tokens: u64,
    /// What the evaluator is shown: `metadata` or `text`.
    pub state_stage: String,
    pub requests: usize,
    /// `judged`, or `fallback` if local rules stood in for the evaluator.
    pub mode: &'static str,
    pub ms: u64,
}

/// The parts of trim's plan and approval that are counted here.
#[derive(Deserialize)]
struct Plan {
    disclosure: String,
    pinned: usize,
    open: usize,
}

#[derive(Deserialize)]
struct Verdict {
    fate: String,
}

pub struct Compaction {
    bus: Bus,
    conversation: Conversation,
    plan: StagePlan,
    pub stats: Stats,
}

fn options<Mirror: Default>(bus: &Bus<Mirror>, mut settings: Map<String, Value>) -> Options {
    let (setup, mut options) = (bus.setup(), bus.options().clone());
    let chosen = options.settings.get(STAGE).into_iter().chain(setup.config.stages.get(STAGE));
    for (key, value) in chosen.flatten().filter(|&(key, value)| key != "judge" || value != "off") {
        settings.entry(key).or_insert_with(|| value.clone());
    }
    // With no past every result counts as arriving, and would be cut whatever its verdict.
    settings.extend(["arrival_bytes", "bound_arrival_bytes"].map(|key| (key.into(), u32::MAX.into())));
    settings.entry("judge").or_insert("metadata".into());
    settings.entry("preserve_recent").or_insert(PRESERVE_RECENT.into());
    options.settings.insert(STAGE.into(), settings);
    Options { stages: Some(vec![STAGE.into()]), ignore_switch: true, ..options }
}

/// What a failed redacting stage withholds would be lost for good.
fn ensure_no_failure(conversation: &Conversation) -> Result<(), Error> {
    let failure = conversation.runners.iter().find_map(|runner| runner.last_failure.as_ref());
    failure.map_or(Ok(()), |failure| {
        Err(Error::Review(format!("a stage failed, so nothing was cut: {}", tame(&failure.to_string()))))
    })
}

impl Compaction {
    /// For a harness whose chat history of `tokens` has reached the `trigger` of its compaction. It cuts
    /// until five sixths of that is left. Below the trigger the user asked, so all that may go does.
    pub fn to_fit<Mirror: Default>(
        bus: &Bus<Mirror>,
        messages: Json,
        tokens: u64,
        trigger: u64,
        goal: Option<&str>,
    ) -> Result<Compaction, Error> {
        let request =
            Request { format: Format::OpenAi, recall_tool: Some(RECALL_TOOL.into()), ..Request::default() };
        let mut conversation = Conversation::new(request.format);
        let outline = Arc::make_mut(&mut conversation.outline);
        outline.update(&outline.delta(&messages.elements()), &[]);
        conversation.request = request;
        let mut settings = Map::from_iter(goal.map(|goal| ("goal".into(), goal.into())));
        if tokens >= trigger {
            settings.insert(
                "free_bytes".into(),
                ((tokens - trigger / 6 * 5) * BYTES_PER_TOKEN).min(SIZE_LIMIT as u64).into(),
            );
        }
        Compaction::new(bus, &conversation, settings)
    }

    /// `settings` are trim's, and outrank `config.toml`.
    pub fn new<Mirror: Default>(
        bus: &Bus<Mirror>,
        conversation: &Conversation,
        settings: Map<String, Value>,
    ) -> Result<Compaction, Error> {
        let bus = bus.sibling_as(options(bus, settings)).unrecorded().checked()?;
        let mut fresh = conversation.without_past();
        fresh.request.cold = true;
        fresh.request.recall_tool.get_or_insert_with(|| RECALL_COMMAND.into());
        let mut conversation = bus.rehearse(&fresh, &Approvals::default())?;
        let plan = conversation
            .plan(&conversation.goal())?
            .into_iter()
            .find(|plan| plan.stage == STAGE)
            .ok_or(Error::Engine)?;
        ensure_no_failure(&conversation)?;
        let Plan { disclosure, pinned, open } = serde_json::from_str(&plan.plan)
            .map_err(|_| Error::Config("trim.judge must be metadata or text for a compaction".into()))?;
        let outline = conversation.outline();
        let bytes = outline.bytes_before(outline.len());
        let largest_state = plan.inquiries.iter().map(|inquiry| inquiry.state.len() as u64).max();
        let stats = Stats {
            messages: outline.message_count(),
            system_texts: (0..outline.len()).filter(|&item| *outline.body(item) == Body::System).count(),
            tool_calls: pinned + open,
            candidates: open,
            pinned,
            kept: open,
            chars_before: bytes,
            chars_after: bytes,
            state_tokens: largest_state.unwrap_or(0) / BYTES_PER_TOKEN,
            state_stage: disclosure,
            mode: "judged",
            ..Stats::default()
        };
        Ok(Compaction { bus, conversation, plan, stats })
    }

    /// What [`Compaction::judge`] would send.
    pub fn outgoing(&self, evaluator: &Evaluator) -> Result<Value, Error> {
        outgoing(evaluator, [&self.plan])
    }

    /// Asks the evaluator, and cuts. If it is unreachable local rules cut, and the fault is returned. Any
    /// other fault is an error, and cuts nothing.
    pub fn judge(&mut self, permit: Permit, carry: impl Fn(&Post) -> Reply) -> Result<Option<Fault>, Error> {
        let goal = self.conversation.goal();
        let mut assessment =
            Assessment::new(&self.bus, &self.conversation, &goal, permit, Approvals::default())?;
        assessment.run(&self.bus, carry)?;
        if let Some(fault) = assessment.fault.take_if(|fault| !fault.is_unreachable) {
            return Err(fault.into());
        }
        self.stats.requests = assessment.calls;
        self.cut(assessment.approvals.judged.remove(STAGE))?;
        Ok(assessment.fault)
    }

    /// Cuts by trim's local rules alone.
    pub fn fall_back(&mut self) -> Result<(), Error> {
        let verdicts = self.conversation.approve_plan(STAGE, &self.plan.plan, Vec::new())?;
        self.cut(Some(verdicts))
    }

    fn cut(&mut self, verdicts: Option<String>) -> Result<(), Error> {
        let Some(verdicts) = verdicts else { return Ok(()) };
        let fates: BTreeMap<String, Verdict> = serde_json::from_str(&verdicts).map_err(|_| Error::Engine)?;
        let mut approvals = Approvals::default();
        approvals.approved.insert(STAGE.into(), verdicts);
        let cut = self.bus.rehearse(&self.conversation, &approvals)?;
        ensure_no_failure(&cut)?;
        let (home, stats) = (self.bus.bounded_home(), &mut self.stats);
        for edit in cut.in_force.edits().filter(|edit| edit.stage == STAGE) {
            recall::save_copies(&home, &cut, edit)?;
            let Some(verdict) = fates.get(&cut.outline.key(cut.outline.item_at(edit.first_anchor()))) else {
                continue;
            };
            *(if verdict.fate == "drop_call" {
                &mut stats.calls_dropped
            } else {
                &mut stats.results_dropped
            }) += 1;
            stats.kept = stats.kept.saturating_sub(1);
        }
        stats.chars_after = cut.stats().bytes_after;
        if fates.values().any(|verdict| verdict.fate == "local") {
            stats.mode = "fallback";
        }
        self.conversation = cut;
        Ok(())
    }

    /// As a JSON list. One that is not cut is written as it came.
    pub fn messages(&self) -> String {
        let (outline, patches, mut out) =
            (self.conversation.outline(), self.conversation.patches(), Vec::new());
        let patched = |at| Some((outline.raw(at)?, patches.get(&(at as u32))));
        write_messages((0..).map_while(patched), &mut out).expect("a Vec takes every write");
        String::from_utf8(out).expect("messages and patches are UTF-8")
    }
}
