//! The engine as `engine.ts` sees it. Structured values cross as JSON, and errors as one line of text.

mod abi;
mod host;
mod review;
mod stage;

use std::sync::{Arc, Mutex};

use jev_engine::base::json;
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::bus::{Bus, Held};
use jev_engine::edit::patch::PathStep;
use jev_engine::outline::Delta;
use jev_engine::stage::runtime as limits;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Outcome;
use jev_engine::turn::recall;
use jev_engine::turn::request::{RECALL_TOOL, Request};
use jev_engine::{Error, contract};
use js_sys::Object;
use serde::Serialize;
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::host::Home;
use crate::stage::Loader;

/// In a snapshot, so that the limit on nesting is the same in every host.
const MESSAGE_DEPTH: usize = 2;

/// JavaScript fills the object. The engine keeps it for as long as it keeps the conversation.
type Mirror = Object;

#[wasm_bindgen]
pub struct Engine {
    bus: Bus<Mirror>,
    begun: Option<(Request, Arc<Mutex<Held<Mirror>>>)>,
    dialogs: review::Dialogs,
    /// A plugin refuses no depth, since its request would go out all the same, without its edits.
    is_checked: bool,
}

#[derive(Serialize)]
struct Advanced<'a> {
    outcome: &'a Outcome,
    /// Each message's new values. An empty list leaves it as it came, and none removes it.
    patches: Vec<(u32, Option<Values<'a>>)>,
}

type Values<'a> = Vec<(Vec<PathStep>, &'a str)>;

fn line(error: Error) -> String {
    error.to_string()
}

#[wasm_bindgen]
impl Engine {
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_param_type = "object")] loader: Loader,
        #[wasm_bindgen(unchecked_param_type = "object")] home: Home,
        options: &str,
        is_checked: bool,
    ) -> Result<Engine, String> {
        let options = serde_json::from_str(options)
            .and_then(serde_json::from_value)
            .map_err(|error| format!("the options of createBus are wrong: {error}"))?;
        let bus = Bus::new(Arc::new(loader), Arc::new(home), options);
        Ok(Engine {
            bus: if is_checked { bus.checked().map_err(line)? } else { bus },
            begun: None,
            is_checked,
            dialogs: review::Dialogs::default(),
        })
    }

    /// Takes a snapshot without its messages, and returns the mirror of the conversation it continues.
    pub fn begin(&mut self, fields: &str, clock: f64) -> Result<Object, String> {
        let fields = Json::parse(fields).map_err(|error| line(error.explain(fields)))?.fields();
        let request = Request::read(&fields, None, None, clock as u64).map_err(line)?;
        let held = self.bus.conversation(&request, clock as u64);
        let mirror = lock(&held).mirror.clone();
        self.begun = Some((request, held));
        Ok(mirror)
    }

    /// Finishes that request. `changed` has a line of JSON for each of `positions`.
    pub fn advance(&mut self, len: usize, positions: &[u32], changed: &[u8]) -> Result<String, String> {
        let (request, held) = self.begun.take().ok_or(Error::Engine).map_err(line)?;
        let changed = str::from_utf8(changed).map_err(|_| line(Error::Engine))?;
        let parse = |(&at, text): (&u32, _)| match Json::written(text, MESSAGE_DEPTH) {
            Ok(message) => Ok((at as usize, message)),
            Err(_) if !self.is_checked => Ok((at as usize, Json::trusted(text))),
            Err(error) => Err(format!("message {}: {}", at + 1, error.explain(text))),
        };
        let changed = positions.iter().zip(changed.split('\n')).map(parse).collect::<Result<_, _>>()?;
        let mut held = lock(&held);
        let outcome = self.bus.advance(&mut held, &request, &Delta { len, changed }).map_err(line)?;

        let conversation = &held.conversation;
        let values =
            |at: u32| match (conversation.patches().get(&at), conversation.outline().raw(at as usize)) {
                (Some(patch), Some(raw)) => patch.by_path(raw),
                _ => Some(Vec::new()),
            };
        let patches = outcome.repatched.iter().map(|&at| (at, values(at))).collect();
        serde_json::to_string(&Advanced { outcome: &outcome, patches }).map_err(|_| line(Error::Engine))
    }

    /// Takes the harness's slot in the jev-bus v1 registry, and loads the stages now if some may be slow.
    pub fn join(
        &self,
        #[wasm_bindgen(unchecked_param_type = "object")] folder: Home,
        harness: &str,
    ) -> String {
        self.bus.load_installed();
        self.bus.log_usage(harness);
        json!(jev_engine::compat::bus_v1::join(&folder, harness)).to_string()
    }

    #[wasm_bindgen(js_name = memorySettings)]
    pub fn memory_settings(&self) -> String {
        json!(jev_engine::config::memory::MemorySettings::or_default(self.bus.home())).to_string()
    }

    pub fn bill(&self, session: &str, usage: &str) -> Result<(), String> {
        self.bus.bill(session, usage).map_err(line)
    }

    #[wasm_bindgen(js_name = offersRecall)]
    pub fn offers_recall(&self, session: &str) -> Option<bool> {
        self.bus.offers_recall(session)
    }

    pub fn holds(&self, session: &str) -> bool {
        self.bus.find(session).is_some()
    }

    pub fn recall(&self, session: &str, arguments: &str) -> String {
        self.with(session, |conversation| self.bus.recall(conversation, arguments))
    }

    fn with<T>(&self, session: &str, answer: impl FnOnce(Option<&Conversation>) -> T) -> T {
        let held = self.bus.find(session);
        answer(held.as_deref().map(lock).as_ref().map(|held| &held.conversation))
    }
}

/// What JavaScript must agree on with the engine. The build writes it into the package.
#[wasm_bindgen]
pub fn constants() -> String {
    let schema: serde_json::Value = serde_json::from_str(recall::SCHEMA).expect("the schema is JSON");
    let recall = json!({"name": RECALL_TOOL, "description": recall::DESCRIPTION, "schema": schema});
    let limits = json!({
        "component": contract::COMPONENT_LIMIT,
        "memory": limits::MEMORY_LIMIT,
        "tableElements": limits::TABLE_ELEMENT_LIMIT,
        "output": limits::OUTPUT_LIMIT,
        "handles": limits::HANDLE_LIMIT,
        "log": limits::LOG_LIMIT,
        "snapshot": json::SIZE_LIMIT,
    });
    let errors = json!({"tooLarge": line(json::too_large())});
    let kit = json!({"folder": jev_engine::compat::prune_kit::FOLDER, "schema": jev_engine::compat::prune_kit::SCHEMA});
    json!({"kit": kit, "recall": recall, "limits": limits, "errors": errors}).to_string()
}
