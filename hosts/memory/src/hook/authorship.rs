//! Tells what a person typed from the turns that a harness sends in the user's role.

use jev_engine::base::json::Json;

/// Values of Claude Code's `source` and Hermes' `platform`.
const MACHINES: [&str; 6] = ["system", "loop_wakeup", "schedule_wakeup", "poll_event", "subagent", "cron"];
const OPENINGS: [&str; 12] = [
    "This session is being continued from a previous conversation",
    "Another language model started to solve this problem",
    "Another Claude session sent a message",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
    "Stop hook feedback:",
    "# AGENTS.md instructions for",
    "[Request interrupted by user",
    "[CONTEXT COMPACTION",
    "[IMPORTANT: Background process",
    "[SYSTEM",
    "[System:",
];
/// Parts of the tags that open a turn of the harness's own.
#[rustfmt::skip]
const WHOLE_TURNS: [&str; 15] = [
    "notification", "-message", "-event", "local-command-", "command-name", "bash-std", "bash-input", "turn_aborted",
    "_mode", "_instructions", "recommended_plugins", "user_shell_command", "hook_prompt", "heartbeat", "permissions",
];
/// Parts of the tags of what it puts beside a person's words.
const ASIDES: [&str; 4] = ["system-reminder", "ide_", "_context", "user-prompt-submit-hook"];

pub fn is_machine(label: Json) -> bool {
    label.string().is_some_and(|label| MACHINES.contains(&&*label))
}

/// The name in the tag that `text` starts with.
fn tag(text: &str) -> Option<&str> {
    text.strip_prefix('<')?.split(['>', ' ', '\n']).next()
}

fn is_among(tag: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| tag.contains(part))
}

/// None if a person typed none of it.
pub fn typed(prompt: &str) -> Option<&str> {
    let mut rest = prompt.trim();
    while let Some(name) = tag(rest).filter(|name| is_among(name, &ASIDES))
        && let Some((_, after)) = rest.split_once(&format!("</{name}>"))
    {
        rest = after.trim_start();
    }
    while let Some((before, _)) =
        rest.rsplit_once("<system-reminder>").filter(|_| rest.ends_with("</system-reminder>"))
    {
        rest = before.trim_end();
    }
    let is_notice =
        tag(rest).is_some_and(|name| is_among(name, &WHOLE_TURNS) && rest.contains(&format!("</{name}")));
    (!rest.is_empty() && !is_notice && !OPENINGS.iter().any(|opening| rest.starts_with(opening)))
        .then_some(rest)
}
