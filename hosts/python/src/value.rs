//! Python's JSON values: copying, and the way to and from text.

use jev_engine::base::json::DEPTH_LIMIT;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::raise;

pub type Value<'py> = Bound<'py, PyAny>;

/// In the engine's count, a message lies inside a snapshot and its list.
pub const DEPTH_LEFT: usize = DEPTH_LIMIT - 2;
/// A plugin's request would go out all the same, so it takes all that Python's own `json` can write.
pub const PLUGIN_DEPTH: usize = 1000;

/// The members of a list or a tuple.
pub fn elements<'py>(value: &Value<'py>) -> Option<Vec<Value<'py>>> {
    match value.cast::<PyList>() {
        Ok(list) => Some(list.iter().collect()),
        Err(_) => Some(value.cast::<PyTuple>().ok()?.iter().collect()),
    }
}

/// New containers around the same strings and numbers, which cannot change.
/// `place` names the value in an error.
pub fn copy<'py>(value: &Value<'py>, place: &dyn Fn() -> String) -> PyResult<Value<'py>> {
    copy_to_depth(value, DEPTH_LEFT, place)
}

pub fn copy_to_depth<'py>(
    value: &Value<'py>,
    depth: usize,
    place: &dyn Fn() -> String,
) -> PyResult<Value<'py>> {
    copy_within(value, depth, &|problem| raise(format!("{} {problem}", place())))
}

fn copy_within<'py>(
    value: &Value<'py>,
    depth: usize,
    refuse: &dyn Fn(String) -> PyErr,
) -> PyResult<Value<'py>> {
    if value.is_instance_of::<PyString>() || value.is_none() || value.is_instance_of::<PyInt>() {
        return Ok(value.clone());
    }
    if let Ok(float) = value.cast::<PyFloat>() {
        return match float.value().is_finite() {
            true => Ok(value.clone()),
            false => Err(refuse(format!("holds the number {value}, which JSON lacks; use None or a string"))),
        };
    }
    let Some(depth) = depth.checked_sub(1) else {
        return Err(refuse(format!("holds itself or is nested over {DEPTH_LIMIT} levels deep; flatten it")));
    };
    if let Ok(dict) = value.cast::<PyDict>() {
        let copied = PyDict::new(value.py());
        for (key, member) in dict {
            if !key.is_instance_of::<PyString>() {
                return Err(refuse(format!("has a key of type {}; use strings", key.get_type().name()?)));
            }
            copied.set_item(key, copy_within(&member, depth, refuse)?)?;
        }
        return Ok(copied.into_any());
    }
    let Some(members) = elements(value) else {
        let kind = value.get_type().name()?;
        return Err(refuse(format!(
            "holds a value of type {kind}, which is not JSON; give plain dicts and lists"
        )));
    };
    let members = members.iter().map(|member| copy_within(member, depth, refuse));
    Ok(PyList::new(value.py(), members.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

/// Compact JSON. A lone surrogate, which UTF-8 lacks, becomes its `\u` escape.
pub fn to_json(value: &Value) -> PyResult<String> {
    static ENCODE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = value.py();
    let encode = ENCODE.get_or_try_init(py, || {
        let options = [("ensure_ascii", false), ("check_circular", false)].into_py_dict(py)?;
        options.set_item("separators", (",", ":"))?;
        let encoder = py.import("json")?.getattr("JSONEncoder")?.call((), Some(&options))?;
        encoder.getattr("encode").map(Bound::unbind)
    })?;
    let bytes = encode.bind(py).call1((value,))?.call_method1("encode", ("utf-8", "backslashreplace"))?;
    Ok(String::from_utf8(bytes.cast::<PyBytes>()?.as_bytes().to_vec())?)
}

pub fn from_json<'py>(py: Python<'py>, json: &str) -> PyResult<Value<'py>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    LOADS.import(py, "json", "loads")?.call1((json,))
}
