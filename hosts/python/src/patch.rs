//! The engine's patches, applied to the caller's objects.

use jev_engine::edit::patch::{Patch, PathStep};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PySequence, PyString};

use crate::value::{self, Value};

/// One new value, and the keys and positions that lead to its place.
struct Change {
    path: Vec<Py<PyAny>>,
    /// None takes the value away.
    value: Option<Py<PyAny>>,
}

/// A patch in Python's values. None removes the message.
pub struct Decoded(Option<Vec<Change>>);

impl Decoded {
    /// `raw` is the JSON of the patch's message.
    pub fn new(py: Python, patch: &Patch, raw: &str) -> PyResult<Decoded> {
        let step = |step| match step {
            PathStep::Key(key) => PyString::intern(py, &key).into_py_any(py),
            PathStep::Index(at) => at.into_py_any(py),
        };
        let change = |(path, json): (Vec<PathStep>, &str)| {
            let path = path.into_iter().map(step).collect::<PyResult<_>>()?;
            let value = (!json.is_empty()).then(|| value::from_json(py, json)).transpose()?;
            Ok(Change { path, value: value.map(Bound::unbind) })
        };
        patch.by_path(raw).map(|changes| changes.into_iter().map(change).collect()).transpose().map(Decoded)
    }

    /// Only the containers on the way to a change are new, and none of them is kept here.
    pub fn apply<'py>(&self, message: &Value<'py>) -> PyResult<Option<Value<'py>>> {
        let change = |patched, change: &Change| {
            let copy = |value: &Py<PyAny>| value::copy(value.bind(message.py()), &|| "a patch".into());
            put(message, patched, &change.path, change.value.as_ref().map(copy).transpose()?)
        };
        self.0.as_ref().map(|changes| changes.iter().try_fold(message.clone(), change)).transpose()
    }
}

/// `patched` is `original`, or the copy of it that an earlier change made.
fn put<'py>(
    original: &Value<'py>,
    patched: Value<'py>,
    path: &[Py<PyAny>],
    value: Option<Value<'py>>,
) -> PyResult<Value<'py>> {
    let Some((step, rest)) = path.split_first() else { return Ok(value.unwrap_or(patched)) };
    let patched = if patched.is(original) { shallow_copy(original)? } else { patched };
    match (rest, value) {
        ([], None) => patched.del_item(step)?,
        ([], Some(value)) => patched.set_item(step, value)?,
        (_, value) => {
            patched.set_item(step, put(&original.get_item(step)?, patched.get_item(step)?, rest, value)?)?
        }
    }
    Ok(patched)
}

fn shallow_copy<'py>(container: &Value<'py>) -> PyResult<Value<'py>> {
    match container.cast::<PyDict>() {
        Ok(dict) => dict.copy().map(Bound::into_any),
        Err(_) => container.cast::<PySequence>()?.to_list().map(Bound::into_any),
    }
}
