//! Asks a decision model yes-or-no questions. Hosts carry the bytes of a [`Post`], and decide nothing.
//!
//! An [`Evaluator`] can only show what it would send. A [`Permit`], which takes the user's consent, is the
//! one way to a [`Post`].

mod address;
mod consent;
mod dotenv;
mod provider;
mod reply;
mod request;

use serde::{Deserialize, Serialize};

pub use consent::{Environment, Permit};
pub use provider::Provider;
pub use reply::{Fault, Reply};

use crate::Error;
use crate::contract::Inquiry;
use address::Address;
pub use address::is_loopback;

const TIMEOUT_MS: u64 = 10_000;
const TIMEOUTS_MS: std::ops::RangeInclusive<u64> = 1..=120_000;

/// The `[evaluator]` table of `config.toml`, or the flags that outrank it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choice {
    pub provider: Option<Provider>,
    pub url: Option<String>,
    pub model: Option<String>,
    pub timeout_ms: Option<u64>,
}

impl Choice {
    /// Fills the blanks from `stored`, whose address and model are for its own provider alone.
    pub fn or(self, stored: &Choice) -> Choice {
        let is_same = self.provider.is_none_or(|provider| provider == stored.provider.unwrap_or_default());
        let inherit = |value: &Option<String>| value.clone().filter(|_| is_same);
        Choice {
            provider: self.provider.or(stored.provider),
            url: self.url.or_else(|| inherit(&stored.url)),
            model: self.model.or_else(|| inherit(&stored.model)),
            timeout_ms: self.timeout_ms.or(stored.timeout_ms),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Evaluator {
    provider: Provider,
    address: Address,
    model: String,
    timeout_ms: u64,
}

/// One HTTP request, to be sent once and never redirected. It holds the key, so it is not `Debug`.
#[derive(Serialize)]
pub struct Post {
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// For the whole exchange.
    pub timeout_ms: u64,
    /// The host stops reading once it has more bytes than this.
    pub reply_limit: usize,
    /// No proxy may carry it.
    pub is_loopback: bool,
}

impl Evaluator {
    pub fn new(choice: &Choice) -> Result<Evaluator, Error> {
        let provider = choice.provider.unwrap_or_default();
        let url = choice.url.as_deref().or(provider.facts().url).ok_or_else(|| {
            Error::Config("the evaluator custom has no address; give --evaluator-url, or url under [evaluator] in config.toml".into())
        })?;
        let model = choice.model.as_deref().unwrap_or(provider.facts().model);
        if !is_model_name(model) {
            return Err(Error::Config(
                "an evaluator's model is named by 1 to 100 letters, digits and -._:/~@".into(),
            ));
        }
        let timeout_ms = choice.timeout_ms.unwrap_or(TIMEOUT_MS);
        if !TIMEOUTS_MS.contains(&timeout_ms) {
            return Err(Error::Config("an evaluator's timeout is from 1 to 120000 milliseconds".into()));
        }
        Ok(Evaluator { provider, address: Address::parse(url)?, model: model.into(), timeout_ms })
    }

    pub fn url(&self) -> &str {
        &self.address.url
    }

    pub fn model(&self) -> &str {
        &self.model
    }

    /// What would leave the machine, with credentials masked.
    pub fn body(&self, inquiry: &Inquiry) -> Result<String, Fault> {
        request::body(self.provider.facts().wire, &self.model, inquiry)
    }
}

fn is_model_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:/~@".contains(&byte))
}
