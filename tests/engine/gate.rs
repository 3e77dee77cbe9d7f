//! The Prune, Compact or Pause state machine, against a host that records what it is told.

use jev_engine::Error;
use jev_engine::review::gate::Choice::{Compact, Pause, Prune};
use jev_engine::review::gate::Outcome::*;
use jev_engine::review::gate::{Budget, Gate, Host};

const ROOMY: Budget = Budget {
    window: 100,
    input_tokens: 70,
    generation_reserve: 20,
    uncertainty_margin: 10,
    scoped_tokens: 70,
    scoped_limit: 80,
    hysteresis: 9,
};

#[derive(Default)]
struct Recorder {
    revision: u32,
    /// The step that fails, or what else is wrong.
    flaw: &'static str,
    told: Vec<String>,
}

impl Recorder {
    fn with(flaw: &'static str) -> Recorder {
        Recorder { flaw, ..Recorder::default() }
    }

    fn step(&mut self, name: &str) -> Result<(), Error> {
        self.told.push(name.into());
        if name == self.flaw { Err(Error::Engine) } else { Ok(()) }
    }
}

impl Host for Recorder {
    type Plan = ();

    fn revision(&self) -> String {
        self.revision.to_string()
    }

    fn propose_prune(&mut self) -> Result<(), Error> {
        self.revision += u32::from(self.flaw == "moves meanwhile");
        self.step("propose")
    }

    fn commit_prune(&mut self, revision: &str, (): ()) -> Result<bool, Error> {
        let is_current = revision == self.revision();
        self.revision += 1;
        self.step("commit").map(|()| is_current)
    }

    fn budget(&mut self) -> Result<Option<Budget>, Error> {
        self.step("budget")?;
        Ok((self.flaw != "unknown")
            .then_some(Budget { hysteresis: 9 + u64::from(self.flaw == "tight"), ..ROOMY }))
    }

    fn native_compact(&mut self, trigger: &str) -> Result<(), Error> {
        self.step(trigger)
    }
}

fn open(host: &Recorder) -> Gate {
    let mut gate = Gate::default();
    gate.begin(host, "one", "overflow");
    gate
}

#[test]
fn each_choice_has_its_outcome_and_only_compact_compacts() {
    for (flaw, choice, outcome, told) in [
        ("", Pause, Paused, ""),
        ("", Compact, NativeCompactionReturned, "overflow"),
        ("overflow", Compact, FailedWithoutFallback, "overflow"),
        ("", Prune, Ready, "propose commit budget"),
        ("moves meanwhile", Prune, StaleEpisode, "propose commit"),
        ("propose", Prune, WaitingForCompactOrPause, "propose"),
        ("commit", Prune, WaitingForCompactOrPause, "propose commit"),
        ("budget", Prune, WaitingForCompactOrPause, "propose commit budget"),
        ("unknown", Prune, WaitingForCompactOrPause, "propose commit budget"),
        ("tight", Prune, WaitingForCompactOrPause, "propose commit budget"),
    ] {
        let mut host = Recorder::with(flaw);
        let mut gate = open(&host);
        assert_eq!((gate.choose(&mut host, "one", choice).unwrap(), &*host.told.join(" ")), (outcome, told));
        assert_eq!(gate.episode().is_some(), outcome == WaitingForCompactOrPause);
    }
}

#[test]
fn after_a_prune_that_fell_short_only_compact_and_pause_are_left() {
    let mut host = Recorder::with("tight");
    let mut gate = open(&host);
    gate.choose(&mut host, "one", Prune).unwrap();
    assert!(gate.choose(&mut host, "one", Prune).is_err());
    assert_eq!(gate.choose(&mut host, "one", Compact).unwrap(), NativeCompactionReturned);
}

#[test]
fn a_stale_choice_does_nothing() {
    let mut host = Recorder::default();
    let mut gate = open(&host);
    assert_eq!(gate.begin(&host, "two", "threshold").id, "one");
    assert_eq!(
        (gate.choose(&mut host, "two", Compact).unwrap(), gate.episode().is_some()),
        (StaleEpisode, true)
    );
    host.revision += 1;
    for _ in ["it moved", "it is closed"] {
        assert_eq!((gate.choose(&mut host, "one", Compact).unwrap(), gate.episode()), (StaleEpisode, None));
    }
    assert!(host.told.is_empty());
}

#[test]
fn a_budget_fits_up_to_the_window_and_below_the_limit() {
    let variants = [
        ROOMY,
        Budget { input_tokens: 71, ..ROOMY },
        Budget { scoped_limit: 79, ..ROOMY },
        Budget { input_tokens: u64::MAX, ..ROOMY },
    ];
    assert_eq!(variants.map(|budget| budget.fits()), [true, false, false, false]);
}
