//! Lets a reply or a ping tell whether its request is still the latest of its conversation.

use jev_engine::base::lock;
use jev_engine::turn::conversation::Conversation;
use tokio::sync::watch;

use crate::pool::Shared;

/// What the proxy keeps beside a conversation.
#[derive(Default)]
pub struct Turns {
    later: watch::Sender<()>,
    /// It has sent a request that asked for no output.
    pub is_warmed_by_client: bool,
}

impl Turns {
    pub fn supersede(&self) {
        self.later.send_replace(());
    }
}

/// One request's place in its conversation.
#[derive(Clone)]
pub struct Turn {
    held: Shared,
    later: watch::Receiver<()>,
}

impl Turn {
    pub fn begin(held: &Shared, turns: &Turns) -> Turn {
        turns.supersede();
        Turn { held: held.clone(), later: turns.later.subscribe() }
    }

    /// None once a later request has come.
    pub fn if_latest<T>(&self, act: impl FnOnce(&mut Conversation) -> T) -> Option<T> {
        let is_latest = || self.later.has_changed().is_ok_and(|has_changed| !has_changed);
        let mut held = is_latest().then(|| lock(&self.held))?;
        is_latest().then(|| act(&mut held.conversation))
    }

    pub async fn superseded(&self) {
        let _ = self.later.clone().changed().await;
    }
}
