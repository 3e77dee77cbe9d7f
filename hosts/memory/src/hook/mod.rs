//! Captures one event of a harness, and answers it with evidence.

mod authorship;
pub(crate) mod event;

use std::io::{self, Read};

use anyhow::{Result, ensure};
use jev_engine::base::secrets::mask;
use jev_engine::bus::last_run::{LastRun, hooks_of};
use serde_json::{Value, json};

use self::event::{Dialect, Event, Occasion, Text};
use crate::redactor::Redactor;
use crate::search::pack::quoted_refs;
use crate::{Access, Capture, Lifetime, Memory, Place, REQUEST_LIMIT, now};

const ORIGIN_CHARACTERS: usize = 300;

pub struct Hook<'a> {
    pub place: Place,
    pub harness: &'a str,
    /// It outranks the event's own name.
    pub event: Option<&'a str>,
}

impl Hook<'_> {
    /// None if the harness is to be told nothing.
    pub fn answer(&self, input: impl Read) -> Result<Option<Value>> {
        let (payload, settings) = (read_event(input)?, self.place.config()?.memory);
        let run = (jev_native::now(), &[][..]);
        // Without its mark, only `doctor` is the poorer.
        let _ = LastRun::renew(&mut None, &self.place.home, &hooks_of(self.harness), run);
        let Some(mut event) = Event::parse(&payload, self.event, &settings.skip_tools)? else {
            return Ok(None);
        };
        let (captures, retrieves) = match event.dialect {
            Dialect::Plugin => (settings.plugin_capture, settings.plugin_evidence),
            Dialect::Hermes if is_shared_gateway() => (false, false),
            _ => (settings.hook_capture, settings.hook_evidence),
        };
        let (text, occasion) =
            (event.text.take().filter(|_| captures), event.occasion.take().filter(|_| retrieves));
        if text.is_none() && occasion.is_none() && !event.is_compaction {
            return Ok(None);
        }
        let capture = text.map(|text| self.redacted(text, &event)).transpose()?;
        let access = if capture.is_some() { Access::Create } else { Access::Existing };
        let memory = self.place.moved_to(event.cwd.as_deref()).open(access)?;
        if event.is_compaction {
            memory.clear_seen(&event.session)?;
        }
        // The prompt is stored afterwards, or it would be the best match for itself.
        let answer = occasion
            .map_or(Ok(None), |occasion| evidence(&memory, &occasion, settings.evidence_chars, &event));
        if let Some(capture) = capture {
            store(&memory, &capture, &event)?;
        }
        answer
    }

    fn redacted(&self, Text { origin, content, call }: Text, event: &Event) -> Result<Capture> {
        let (session, harness) = (event.session.clone(), self.harness.into());
        let mut capture =
            Capture { content, origin, session, harness, lifetime: Lifetime::Automatic, created: now() };
        Redactor::open(self.place.home.clone())?.redact(&mut capture, call.as_ref())?;
        // Half a credential would not be recognised, so the cut comes last.
        capture.origin = mask(&capture.origin).chars().take(ORIGIN_CHARACTERS).collect();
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
            .try_for_each(|path| memory.note_transcript(&event.session, &mask(&capture.harness), path))
    })?)
}

fn evidence(memory: &Memory, occasion: &Occasion, budget: usize, event: &Event) -> Result<Option<Value>> {
    let prompt = match occasion {
        Occasion::Prompt(prompt) => Some(&**prompt),
        Occasion::Start { has_past } => {
            let transcript = event.transcript.as_ref().filter(|_| *has_past);
            let past = transcript.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
            memory
                .write(|| quoted_refs(&past).try_for_each(|given| memory.note_seen(&event.session, given)))?;
            None
        }
    };
    let Some(pack) = memory.evidence(prompt, &event.session, budget)? else { return Ok(None) };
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

fn read_event(mut input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    input.by_ref().take(REQUEST_LIMIT as u64).read_to_end(&mut bytes)?;
    // The rest is read too, to spare the harness a broken pipe.
    let excess = io::copy(&mut input, &mut io::sink())?;
    ensure!(excess == 0, "the event is larger than 8 MiB, so it is not captured");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
