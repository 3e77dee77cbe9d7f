//! An inquiry in either wire format, with credentials masked.

use std::collections::BTreeSet;

use jev_secrets::{MASK, cautious};
use serde_json::{Map, Value, json};

use super::Fault;
use super::provider::Wire;
use crate::base::secrets::mask_cautiously;
use crate::contract::{Inquiry, Question};

const SIZE_LIMIT: usize = 256_000;
/// The Decisions wire takes no more.
const QUESTION_LIMIT: usize = 400;

pub fn body(wire: Wire, model: &str, inquiry: &Inquiry) -> Result<String, Fault> {
    let Inquiry { state, questions } = inquiry;
    let names: BTreeSet<&str> = questions.iter().map(|question| &*question.name).collect();
    if names.len() != questions.len() || !(1..=QUESTION_LIMIT).contains(&names.len()) {
        return Err(Fault::invalid(format!(
            "nothing was sent: an inquiry has 1 to {QUESTION_LIMIT} questions, each with its own name"
        )));
    }
    let too_large =
        || Fault::invalid(format!("nothing was sent: the request is larger than {SIZE_LIMIT} bytes"));
    if state.len() > SIZE_LIMIT {
        return Err(too_large());
    }
    let structured =
        serde_json::from_str(state).ok().filter(|state: &Value| state.is_object() || state.is_array());
    let mut state = structured.unwrap_or_else(|| state.as_str().into());
    mask_all(&mut state);

    let body = match wire {
        Wire::SystemOne => {
            let entry = |Question { name, instructions }: &Question| {
                (name.clone(), json!({"type": "noul", "instructions": mask_cautiously(instructions)}))
            };
            json!({"model": model, "state": state, "questions": Map::from_iter(questions.iter().map(entry))})
        }
        Wire::Decisions => {
            let entry = |Question { name, instructions }: &Question| json!({"name": name, "type": "predicate", "instructions": mask_cautiously(instructions)});
            let input = state.as_str().map_or_else(|| state.to_string(), String::from);
            json!({"model": model, "input": input, "questions": Vec::from_iter(questions.iter().map(entry))})
        }
    };
    Some(body.to_string()).filter(|body| body.len() <= SIZE_LIMIT).ok_or_else(too_large)
}

fn mask_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask_cautiously(text),
        Value::Array(values) => values.iter_mut().for_each(mask_all),
        Value::Object(fields) => {
            let entry = |(name, mut value): (String, Value)| {
                // `"password": "hunter2"` is a credential only while its two halves are read together.
                let label = format!("{name}: ");
                let starts_value = |secret: &std::ops::Range<usize>| secret.start <= label.len() + 1;
                let is_plain = value.is_string() || value.is_number();
                if is_plain && cautious::find(&format!("{label}{value}")).first().is_some_and(starts_value) {
                    value = MASK.into();
                }
                mask_all(&mut value);
                (mask_cautiously(&name), value)
            };
            *fields = std::mem::take(fields).into_iter().map(entry).collect();
        }
        _ => {}
    }
}
