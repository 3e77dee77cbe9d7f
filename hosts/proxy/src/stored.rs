//! What the provider holds under a response's id, as far as it went through this process.
//!
//! With it, a request that only brings new items can be edited in the light of the earlier ones,
//! or sent whole when those are to change.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use jev_engine::base::json::Json;
use jev_engine::base::lock;
use xxhash_rust::xxh3::Xxh3;

use crate::body::Patches;

const RESPONSE_LIMIT: usize = 256;
const BYTES_LIMIT: usize = 64 << 20;

/// Items as JSON, unedited.
pub type Items = Vec<Arc<str>>;

#[derive(Clone, Default)]
pub struct Chain {
    pub items: Items,
    /// The [`fingerprint`] of the edits with which the provider holds them.
    pub edits: u64,
    /// It has reasoning that only the provider holds, and not for long.
    pub cannot_be_resent: bool,
}

/// Of the patches of the first `count` items.
pub fn fingerprint(patches: &Patches, count: usize) -> u64 {
    let mut hasher = Xxh3::new();
    let mut patches = patches.range(..count as u32).peekable();
    if patches.peek().is_none() {
        return 0;
    }
    patches.for_each(|patch| std::hash::Hash::hash(&patch, &mut hasher));
    hasher.digest()
}

struct Response {
    caller: String,
    id: String,
    chain: Chain,
    bytes: usize,
}

/// A request whose response a later one may name.
pub struct Asked {
    pub caller: String,
    pub previous: Option<String>,
    pub chain: Chain,
    /// False if the provider keeps it only for as long as the socket is open.
    pub is_stored: bool,
}

#[derive(Default)]
pub struct Stored(Mutex<VecDeque<Response>>);

impl Stored {
    pub fn chain(&self, caller: &str, id: &str) -> Option<Chain> {
        let responses = lock(&self.0);
        let found = responses.iter().find(|response| response.id == id && response.caller == caller);
        found.map(|response| response.chain.clone())
    }

    /// The response takes the place of the one that it continues.
    pub fn keep(&self, asked: Asked, id: String, output: Items) {
        let Asked { caller, previous, mut chain, is_stored } = asked;
        let is_bare_reasoning = |item: &Arc<str>| {
            let fields = Json::trusted(item).fields();
            fields.string("type") == "reasoning" && !fields.get("encrypted_content").is_truthy()
        };
        chain.cannot_be_resent |= !is_stored && output.iter().any(is_bare_reasoning);
        chain.items.extend(output);
        let bytes = chain.items.iter().map(|item| item.len()).sum();
        let mut responses = lock(&self.0);
        responses.retain(|old| old.caller != caller || old.id != id && Some(&old.id) != previous.as_ref());
        responses.push_back(Response { caller, id, chain, bytes });
        while responses.len() > RESPONSE_LIMIT
            || responses.iter().map(|response| response.bytes).sum::<usize>() > BYTES_LIMIT
        {
            responses.pop_front();
        }
    }
}
