//! Prune, Compact or Pause: what a host under context pressure does with the user's choice.
//!
//! A prune that fails or frees too little never starts a compaction. The user chooses again.

use crate::Error;

/// In tokens.
#[derive(Debug, Clone, Copy)]
pub struct Budget {
    pub window: u64,
    pub input_tokens: u64,
    pub generation_reserve: u64,
    pub uncertainty_margin: u64,
    /// What the host compares with `scoped_limit` to decide on a compaction.
    pub scoped_tokens: u64,
    pub scoped_limit: u64,
    pub hysteresis: u64,
}

impl Budget {
    pub fn fits(&self) -> bool {
        let needed =
            self.input_tokens.saturating_add(self.generation_reserve).saturating_add(self.uncertainty_margin);
        self.window > 0
            && needed <= self.window
            && self.scoped_tokens.saturating_add(self.hysteresis) < self.scoped_limit
    }
}

pub trait Host {
    type Plan;
    /// Changes with any append, pending input, model, policy or edit of the history.
    fn revision(&self) -> String;
    fn propose_prune(&mut self) -> Result<Self::Plan, Error>;
    /// False, with nothing changed, unless the host is still at `revision`.
    fn commit_prune(&mut self, revision: &str, plan: Self::Plan) -> Result<bool, Error>;
    /// None if it is unknown.
    fn budget(&mut self) -> Result<Option<Budget>, Error>;
    fn native_compact(&mut self, trigger: &str) -> Result<(), Error>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Prune,
    Compact,
    Pause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Ready,
    /// The only outcome that leaves the episode open.
    WaitingForCompactOrPause,
    NativeCompactionReturned,
    Paused,
    StaleEpisode,
    FailedWithoutFallback,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Episode {
    pub id: String,
    pub trigger: String,
    revision: String,
    has_pruned: bool,
}

#[derive(Debug, Default)]
pub struct Gate(Option<Episode>);

impl Gate {
    pub fn episode(&self) -> Option<&Episode> {
        self.0.as_ref()
    }

    /// The open episode if there is one, or else a new one.
    pub fn begin(&mut self, host: &impl Host, id: &str, trigger: &str) -> &Episode {
        self.0.get_or_insert_with(|| Episode {
            id: id.into(),
            trigger: trigger.into(),
            revision: host.revision(),
            has_pruned: false,
        })
    }

    pub fn choose(&mut self, host: &mut impl Host, id: &str, choice: Choice) -> Result<Outcome, Error> {
        let Some(episode) = self.0.as_mut().filter(|episode| episode.id == id) else {
            return Ok(Outcome::StaleEpisode);
        };
        let outcome = match choice {
            _ if host.revision() != episode.revision => Outcome::StaleEpisode,
            Choice::Pause => Outcome::Paused,
            Choice::Compact => host
                .native_compact(&episode.trigger)
                .map_or(Outcome::FailedWithoutFallback, |()| Outcome::NativeCompactionReturned),
            Choice::Prune if episode.has_pruned => {
                return Err(Error::Review("pruning has been tried; choose to compact or to pause".into()));
            }
            Choice::Prune => match prune(host, &episode.revision) {
                Ok(false) => Outcome::StaleEpisode,
                Ok(true) if host.budget().is_ok_and(|budget| budget.is_some_and(|budget| budget.fits())) => {
                    Outcome::Ready
                }
                _ => {
                    (episode.has_pruned, episode.revision) = (true, host.revision());
                    return Ok(Outcome::WaitingForCompactOrPause);
                }
            },
        };
        self.0 = None;
        Ok(outcome)
    }
}

fn prune(host: &mut impl Host, revision: &str) -> Result<bool, Error> {
    let plan = host.propose_prune()?;
    host.commit_prune(revision, plan)
}
