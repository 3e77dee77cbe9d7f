//! The operations of MCP, HTTP and the command line, under jev-context-fabric's names.
//!
//! None of them returns unmasked text or calls an evaluator.

pub mod http;
pub mod mcp;
mod prune_plan;
mod tools;

use anyhow::{Result, anyhow};
use jev_engine::base::secrets::mask;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::redactor::Redactor;
use crate::{Access, Capture, Lifetime, Place, now};

pub const MANUAL: &str = "manual";
pub const MAX_CHARS: usize = 6000;

const NAMES: [&str; 9] =
    ["status", "capture", "retrieve", "page_fault", "hydrate", "pin", "link", "feature", "prune_plan"];

/// Clients write null for what they leave out.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    Status {},
    Capture {
        content: String,
        origin: Option<String>,
        session: Option<String>,
        harness: Option<String>,
        /// Unix milliseconds.
        #[serde(skip)]
        expires: Option<i64>,
    },
    Retrieve {
        query: Option<String>,
        max_chars: Option<usize>,
    },
    PageFault {
        query: String,
        max_chars: Option<usize>,
    },
    Hydrate {
        r#ref: String,
        offset: Option<usize>,
        max_chars: Option<usize>,
    },
    Pin {
        #[serde(alias = "ref")]
        ident: String,
        enabled: Option<bool>,
    },
    Link {
        source: String,
        target: String,
        relation: String,
        enabled: Option<bool>,
    },
    Feature {
        r#ref: String,
    },
    PrunePlan {
        session: String,
        harness: String,
        goal: String,
        target_chars: Option<u32>,
    },
}

impl Operation {
    pub fn parse(name: &str, arguments: Value) -> Result<Operation> {
        anyhow::ensure!(arguments.is_object(), "the arguments must be a JSON object");
        let tagged = Value::Object([(name.into(), arguments)].into_iter().collect());
        // The message may quote a value.
        serde_json::from_value(tagged)
            .map_err(|error| anyhow!("bad arguments: {:.200}", mask(&error.to_string())))
    }

    pub fn run(self, place: &Place) -> Result<Value> {
        let existing = || place.open(Access::Existing);
        Ok(match self {
            Operation::Status {} => status(place)?,
            Operation::Capture { content, origin, session, harness, expires } => {
                let [origin, session, harness] =
                    [origin, session, harness].map(|label| label.unwrap_or(MANUAL.into()));
                let lifetime = expires.map_or(Lifetime::Permanent, Lifetime::Until);
                let mut capture = Capture { content, origin, session, harness, lifetime, created: now() };
                capture.check()?;
                Redactor::open(place.home.clone())?.redact(&mut capture, None)?;
                json!(place.open(Access::Create)?.capture(&capture)?)
            }
            Operation::Retrieve { query, max_chars } => {
                json!(existing()?.retrieve(&query.unwrap_or_default(), max_chars.unwrap_or(MAX_CHARS))?)
            }
            Operation::PageFault { query, max_chars } => {
                Operation::Retrieve { query: Some(query), max_chars }.run(place)?
            }
            Operation::Hydrate { r#ref, offset, max_chars } => {
                json!(existing()?.hydrate(&r#ref, offset.unwrap_or(0), max_chars.unwrap_or(MAX_CHARS))?)
            }
            Operation::Pin { ident, enabled } => {
                let pinned = enabled.unwrap_or(true);
                json!({"ref": existing()?.pin(&ident, pinned)?, "pinned": pinned})
            }
            Operation::Link { source, target, relation, enabled } => {
                let linked = enabled.unwrap_or(true);
                let [source, target] = existing()?.link(&source, &relation, &target, linked)?;
                json!({"source": source, "relation": relation, "target": target, "linked": linked})
            }
            Operation::Feature { r#ref } => {
                let memory = existing()?;
                json!({"ref": memory.source(&r#ref)?.reference, "feature": memory.feature(&r#ref)?})
            }
            Operation::PrunePlan { session, harness, goal, target_chars } => {
                prune_plan::preview(place, &session, &harness, &goal, target_chars)?
            }
        })
    }
}

fn status(place: &Place) -> Result<Value> {
    let memory = place.open(Access::Existing)?;
    let mut status = json!(memory.status()?);
    status["workspace"] = memory.workspace().name().into();
    status["home"] = place.home.path().display().to_string().into();
    // These operations never ask an evaluator, whatever the user allows the command line.
    status["backend"] = "local".into();
    status["allow_remote"] = false.into();
    status["settings"] = json!(place.config()?.memory);
    Ok(status)
}
