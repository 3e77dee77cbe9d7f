use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use jev_memory::hook;
use serde_json::{Value, json};

use super::memory::PlaceFlags;

/// Capture one harness event from stdin into memory, and answer with evidence
///
/// It prints one JSON object. After any failure that is {}, and the exit status is still 0, so the
/// harness goes on.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm hook --harness claude-code --event PostToolUse < event.json\n  jev-wasm hook --harness hermes < event.json"
)]
pub struct Hook {
    /// Such as claude-code, codex or hermes
    #[arg(long, value_name = "NAME")]
    harness: String,
    /// Such as UserPromptSubmit or post_tool_call [default: the event's hook_event_name]
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    #[command(flatten)]
    place: PlaceFlags,
}

/// Harnesses take the usual status 2 as an order to block the prompt or the tool.
pub fn let_go(problem: &str) {
    let _ = writeln!(io::stderr(), "jev-wasm: {}", problem.trim().replace(char::is_control, " "));
    let _ = writeln!(io::stdout(), "{{}}");
}

impl Hook {
    pub fn run(self) -> Result<()> {
        match std::panic::catch_unwind(|| self.answer()) {
            Ok(Ok(answer)) => drop(writeln!(io::stdout(), "{}", answer.unwrap_or(json!({})))),
            Ok(Err(error)) => let_go(&format!("{error:#}")),
            Err(_) => let_go("the hook failed; please report this"),
        }
        Ok(())
    }

    fn answer(&self) -> Result<Option<Value>> {
        let hook =
            hook::Hook { place: self.place.locate()?, harness: &self.harness, event: self.event.as_deref() };
        hook.answer(io::stdin().lock())
    }
}
