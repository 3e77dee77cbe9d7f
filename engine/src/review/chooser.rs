//! The gate as a dialog, for a harness that is about to compact on its own. It asks no evaluator.

use jev_rules::BYTES_PER_TOKEN;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::base::words::{counted, size};
use crate::bus::Bus;
use crate::review::gate::{Budget, Choice, Gate, Host, Outcome};
use crate::turn::approvals::Approvals;
use crate::turn::conversation::Conversation;

/// Of the window. Tokens are estimated, and a prune that barely fits would only put the question off a turn.
const MARGIN_PERCENT: u64 = 1;
const HYSTERESIS_PERCENT: u64 = 2;
const EPISODE: &str = "compaction";
const OPTIONS: [(&str, Choice); 3] =
    [("Prune", Choice::Prune), ("Compact", Choice::Compact), ("Pause", Choice::Pause)];

/// How the harness stands.
#[derive(Deserialize)]
pub struct Pressure {
    /// Changes with the history, the model and pending input.
    pub revision: String,
    /// The provider refused the request as too long.
    pub is_overflow: bool,
    /// Of the next request, if it had the last one's edits.
    pub tokens: Option<u64>,
    pub window: u64,
    /// The harness compacts when less than this is free.
    pub reserve: u64,
}

#[derive(Serialize)]
#[serde(tag = "step", rename_all = "lowercase")]
pub enum Step {
    Ask {
        title: String,
        options: Vec<&'static str>,
    },
    /// Let the harness compact.
    Compact,
    /// Cancel the compaction, and go on.
    Resume {
        text: Option<String>,
    },
    /// Cancel the compaction, and stop the turn.
    Pause {
        text: String,
    },
}

/// One dialog, from its first question to its end.
#[derive(Default)]
pub struct Chooser(Gate);

struct Harness<'a, Mirror> {
    bus: &'a Bus<Mirror>,
    conversation: &'a Conversation,
    pressure: &'a Pressure,
    /// Whether the user was shown a plan.
    has_plan: bool,
    problem: Option<Error>,
}

impl Pressure {
    fn budget(&self, freed_bytes: u64) -> Option<Budget> {
        // After a refusal the estimate is known to be low.
        let tokens =
            if self.is_overflow { Some(self.tokens.unwrap_or(0).max(self.window)) } else { self.tokens };
        let input_tokens = tokens?.saturating_sub(freed_bytes / BYTES_PER_TOKEN);
        Some(Budget {
            window: self.window,
            input_tokens,
            generation_reserve: self.reserve,
            uncertainty_margin: self.window / 100 * MARGIN_PERCENT,
            scoped_tokens: input_tokens,
            scoped_limit: self.window.saturating_sub(self.reserve),
            hysteresis: self.window / 100 * HYSTERESIS_PERCENT,
        })
    }
}

impl<Mirror: Default> Host for Harness<'_, Mirror> {
    /// The plan is the stored preview, which the dialog's title describes.
    type Plan = ();

    fn revision(&self) -> String {
        self.pressure.revision.clone()
    }

    fn propose_prune(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn commit_prune(&mut self, revision: &str, (): ()) -> Result<bool, Error> {
        let is_current = revision == self.pressure.revision;
        if is_current && self.has_plan {
            self.bus.apply(self.conversation).inspect_err(|problem| self.problem = Some(problem.clone()))?;
        }
        Ok(is_current)
    }

    /// With all that the next request would leave out and the last did not.
    fn budget(&mut self) -> Result<Option<Budget>, Error> {
        let mut pressed = self.conversation.without_past();
        pressed.request.near_limit = true;
        let next =
            self.bus.rehearse(&pressed, &Approvals::load(self.bus.home(), &pressed.request.session)?)?;
        Ok(self
            .pressure
            .budget(self.conversation.stats().bytes_after.saturating_sub(next.stats().bytes_after)))
    }

    /// The harness does that itself, once it is told [`Step::Compact`].
    fn native_compact(&mut self, _trigger: &str) -> Result<(), Error> {
        Ok(())
    }
}

fn ask(title: String, first: Choice) -> Step {
    let options =
        OPTIONS.into_iter().skip_while(|&(_, choice)| choice != first).map(|(label, _)| label).collect();
    Step::Ask { title, options }
}

impl Chooser {
    pub fn begin<Mirror: Default>(
        &mut self,
        bus: &Bus<Mirror>,
        conversation: &Conversation,
        pressure: &Pressure,
    ) -> Result<Step, Error> {
        let config = &bus.setup().config;
        if !config.chooser || !config.enabled || conversation.bound {
            return Ok(Step::Compact);
        }
        let mut harness = Harness { bus, conversation, pressure, has_plan: false, problem: None };
        let budget = harness.budget()?;
        // The harness goes by the last reply's token count, and so asks again after a prune.
        if budget.is_some_and(|budget| budget.fits()) && !pressure.is_overflow {
            return Ok(Step::Resume { text: None });
        }
        let excess = budget.map_or(0, |budget| {
            (budget.scoped_tokens + budget.hysteresis + 1).saturating_sub(budget.scoped_limit)
        });
        let needed = excess * BYTES_PER_TOKEN;
        // View counts whole messages, which are larger than the text that they save.
        let mut options = bus.options().clone();
        options
            .settings
            .entry("view".into())
            .or_default()
            .insert("target".into(), (2 * needed).clamp(1, 2_000_000).into());
        let preview = bus.sibling(options).preview(conversation, &conversation.goal())?;
        let plans: Vec<String> = preview
            .ready()
            .map(|plan| {
                format!("{} of {}, {}", counted(plan.edits.len(), "edit"), plan.stage, size(plan.bytes()))
            })
            .collect();
        let effect = if plans.is_empty() {
            "finds nothing to approve".into()
        } else {
            format!("approves {}", plans.join("; "))
        };
        self.0 = Gate::default();
        self.0.begin(&harness, EPISODE, if pressure.is_overflow { "overflow" } else { "threshold" });
        Ok(ask(
            format!("The context is full: about {} must go. Prune {effect}.", size(needed as i64)),
            Choice::Prune,
        ))
    }

    /// `answer` is one of the options. A dismissed dialog pauses.
    pub fn choose<Mirror: Default>(
        &mut self,
        bus: &Bus<Mirror>,
        conversation: &Conversation,
        pressure: &Pressure,
        answer: Option<&str>,
    ) -> Result<Step, Error> {
        let choice = OPTIONS
            .into_iter()
            .find(|&(label, _)| Some(label) == answer)
            .map_or(Choice::Pause, |(_, choice)| choice);
        let has_plan = Approvals::load(bus.home(), &conversation.request.session)
            .is_ok_and(|stored| !stored.pending.is_empty());
        let mut harness = Harness { bus, conversation, pressure, has_plan, problem: None };
        Ok(match self.0.choose(&mut harness, EPISODE, choice)? {
            Outcome::NativeCompactionReturned => Step::Compact,
            Outcome::Ready => {
                let next = if pressure.is_overflow { " Send a message to go on." } else { "" };
                Step::Resume {
                    text: Some(format!("Pruned, and nothing was compacted. /prune reset undoes it.{next}")),
                }
            }
            Outcome::WaitingForCompactOrPause => {
                let why = harness.problem.map_or("Pruning did not free enough.".into(), |problem| {
                    format!("Pruning failed: {problem}.")
                });
                ask(why, Choice::Compact)
            }
            Outcome::Paused => Step::Pause {
                text: "Paused, and nothing was compacted. Use /prune or /compact, or send a message.".into(),
            },
            _ => Step::Pause {
                text: "The conversation changed while the question was open, so nothing was done.".into(),
            },
        })
    }
}
