//! The user's consent and key, which are read only when a call is about to be made.

use super::{Evaluator, Fault, Post, Provider, Reply, dotenv, reply};
use crate::Error;
use crate::base::json::quote;
use crate::contract::{Answer, Inquiry};
use crate::store::Store;

const ALLOW_REMOTE: &str = "JEV_PRUNE_ALLOW_REMOTE";
const ALLOW_THIRD_PARTY: &str = "JEV_PRUNE_ALLOW_THIRD_PARTY";
const FILE_VARIABLE: &str = "JEV_PRUNE_ENV_FILE";
const HOME_FILE: &str = ".env";

/// The host's process.
pub trait Environment {
    fn variable(&self, name: &str) -> Option<String>;
    /// At most the first `limit` bytes of a file. `~/` at the start of `path` is the user's directory.
    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, String>;
}

/// An evaluator that the user allows to be asked. It holds the key, so it is not `Debug`.
#[derive(Clone)]
pub struct Permit {
    evaluator: Evaluator,
    key: Option<String>,
}

impl Evaluator {
    pub fn permit(&self, environment: &dyn Environment, home: &dyn Store) -> Result<Permit, Error> {
        let (place, file) = match environment.variable(FILE_VARIABLE).filter(|path| !path.is_empty()) {
            Some(path) => (
                format!("the file that {FILE_VARIABLE} names"),
                environment.read(&path, dotenv::SIZE_LIMIT + 1),
            ),
            None => (format!("{HOME_FILE} in the jev-wasm home"), Ok(home.read(HOME_FILE, 0)?)),
        };
        let file =
            file.map_err(|cause| Error::Config(format!("cannot read {place} ({cause}); check the path")))?;
        let setting = |name: &str| {
            let stored =
                dotenv::value(&file, name).map_err(|problem| Error::Config(format!("{place}: {problem}")))?;
            Ok::<_, Error>(environment.variable(name).or(stored).unwrap_or_default())
        };
        let lacking = |what: String| {
            Error::Consent(format!("nothing was sent: {what}, in the environment or in {place}"))
        };

        let (facts, host) = (self.provider.facts(), &self.address.authority);
        if setting(ALLOW_REMOTE)? != "1" {
            return Err(lacking(format!(
                "to let {host} see parts of this conversation, set {ALLOW_REMOTE}=1"
            )));
        }
        let is_own_address = facts.url == Some(self.url());
        let is_first_party = match self.provider {
            Provider::TypeSafe => is_own_address || self.address.is_loopback,
            Provider::Custom => self.address.is_loopback,
            _ => false,
        };
        if !is_first_party && setting(ALLOW_THIRD_PARTY)? != "1" {
            return Err(lacking(format!(
                "{} at {host} is a third party; to allow it too, set {ALLOW_THIRD_PARTY}=1",
                facts.name
            )));
        }
        // A provider's key goes to that provider's address and no other.
        let variable =
            if is_own_address { facts.key_variable } else { Provider::Custom.facts().key_variable };
        let key = Some(setting(variable)?).filter(|key| !key.is_empty());
        match &key {
            None if !self.address.is_loopback => Err(lacking(format!("{host} needs a key; set {variable}"))),
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => Err(lacking(format!(
                "{variable} holds a space, a line break or a character outside ASCII; correct it"
            ))),
            _ => Ok(Permit { evaluator: self.clone(), key }),
        }
    }
}

impl Permit {
    pub fn evaluator(&self) -> &Evaluator {
        &self.evaluator
    }

    pub fn post(&self, inquiry: &Inquiry) -> Result<Post, Fault> {
        let body = self.evaluator.body(inquiry)?;
        if self.key.as_ref().is_some_and(|key| body.contains(quote(key).trim_matches('"'))) {
            return Err(Fault::invalid(
                "nothing was sent: the text to be judged holds the evaluator's own key",
            ));
        }
        let mut headers =
            ["content-type", "accept"].map(|name| (name, "application/json".to_owned())).to_vec();
        headers.extend(self.key.iter().map(|key| ("authorization", format!("Bearer {key}"))));
        Ok(Post {
            url: self.evaluator.url().into(),
            headers,
            body,
            timeout_ms: self.evaluator.timeout_ms,
            reply_limit: reply::size_limit(inquiry),
            is_loopback: self.evaluator.address.is_loopback,
        })
    }

    /// One answer for each question, in order. Any flaw in the reply voids all of it.
    pub fn read(&self, inquiry: &Inquiry, reply: &Reply) -> Result<Vec<Answer>, Fault> {
        reply::answers(&self.evaluator, inquiry, reply)
    }
}
