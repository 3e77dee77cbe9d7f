//! Checks what came back. No message quotes it, because an error body can echo the request.

use serde_json::Value;

use super::Evaluator;
use super::provider::Wire;
use crate::Error;
use crate::base::canonical::canonical;
use crate::base::json::Json;
use crate::contract::{Answer, Inquiry, Question};

const LEAST_SIZE_LIMIT: usize = 32_000;
const BYTES_PER_ANSWER: usize = 400;

/// What became of a [`super::Post`].
pub enum Reply {
    Received {
        status: u16,
        body: Vec<u8>,
    },
    TimedOut,
    /// No connection, or it broke.
    Failed,
}

/// Why there are no answers.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub message: String,
    /// The service is down or busy, rather than wrong or wrongly asked.
    pub is_unreachable: bool,
}

impl Fault {
    pub(crate) fn invalid(message: impl Into<String>) -> Fault {
        Fault { message: message.into(), is_unreachable: false }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        Error::Review(fault.message)
    }
}

pub fn size_limit(inquiry: &Inquiry) -> usize {
    LEAST_SIZE_LIMIT.max(BYTES_PER_ANSWER * inquiry.questions.len())
}

pub fn answers(evaluator: &Evaluator, inquiry: &Inquiry, reply: &Reply) -> Result<Vec<Answer>, Fault> {
    let fault = |problem: &str, is_unreachable| Fault {
        message: format!("the evaluator at {} {problem}", evaluator.address.authority),
        is_unreachable,
    };
    match reply {
        Reply::Failed => {
            Err(fault("could not be reached; check its address, its certificate and the network", true))
        }
        Reply::TimedOut => Err(fault("timed out; try again later", true)),
        Reply::Received { status: 200, body } => {
            read(evaluator, inquiry, body).map_err(|problem| fault(&problem, false))
        }
        Reply::Received { status, .. } => Err(fault(
            &format!("answered {status}: {}", meaning(*status)),
            matches!(status, 408 | 429 | 500..),
        )),
    }
}

fn meaning(status: u16) -> &'static str {
    match status {
        300..400 => "a redirect, which is never followed; give the final address",
        400 => "it refused the request, which may exceed its model's context",
        401 => "the key is missing or wrong",
        403 => "the key may not use this model",
        404 => "it knows no such path or model",
        408 => "it gave up waiting for the request; try again later",
        413 => "the request is too large for it",
        415 | 422 => "the request does not fit its schema; check that the right evaluator is chosen",
        429 => "the rate limit is reached; try again later",
        529 => "it is overloaded; try again later",
        500.. => "it failed; try again later",
        _ => "a status that holds no answers",
    }
}

fn read(evaluator: &Evaluator, inquiry: &Inquiry, body: &[u8]) -> Result<Vec<Answer>, String> {
    if body.len() > size_limit(inquiry) {
        return Err(format!("sent a reply that is too large: over {} bytes", size_limit(inquiry)));
    }
    let reply = strict_json(body)
        .ok_or("sent a reply that is not strict JSON: it is malformed, repeats a key or holds NaN")?;
    if !reply["model"].as_str().is_some_and(|model| is_version_of(model, &evaluator.model)) {
        return Err(format!("answered with another model than {} (bad_model)", evaluator.model));
    }
    let (wire, questions) = (evaluator.provider.facts().wire, &inquiry.questions);
    let mismatch = |what| format!("sent {what} answers (bad_answer_keys)");
    let (count, kind, field) = match wire {
        Wire::SystemOne => (reply["answers"].as_object().map(|answers| answers.len()), "noul", "noul"),
        Wire::Decisions => (reply["answers"].as_array().map(Vec::len), "predicate", "probability"),
    };
    if count > Some(questions.len()) {
        return Err(mismatch("extra"));
    }
    let answer = |(at, Question { name, .. }): (usize, &Question)| {
        let is_for_it = |answer: &&Value| answer["name"].is_null() || answer["name"] == **name;
        let answer = match wire {
            Wire::SystemOne => reply["answers"].get(name),
            Wire::Decisions => reply["answers"].get(at).filter(is_for_it),
        };
        let answer = answer.ok_or_else(|| mismatch("a reply with missing"))?;
        if wire == Wire::Decisions && answer["type"] == "refusal" {
            return Ok(Answer { name: name.clone(), probability: None });
        }
        if answer["type"] != kind {
            return Err(format!("sent an answer whose type is not {kind} (bad_answer_type)"));
        }
        let probability = answer[field].as_f64().filter(|number| (0.0..=1.0).contains(number));
        let probability =
            probability.ok_or("sent a probability that is no number from 0 to 1 (bad_probability)")?;
        Ok(Answer { name: name.clone(), probability: Some(probability) })
    };
    questions.iter().enumerate().map(answer).collect()
}

fn strict_json(body: &[u8]) -> Option<Value> {
    let text = str::from_utf8(body).ok()?.trim_start_matches('\u{feff}');
    serde_json::from_str(&canonical(Json::parse(text).ok()?).ok()?).ok()
}

/// A full version is answered by itself alone. An alias is answered by the version that it stands for.
fn is_version_of(answered: &str, asked: &str) -> bool {
    let [answered, asked] = [answered, asked].map(|name| name.rsplit('/').next().unwrap_or(name));
    let family = asked.strip_suffix("latest").map_or(asked, |name| name.trim_end_matches(['-', ':']));
    let is_pinned = asked.matches('.').count() >= 2;
    answered
        .strip_prefix(family)
        .is_some_and(|rest| rest.is_empty() || !is_pinned && rest.starts_with(['-', '.', ':']))
}
