use std::io::{self, Read, Write};

use anyhow::{Result, ensure};
use clap::Args;
use jev_engine::bus::last_run::{LastRun, hooks_of};
use jev_memory::event::{Dialect, Event, Text};
use jev_memory::{Access, Capture, Lifetime, Memory, QUERY_LIMIT};
use serde_json::{Value, json};

use crate::memory::redactor::Redactor;
use crate::memory::{Place, REQUEST_LIMIT, now};

const ORIGIN_CHARACTERS: usize = 300;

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
    place: Place,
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
        let (payload, settings) = (read_event()?, self.place.config()?.memory);
        let run = (jev_native::now(), &[][..]);
        // Without its mark, only `doctor` is the poorer.
        let _ = LastRun::renew(&mut None, &self.place.home()?, &hooks_of(&self.harness), run);
        let Some(mut event) = Event::parse(&payload, self.event.as_deref(), &settings.skip_tools)? else {
            return Ok(None);
        };
        let (captures, retrieves) = match event.dialect {
            Dialect::Plugin => (settings.plugin_capture, settings.plugin_evidence),
            Dialect::Hermes if is_shared_gateway() => (false, false),
            _ => (settings.hook_capture, settings.hook_evidence),
        };
        let (text, query) =
            (event.text.take().filter(|_| captures), event.query.take().filter(|_| retrieves));
        if text.is_none() && query.is_none() && !event.is_compaction {
            return Ok(None);
        }
        let capture = text.map(|text| self.redacted(text, &event)).transpose()?;
        let access = if capture.is_some() { Access::Create } else { Access::Existing };
        let memory = self.place.moved_to(event.cwd.as_deref()).open(access)?;
        if event.is_compaction {
            memory.clear_seen(&event.session)?;
        }
        if let Some(capture) = capture {
            store(&memory, &capture, &event)?;
        }
        query.map_or(Ok(None), |query| evidence(&memory, &query, settings.evidence_chars, &event))
    }

    fn redacted(&self, Text { origin, content, call }: Text, event: &Event) -> Result<Capture> {
        let (session, harness) = (event.session.clone(), self.harness.clone());
        let mut capture =
            Capture { content, origin, session, harness, lifetime: Lifetime::Automatic, created: now() };
        Redactor::open(self.place.home()?)?.redact(&mut capture, call.as_ref())?;
        // Half a credential would not be recognised, so the cut comes last.
        capture.origin = jev_memory::mask(&capture.origin).chars().take(ORIGIN_CHARACTERS).collect();
        Ok(capture)
    }
}

fn store(memory: &Memory, capture: &Capture, event: &Event) -> Result<()> {
    Ok(memory.write(|| {
        let reference = memory.capture(capture)?.reference;
        if !event.is_in_subagent {
            memory.note_seen(&event.session, &reference)?;
        }
        event
            .transcript
            .iter()
            .try_for_each(|path| memory.note_transcript(&event.session, &capture.harness, path))
    })?)
}

fn evidence(memory: &Memory, query: &str, budget: usize, event: &Event) -> Result<Option<Value>> {
    let query: String = query.chars().take(QUERY_LIMIT).collect();
    let pack = memory.pack(&memory.rank(&query, Some(&event.session))?, budget)?;
    if pack.evidence.is_empty() {
        return Ok(None);
    }
    // A plugin's evidence is not in the history, and it may have to ask again.
    if event.dialect != Dialect::Plugin {
        memory.write(|| {
            pack.evidence.iter().try_for_each(|given| memory.note_seen(&event.session, &given.reference))
        })?;
    }
    Ok(Some(match event.dialect {
        Dialect::ClaudeCode => {
            json!({"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": pack.context}})
        }
        Dialect::Hermes | Dialect::Plugin => json!({"context": pack.context}),
    }))
}

/// Everyone who talks to one Hermes gateway would share its workspace.
fn is_shared_gateway() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| value == "1");
    is_set("_HERMES_GATEWAY") && !is_set("JEV_PRUNE_HERMES_SINGLE_USER")
}

fn read_event() -> Result<String> {
    let (mut stdin, mut bytes) = (io::stdin().lock(), Vec::new());
    stdin.by_ref().take(REQUEST_LIMIT as u64).read_to_end(&mut bytes)?;
    // The rest is read too, to spare the harness a broken pipe.
    let excess = io::copy(&mut stdin, &mut io::sink())?;
    ensure!(excess == 0, "the event is larger than 8 MiB, so it is not captured");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
