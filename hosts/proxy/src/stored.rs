//! What the provider holds under a response's id, as far as it went through this process.
//!
//! With it, a request that only brings new items can be edited in the light of the earlier ones.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use jev_engine::base::lock;

const RESPONSE_LIMIT: usize = 256;
const BYTES_LIMIT: usize = 64 << 20;

/// Items as JSON, unedited.
pub type History = Vec<Arc<str>>;

struct Response {
    caller: String,
    id: String,
    history: History,
    bytes: usize,
}

/// A request whose response a later one may name.
pub struct Asked {
    pub caller: String,
    pub previous: Option<String>,
    pub history: History,
}

#[derive(Default)]
pub struct Stored(Mutex<VecDeque<Response>>);

impl Stored {
    pub fn history(&self, caller: &str, id: &str) -> Option<History> {
        let responses = lock(&self.0);
        let found = responses.iter().find(|response| response.id == id && response.caller == caller);
        found.map(|response| response.history.clone())
    }

    /// The response takes the place of the one that it continues.
    pub fn keep(&self, asked: Asked, id: String, output: History) {
        let Asked { caller, previous, mut history } = asked;
        history.extend(output);
        let bytes = history.iter().map(|item| item.len()).sum();
        let mut responses = lock(&self.0);
        responses.retain(|old| old.caller != caller || old.id != id && Some(&old.id) != previous.as_ref());
        responses.push_back(Response { caller, id, history, bytes });
        while responses.len() > RESPONSE_LIMIT
            || responses.iter().map(|response| response.bytes).sum::<usize>() > BYTES_LIMIT
        {
            responses.pop_front();
        }
    }
}
