//! The engine's patches, applied to the caller's objects.

use jev_engine::patch::{Patch, PathStep};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::value::{self, Value};

/// One new value, and the keys and positions that lead to its place.
pub struct Change {
    path: Vec<Py<PyAny>>,
    value: Py<PyAny>,
}

/// `raw` is the JSON of the patch's message. None removes it.
pub fn decode(py: Python, patch: &Patch, raw: &str) -> PyResult<Option<Vec<Change>>> {
    let step = |step| match step {
        PathStep::Key(key) => key.into_py_any(py),
        PathStep::Index(at) => at.into_py_any(py),
    };
    let change = |(path, json): (Vec<PathStep>, &str)| {
        let path = path.into_iter().map(step).collect::<PyResult<_>>()?;
        Ok(Change { path, value: value::from_json(py, json)?.unbind() })
    };
    patch.by_path(raw).map(|changes| changes.into_iter().map(change).collect()).transpose()
}

/// Only the containers on the way to a change are new, and none of them is kept here.
pub fn apply<'py>(message: &Value<'py>, changes: &[Change]) -> PyResult<Value<'py>> {
    changes.iter().try_fold(message.clone(), |patched, change| {
        let value = value::copy(change.value.bind(message.py()), &|| "a patch".into())?;
        put(message, patched, &change.path, value)
    })
}

/// `patched` is `original`, or the copy of it that an earlier change made.
fn put<'py>(
    original: &Value<'py>,
    patched: Value<'py>,
    path: &[Py<PyAny>],
    value: Value<'py>,
) -> PyResult<Value<'py>> {
    let Some((step, rest)) = path.split_first() else { return Ok(value) };
    let patched = if patched.is(original) { shallow_copy(original)? } else { patched };
    patched.set_item(step, put(&original.get_item(step)?, patched.get_item(step)?, rest, value)?)?;
    Ok(patched)
}

fn shallow_copy<'py>(container: &Value<'py>) -> PyResult<Value<'py>> {
    match value::elements(container) {
        Some(members) => PyList::new(container.py(), members).map(Bound::into_any),
        None => container.cast::<PyDict>()?.copy().map(Bound::into_any),
    }
}
