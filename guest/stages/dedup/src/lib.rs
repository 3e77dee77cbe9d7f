//! Replaces repeated text by a pointer to the copy that is still sent.

mod pointers;
mod receipts;

use jev_stage::{Answer, Conversation, Manifest, Preview, Proposal, Readable, Result, Stage, export_stage};
use serde::Deserialize;

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Policy {
    /// Receipts, and pointers on arrival.
    #[default]
    Pointers,
    /// Receipts alone, as in jev-prune-kit.
    Receipts,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dedup {
    policy: Policy,
    #[serde(skip)]
    pointers: pointers::Pointers,
    #[serde(skip)]
    receipts: receipts::Receipts,
}

impl Stage for Dedup {
    fn manifest() -> Manifest {
        Manifest {
            priority: 100,
            // Receipts hash whole messages, and their rule looks at the user's last words.
            reads: Readable::USER | Readable::PROSE | Readable::CALLS | Readable::RESULTS | Readable::NATIVE,
            ..Manifest::for_results("dedup", env!("CARGO_PKG_VERSION"))
        }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        let pairs = self.receipts.project(conversation, proposal);
        if self.policy == Policy::Pointers {
            self.pointers.advance(conversation, &pairs, proposal);
        }
        Ok(())
    }

    fn plan(&mut self, conversation: &Conversation, _goal: &str, _arrivals_only: bool) -> Result<Preview> {
        self.receipts.plan(conversation)
    }

    fn approve(&mut self, plan: &str, answers: &[Answer]) -> Result<String> {
        receipts::approve(plan, answers)
    }
}

export_stage!(Dedup);
