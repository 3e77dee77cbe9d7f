//! The engine's bus as a Python class. No thread waits for a lock, or runs a stage, with the GIL held.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;

use jev_engine::bus::lock;
use jev_engine::conversation::Conversation;
use jev_engine::json::Json;
use jev_engine::snapshot::Request;
use jev_native::Home;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyDict;

use crate::mirror::Mirror;
use crate::raise;
use crate::value::{self, Value};

#[pyclass(frozen, module = "jev_wasm._native")]
pub struct Bus(jev_engine::bus::Bus<Mirror>);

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
        py.detach(open).map(Bus).map_err(raise)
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
        let difference = held.mirror.compare(&messages)?;
        let outcome = py.detach(|| self.0.advance(held, &request, &difference.delta())).map_err(raise)?;
        held.mirror.accept(difference, &outcome.repatched);

        let result = value::from_json(py, &serde_json::to_string(&outcome).map_err(raise)?)?;
        result.set_item("messages", held.mirror.patched(py, &held.conversation, messages)?)?;
        Ok(result)
    }

    fn keep_receipts(&self, carrier: &str) {
        self.0.keep_receipts(carrier);
    }

    fn holds(&self, py: Python, session: &str) -> bool {
        py.detach(|| self.0.find(session).is_some())
    }

    fn command(&self, py: Python, session: &str, arguments: &str) -> PyResult<String> {
        self.ask(py, session, |conversation| self.0.command(conversation, arguments))
    }

    fn recall(&self, py: Python, session: &str, arguments: &Value) -> PyResult<String> {
        let arguments = json_of(arguments, "an argument")?;
        self.ask(py, session, |conversation| self.0.recall(conversation.as_deref(), &arguments))
    }
}

impl Bus {
    /// A panic would reach Python as a `BaseException`, which no harness catches.
    fn ask(
        &self,
        py: Python,
        session: &str,
        question: impl FnOnce(Option<&mut Conversation>) -> String + Send,
    ) -> PyResult<String> {
        let answer = || match self.0.find(session) {
            Some(held) => question(Some(&mut lock(&held).conversation)),
            None => question(None),
        };
        py.detach(|| catch_unwind(AssertUnwindSafe(answer))).map_err(|_| raise(jev_engine::Error::Engine))
    }
}
