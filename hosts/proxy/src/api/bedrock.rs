//! Claude on Amazon Bedrock: Anthropic's body, with the model in the path.
//!
//! Only its host names the region, so a client's base URL ends in `/bedrock/REGION`.

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, Engine};
use jev_engine::base::json::{Fields, Json};
use jev_engine::bus::usage_log::Usage;
use jev_engine::outline::format::Format;

use super::{Anthropic, Api, History, Purpose, decoded, region_after};

const PREFIX: &str = "/bedrock/";

pub struct Bedrock;

/// The path as Bedrock knows it.
pub fn without_region(path: &str) -> &str {
    let rest = region_after(PREFIX, path).and_then(|region| path.strip_prefix(PREFIX)?.strip_prefix(region));
    rest.unwrap_or(path)
}

fn model_and_action(path: &str) -> Option<(&str, &str)> {
    path.split_once("/model/")?.1.rsplit_once('/')
}

/// Takes the whole messages of AWS's event stream from the start of `unread`, and gives the events in them.
pub fn take_events(unread: &mut Vec<u8>) -> Vec<Vec<u8>> {
    // A message's length, its headers' length and a checksum come first, and another checksum last.
    const PRELUDE: usize = 12;
    const CHECKSUM: usize = 4;
    let length = |bytes: &[u8], at| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let event = |message: &[u8]| {
        let payload = message.get(PRELUDE.saturating_add(length(message, 4)?)..message.len() - CHECKSUM)?;
        let payload = Json::parse(str::from_utf8(payload).ok()?).ok()?.fields();
        BASE64_STANDARD.decode(&*payload.string("bytes")).ok()
    };
    let (mut events, mut rest) = (Vec::new(), &unread[..]);
    while let Some((message, after)) =
        length(rest, 0).and_then(|size| rest.split_at_checked(size.max(PRELUDE)))
    {
        events.extend(event(message));
        rest = after;
    }
    unread.drain(..unread.len() - rest.len());
    events
}

impl Api for Bedrock {
    fn format(&self) -> Format {
        Format::Anthropic
    }

    fn purpose(&self, path: &str) -> Option<Purpose> {
        match model_and_action(path)?.1 {
            "invoke" | "invoke-with-response-stream" => Some(Purpose::Turn),
            "count-tokens" => Some(Purpose::Count),
            _ => None,
        }
    }

    fn owns(&self, path: &str, _headers: &HeaderMap) -> bool {
        [PREFIX, "/model/", "/inference-profiles"].iter().any(|start| path.starts_with(start))
    }

    fn address(&self, path: &str, _headers: &HeaderMap) -> String {
        // Claude Code lists the account's models at the same base URL.
        let service = if without_region(path).starts_with("/inference-profiles") {
            "bedrock"
        } else {
            "bedrock-runtime"
        };
        // As in Claude Code.
        let configured =
            ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| std::env::var(name).ok());
        let region = region_after(PREFIX, path).or(configured.as_deref()).unwrap_or("us-east-1");
        format!("https://{service}.{region}.amazonaws.com")
    }

    fn model(&self, path: &str, _body: &Fields) -> String {
        let name = decoded(model_and_action(path).unwrap_or_default().0);
        // An ARN holds the account's number, which no receipt needs.
        name.rsplit('/').next().unwrap_or_default().into()
    }

    fn history(&self, headers: &HeaderMap, body: &Fields) -> History {
        Anthropic.history(headers, body)
    }

    fn read_usage(&self, event: &Fields, usage: &mut Usage) {
        Anthropic.read_usage(event, usage);
    }
}
