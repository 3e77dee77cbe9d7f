//! What the agent did since its last request. These counts show whether pruning hurt.

use std::collections::BTreeSet;

use crate::base::counts::counts;
use crate::base::is_default;
use crate::contract::{Body, Status, ToolCall, ToolKind};
use crate::outline::Outline;
use crate::turn::request::{RECALL_TOOL, is_recall_tool};

/// Memory's evidence starts with this, wherever a hook has put it.
const EVIDENCE_TAG: &str = "[JEV_CONTEXT_EVIDENCE_V1]";
const NAME_LIMIT: usize = 100;

counts! {
    Steps {
        #[serde(skip_serializing_if = "is_default")]
        prompts: u64,
        #[serde(skip_serializing_if = "is_default")]
        recalls: u64,
        /// Requests that were made only to hand over what was recalled.
        #[serde(skip_serializing_if = "is_default")]
        detours: u64,
        /// Reads that repeat an earlier call exactly, with no edit of that file in between.
        #[serde(skip_serializing_if = "is_default")]
        repeated_reads: u64,
        #[serde(skip_serializing_if = "is_default")]
        failed_edits: u64,
        /// Both entered the history with this request, and stay in it.
        #[serde(skip_serializing_if = "is_default")]
        recalled_bytes: u64,
        #[serde(skip_serializing_if = "is_default")]
        evidence_bytes: u64,
    }
}

#[derive(Default)]
pub(super) struct Latest {
    pub steps: Steps,
    pub called: BTreeSet<String>,
    pub arrived_bytes: u64,
}

impl Latest {
    pub fn of(outline: &Outline) -> Latest {
        let arrivals = outline.after_model()..outline.len();
        let arrived_bytes =
            outline.billed_before(arrivals.end).saturating_sub(outline.billed_before(arrivals.start));
        let mut latest = Latest { arrived_bytes, ..Latest::default() };
        let (steps, mut results, mut has_words) = (&mut latest.steps, 0, false);
        for item in arrivals {
            let text = outline.text(item);
            match (outline.body(item), outline.call_of(item)) {
                (Body::Result(result), Some(call)) => {
                    let at = outline.call_item_of(item).unwrap_or(item);
                    // A script calls tools by their names.
                    let is_recall = is_recall_tool(&call.tool)
                        || call.tool == "exec" && outline.text(at).contains(&format!("{RECALL_TOOL}("));
                    results += 1;
                    steps.recalls += u64::from(is_recall);
                    steps.recalled_bytes += if is_recall { text.len() as u64 } else { 0 };
                    steps.failed_edits +=
                        u64::from(call.kind == ToolKind::Write && result.status == Status::Error);
                    steps.repeated_reads +=
                        u64::from(call.kind == ToolKind::Read && is_repeat(outline, at, call));
                    let scripted = outline.text(at).split("tools.").skip(1).filter(|_| call.tool == "exec");
                    let scripted = scripted.filter_map(|rest| Some(rest.split_once('(')?.0));
                    let names = scripted.filter(|name| name.starts_with("mcp__")).chain([&*call.tool]);
                    latest.called.extend(names.filter(|name| is_name(name)).map(String::from));
                }
                (body @ (Body::User | Body::System), _) => {
                    has_words |= *body == Body::User;
                    steps.evidence_bytes +=
                        text.find(EVIDENCE_TAG).map_or(0, |start| (text.len() - start) as u64);
                }
                _ => {}
            }
        }
        steps.prompts = u64::from(has_words && results == 0);
        steps.detours = u64::from(results > 0 && steps.recalls == results);
        latest
    }
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=NAME_LIMIT).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

fn is_repeat(outline: &Outline, at: u32, read: &ToolCall) -> bool {
    let earlier = (0..at).rev().filter_map(|item| match outline.body(item) {
        Body::Call(call) => Some(call),
        _ => None,
    });
    let edits_it = |call: &ToolCall| {
        let is_same = |path: &String| read.paths.iter().any(|own| own.ends_with(path) || path.ends_with(own));
        call.kind == ToolKind::Write && call.paths.iter().any(is_same)
    };
    earlier.take_while(|call| !edits_it(call)).any(|call| call.digest == read.digest)
}
