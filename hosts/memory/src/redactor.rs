//! Shows text to the installed redacting stages before memory stores it.

use jev_engine::base::json::Json;
use jev_engine::bus::{Bus, Held};
use jev_engine::outline::format::Format;
use jev_engine::stage::chain::Options;
use jev_engine::stage::installed::Registry;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::request::Request;
use jev_native::Home;
use serde_json::json;

use crate::hook::event::Call;
use crate::{Capture, Error, Result};

/// Without an installed stage, no wasm runtime is started.
pub struct Redactor(Option<Bus>);

impl Redactor {
    pub fn open(home: Home) -> anyhow::Result<Redactor> {
        if !Registry::is_used(&home)? {
            return Ok(Redactor(None));
        }
        let options = Options { stages: Some(Vec::new()), ..Options::default() };
        let bus = jev_native::open(home, options, None)?.checked()?.unrecorded();
        Ok(Redactor((!bus.setup().chain.is_empty()).then_some(bus)))
    }

    /// Masks the origin and the content at equal length. The stages see them as the result of `call`,
    /// and without one as that of a read, which every claim on results covers.
    pub fn redact(&self, capture: &mut Capture, call: Option<&Call>) -> Result<()> {
        let Some(bus) = &self.0 else { return Ok(()) };
        let (tool, arguments) = call.map_or(("read", "{}"), |call| (&call.tool, &call.arguments));
        // The first newline keeps JSON from being taken for a harness's envelope.
        let text = format!("\n{}\n{}", capture.origin, capture.content);
        let function = json!({"name": tool, "arguments": arguments});
        let messages = [
            json!({"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}),
            json!({"role": "tool", "tool_call_id": "1", "content": text}),
        ]
        .map(|message| message.to_string());

        let request =
            Request { format: Format::OpenAi, session: "memory".into(), cold: true, ..Request::default() };
        let mut held = Held::new(request.format);
        let delta =
            held.conversation.outline().delta(&messages.each_ref().map(|message| Json::trusted(message)));
        let outcome =
            bus.advance(&mut held, &request, &delta).map_err(|error| Error::Input(error.to_string()))?;
        if let Some(failure) = outcome.notes.0.iter().find(|note| note.action == Some(Action::Withheld)) {
            return Err(Error::Input(format!(
                "nothing is captured, because the stage {} failed before it could check the text for secrets",
                failure.stage
            )));
        }
        let masked = held.conversation.redacted_text(held.conversation.outline().len() - 1);
        let (origin, content) = masked[1..].split_at(capture.origin.len());
        (capture.origin, capture.content) = (origin.into(), content[1..].into());
        Ok(())
    }
}
