//! What the next request would be under other approvals. Nothing is stored.

use crate::Error;
use crate::bus::Bus;
use crate::outline::Delta;
use crate::store::scratch::{ReadOnly, ScratchStore};
use crate::turn::approvals::Approvals;
use crate::turn::conversation::{Conversation, Means};
use crate::turn::request::Request;

impl<Mirror: Default> Bus<Mirror> {
    /// Unlike [`Bus::imagine`], it starts from what the ledger says was sent.
    pub(crate) fn rehearse(
        &self,
        conversation: &Conversation,
        approvals: &Approvals,
    ) -> Result<Conversation, Error> {
        let (setup, home) = (self.setup(), ScratchStore::default());
        if !setup.config.enabled {
            return Err(Error::Review(
                "it is switched off; `/prune on` or `enabled = true` in config.toml turns it on".into(),
            ));
        }
        let request = Request { peek: false, ..conversation.request.clone() };
        approvals.clone().save(&home, &request.session)?;
        let means = Means {
            setup: &setup,
            home: &home,
            records: &ReadOnly(self.records.clone()),
            saves_copies: false,
            judge: None,
        };
        let mut rehearsed = conversation.without_past();
        let unchanged = Delta { len: rehearsed.outline().message_count(), changed: Vec::new() };
        rehearsed.advance(means, &request, &unchanged)?;
        Ok(rehearsed)
    }
}
