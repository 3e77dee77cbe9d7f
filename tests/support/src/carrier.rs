use std::cell::RefCell;

use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::bus::Bus;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::outcome::Action;
use jev_engine::turn::outcome::Outcome;
use jev_http::evaluator::Courier;
use serde_json::{Value, json};

use super::evaluator::Given;
use super::{Format, Talk};

const CLOCK: u64 = 1_800_000_000_000;
pub const HOUR: u64 = 60 * 60 * 1000;

/// For a model that has the recall tool, and a user who is away for an hour before every fifth request.
pub fn slow_fields(request: usize, model: &str) -> Value {
    json!({"model": model, "tools": ["read", "jev_recall"], "now": request as u64 / 5 * HOUR})
}

/// The engine and the real stages, in this process: what `run --stream` does with a line.
pub struct Carrier {
    pub bus: Bus,
    session: RefCell<String>,
}

pub struct Reply {
    pub messages: Vec<Value>,
    pub outcome: Outcome,
}

impl Carrier {
    pub fn new(bus: Bus) -> Carrier {
        Carrier { bus, session: RefCell::default() }
    }

    /// The result as it is written, or the error.
    pub fn transform(&self, snapshot: &str) -> Result<(String, Outcome), String> {
        let mut out = Vec::new();
        let outcome =
            self.bus.transform(snapshot, None, CLOCK, &mut out).map_err(|error| error.to_string())?;
        self.session.replace(Json::trusted(snapshot).fields().string("session").into());
        Ok((String::from_utf8(out).unwrap(), outcome))
    }

    /// `fields` are further fields of the snapshot. The session is `s1` unless they name one.
    #[track_caller]
    pub fn send_with(&self, format: Format, messages: &[Value], fields: Value) -> Reply {
        let mut snapshot = json!({"format": format.name(), "session": "s1"});
        snapshot.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        snapshot["messages"] = messages.into();
        let (text, outcome) = self.transform(&snapshot.to_string()).unwrap();
        let mut result: Value = serde_json::from_str(&text).unwrap();
        Reply { messages: serde_json::from_value(result["messages"].take()).unwrap(), outcome }
    }

    #[track_caller]
    pub fn send(&self, format: Format, messages: &[Value]) -> Reply {
        self.send_with(format, messages, json!({}))
    }

    /// As a request with no past.
    #[track_caller]
    pub fn once(&self, format: Format, messages: &[Value]) -> Reply {
        self.send_with(format, messages, json!({"cold": true}))
    }

    /// Sends each of the talk's requests in turn.
    pub fn play(&self, format: Format, talk: &Talk, fields: &Value) -> Vec<Reply> {
        talk.requests()
            .map(|request| self.send_with(format, &request.render(format), fields.clone()))
            .collect()
    }

    /// The same, with [`slow_fields`].
    pub fn play_slowly(&self, format: Format, talk: &Talk, model: &str) -> Vec<Reply> {
        let send = |(number, request): (usize, Talk)| {
            self.send_with(format, &request.render(format), slow_fields(number, model))
        };
        talk.requests().enumerate().map(send).collect()
    }

    /// What `/prune` answers in the session of the latest request.
    pub fn prune(&self, arguments: &str) -> String {
        let session = self.session.borrow();
        let held = self.bus.find(&session);
        let held = held.as_deref().map(lock);
        let conversation = held.as_ref().map(|held| &held.conversation);
        let response = self.bus.command(&session, conversation, arguments, &Given(&[]));
        self.bus.finish(response, |post| {
            assert!(post.is_loopback);
            Courier::default().carry(post)
        })
    }

    /// The conversation of the latest request.
    pub fn latest<T>(&self, ask: impl FnOnce(&mut Conversation) -> T) -> T {
        ask(&mut lock(&self.bus.find(&self.session.borrow()).unwrap()).conversation)
    }
}

impl Reply {
    /// Why a batch of edits changed old text, if one did.
    pub fn rewrote(&self) -> Option<&str> {
        self.outcome.notes.0.iter().find(|held| held.action == Some(Action::Rewrote))?.note.detail.as_deref()
    }

    /// As `run` prints them.
    pub fn notes(&self) -> Vec<String> {
        self.outcome.notes.0.iter().map(ToString::to_string).collect()
    }
}
