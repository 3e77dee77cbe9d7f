//! What the next request would be under other approvals. Nothing is stored.

use super::Bus;
use crate::Error;
use crate::approvals::Approvals;
use crate::conversation::{Conversation, Means};
use crate::host::Store;
use crate::memory_store::MemoryStore;
use crate::outline::Delta;
use crate::snapshot::Request;

struct ReadOnly<'a>(&'a dyn Store);

impl Store for ReadOnly<'_> {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        self.0.read(name, offset)
    }

    fn append(&self, _name: &str, _bytes: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn replace(&self, _name: &str, _bytes: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn remove(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }
}

impl<Mirror: Default> Bus<Mirror> {
    /// Unlike [`Bus::imagine`], it starts from what the ledger says was sent.
    pub(crate) fn rehearse(
        &self,
        conversation: &Conversation,
        approvals: &Approvals,
    ) -> Result<Conversation, Error> {
        let (setup, home) = (self.setup(), MemoryStore::default());
        if !setup.config.enabled {
            return Err(Error::Review(
                "it is switched off; `/prune on` or `enabled = true` in config.toml turns it on".into(),
            ));
        }
        let request = Request { peek: false, ..conversation.request.clone() };
        approvals.clone().save(&home, &request.session)?;
        let means =
            Means { setup: &setup, home: &home, records: &ReadOnly(&*self.records), saves_copies: false };
        let mut rehearsed = conversation.without_past();
        let unchanged = Delta { len: rehearsed.outline().message_count(), changed: Vec::new() };
        rehearsed.advance(means, &request, &unchanged)?;
        Ok(rehearsed)
    }
}
