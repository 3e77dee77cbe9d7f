//! The engine's bus as a Python class. No thread waits for a lock, or runs a stage, with the GIL held.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;

use jev_engine::Error;
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::evaluator::Evaluator;
use jev_engine::review::compaction::Compaction;
use jev_engine::turn::conversation::Conversation;
use jev_engine::turn::request::Request;
use jev_http::evaluator::{Courier, Process};
use jev_native::Home;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;

use crate::mirror::Mirror;
use crate::raise;
use crate::value::{self, Value};

/// With how deep a message may nest.
#[pyclass(frozen, module = "jev_wasm._native")]
pub struct Bus(jev_engine::bus::Bus<Mirror>, usize);

fn json_of(value: &Value, place: &str) -> PyResult<String> {
    value::to_json(&value::copy(value, &|| place.into())?)
}

#[pymethods]
impl Bus {
    #[new]
    fn new(py: Python, options: &Value, strict: bool) -> PyResult<Bus> {
        let options = serde_json::from_str(&json_of(options, "an option")?).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
            raise(format!("bad option ({cause}); give profile=NAME, stages=[NAME or PATH] or settings={{STAGE: {{KEY: VALUE}}}}"))
        })?;
        // With the GIL, because another thread may be changing the environment.
        let home = Home::locate().map_err(raise)?;
        let open = || {
            jev_native::open(home, options, None).and_then(|bus| if strict { bus.checked() } else { Ok(bus) })
        };
        let depth = if strict { value::DEPTH_LEFT } else { value::PLUGIN_DEPTH };
        py.detach(open).map(|bus| Bus(bus, depth)).map_err(raise)
    }

    fn transform<'py>(&self, py: Python<'py>, snapshot: &Value<'py>) -> PyResult<Value<'py>> {
        let not_a_snapshot =
            |_| raise("a snapshot must be a dict with \"format\", \"session\" and \"messages\"");
        let fields = snapshot.cast::<PyDict>().map_err(not_a_snapshot)?.copy()?;
        let messages = fields.get_item("messages")?.as_ref().and_then(value::elements);
        let messages = messages.ok_or_else(|| raise("the snapshot's \"messages\" must be a list"))?;
        fields.del_item("messages")?;
        let (fields, now) = (json_of(&fields, "the snapshot")?, jev_native::now());
        let request = Request::read(&Json::trusted(&fields).fields(), None, None, now).map_err(raise)?;

        let held = py.detach(|| self.0.conversation(&request, now));
        let mut held = held.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        let held = &mut *held;
        let difference = held.mirror.compare(&messages, self.1)?;
        let outcome = py.detach(|| self.0.advance(held, &request, &difference.delta())).map_err(raise)?;
        held.mirror.accept(difference, &outcome.repatched);

        let result = value::from_json(py, &serde_json::to_string(&outcome).map_err(raise)?)?;
        result.set_item("messages", held.mirror.patched(py, &held.conversation, messages)?)?;
        Ok(result)
    }

    fn log_usage(&self, carrier: &str) {
        self.0.log_usage(carrier);
    }

    fn bill(&self, py: Python, session: &str, usage: &Value) -> PyResult<()> {
        let usage = json_of(usage, "the usage")?;
        py.detach(|| self.0.bill(session, &usage)).map_err(raise)
    }

    fn offers_recall(&self, py: Python, session: &str) -> Option<bool> {
        py.detach(|| self.0.offers_recall(session))
    }

    fn holds(&self, py: Python, session: &str) -> bool {
        py.detach(|| self.0.find(session).is_some())
    }

    fn command(&self, py: Python, session: &str, arguments: &str) -> PyResult<String> {
        let process = Process::capture();
        let response =
            self.ask(py, session, |conversation| self.0.command(session, conversation, arguments, &process))?;
        // The conversation is free again, so a slow evaluator holds up no request.
        let courier = Courier::default();
        detached(py, || self.0.finish(response, |post| courier.carry(post)))
    }

    /// A judged pass that brings a prompt of `tokens` below `trigger`. Returns the messages as JSON, and
    /// why local rules stood in for the evaluator, if they did.
    fn compact(
        &self,
        py: Python,
        messages: &Value,
        tokens: u64,
        trigger: u64,
        goal: Option<&str>,
    ) -> PyResult<(String, Option<String>)> {
        let (messages, process) = (json_of(messages, "the history")?, Process::capture());
        let compact = || {
            let mut compaction =
                Compaction::to_fit(&self.0, Json::trusted(&messages), tokens, trigger, goal)?;
            let courier = Courier::default();
            let excuse =
                match Evaluator::new(&self.0.setup().config.evaluator)?.permit(&process, self.0.home()) {
                    Ok(permit) => {
                        compaction.judge(permit, |post| courier.carry(post))?.map(|fault| fault.message)
                    }
                    Err(Error::Consent(lack)) => compaction.fall_back().map(|()| Some(lack))?,
                    Err(error) => return Err(error),
                };
            Ok((compaction.messages(), excuse))
        };
        detached(py, compact)?.map_err(raise)
    }

    fn recall(&self, py: Python, session: &str, arguments: &Value) -> PyResult<String> {
        let arguments = json_of(arguments, "an argument")?;
        self.ask(py, session, |conversation| self.0.recall(conversation, &arguments))
    }
}

/// A panic would reach Python as a `BaseException`, which no harness catches.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work))).map_err(|_| raise(Error::Engine))
}

impl Bus {
    fn ask<T: Send>(
        &self,
        py: Python,
        session: &str,
        question: impl FnOnce(Option<&Conversation>) -> T + Send,
    ) -> PyResult<T> {
        let answer = || match self.0.find(session) {
            Some(held) => question(Some(&lock(&held).conversation)),
            None => question(None),
        };
        detached(py, answer)
    }
}
