//! A message as it was, in a form that is quick to compare with the message as it is.

use std::{ptr, slice};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString};
use pyo3::{Borrowed, ffi};

use crate::value::{self, Value};

/// Containers give their length, and are followed by their members; in a dict, each after its key.
enum Token {
    Dict(usize),
    List(usize),
    Leaf(Py<PyAny>),
}

pub struct Shape(Box<[Token]>);

impl Shape {
    /// `message` is a [`value::copy`], so it holds only dicts, lists and values that cannot change.
    pub fn of(message: &Value) -> Shape {
        let mut tokens = Vec::new();
        flatten(message, &mut tokens);
        Shape(tokens.into())
    }

    /// Whether `message` would be written as it was. That is stricter than `==`, which ignores key
    /// order and takes 1, 1.0 and True for one value.
    pub fn fits(&self, message: &Value) -> bool {
        fits(&mut self.0.iter(), message)
    }
}

fn flatten(value: &Value, tokens: &mut Vec<Token>) {
    if let Ok(dict) = value.cast_exact::<PyDict>() {
        tokens.push(Token::Dict(dict.len()));
        dict.iter().flat_map(<[_; 2]>::from).for_each(|member| flatten(&member, tokens));
    } else if let Ok(list) = value.cast_exact::<PyList>() {
        tokens.push(Token::List(list.len()));
        list.iter().for_each(|member| flatten(&member, tokens));
    } else {
        tokens.push(Token::Leaf(value.clone().unbind()));
    }
}

/// It runs no Python code, so nothing can change while it looks.
fn fits(tokens: &mut slice::Iter<Token>, value: &Value) -> bool {
    match tokens.next() {
        Some(Token::Leaf(known)) => known.is(value) || is_equal(known.bind(value.py()), value),
        Some(&Token::Dict(len)) => {
            value.cast::<PyDict>().is_ok_and(|dict| dict.len() == len && entries_fit(tokens, dict))
        }
        Some(&Token::List(len)) => value::elements(value)
            .is_some_and(|members| members.len() == len && members.iter().all(|member| fits(tokens, member))),
        None => false,
    }
}

/// pyo3's iterator counts references, which would fetch every string of the history from memory.
fn entries_fit(tokens: &mut slice::Iter<Token>, dict: &Bound<PyDict>) -> bool {
    let (mut position, mut key, mut member) = (0, ptr::null_mut(), ptr::null_mut());
    // SAFETY: the GIL is held and `fits` runs no Python code, so the dict keeps what it lends.
    unsafe {
        while ffi::PyDict_Next(dict.as_ptr(), &mut position, &mut key, &mut member) != 0 {
            if ![key, member].into_iter().all(|lent| fits(tokens, &Borrowed::from_ptr(dict.py(), lent))) {
                return false;
            }
        }
    }
    true
}

/// A subclass may compare as it likes, so it counts as changed.
fn is_equal(known: &Value, value: &Value) -> bool {
    if known.get_type_ptr() != value.get_type_ptr() {
        return false;
    }
    if known.is_exact_instance_of::<PyString>() || known.is_exact_instance_of::<PyInt>() {
        return known.eq(value).unwrap_or(false);
    }
    let bits = |float: &Value| float.cast_exact::<PyFloat>().ok().map(|float| float.value().to_bits());
    bits(known).is_some_and(|known| Some(known) == bits(value))
}
