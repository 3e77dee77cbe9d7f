//! One running copy of a stage, and the limits on each call into it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jev_engine::contract::{Answer, Manifest, Preview, Proposal, Session, Turn};
use jev_engine::stage::runtime;
use jev_engine::stage::runtime::{Call, Failure, HANDLE_LIMIT, LOG_LIMIT, OUTPUT_LIMIT};
use jev_engine::stage::transcript::Transcript;
use wasmtime::{Store, Trap, UpdateDeadline};

use crate::bindings::exports::jev::bus::{review, stage};
use crate::bindings::jev::bus::{transcript, types};
use crate::convert::all;
use crate::limits::{Growth, Ticker};
use crate::runtime::{Component, Log};

#[derive(Default)]
pub struct State {
    transcript: Transcript,
    deadline: Option<Instant>,
    growth: Growth,
    handles: usize,
    logged: usize,
    log: Vec<u8>,
}

impl State {
    pub fn log(&mut self, bytes: impl Iterator<Item = u8>) {
        let before = self.log.len();
        self.log.extend(bytes.take(LOG_LIMIT - self.logged));
        self.logged += self.log.len() - before;
    }

    /// Handles live in the host's memory, which the memory limit does not see.
    pub fn count_handle(&mut self) -> wasmtime::Result<()> {
        self.handles += 1;
        wasmtime::ensure!(self.handles <= HANDLE_LIMIT, "too many handles");
        Ok(())
    }

    fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }
}

impl types::Host for State {}

impl transcript::Host for State {
    fn text(&mut self, item: u32) -> Option<Vec<u8>> {
        self.transcript.text(item).map(|text| text.as_bytes().to_vec())
    }

    fn native(&mut self, message: u32) -> Option<Vec<u8>> {
        self.transcript.native(message).map(String::into_bytes)
    }
}

struct Sandbox {
    store: Store<State>,
    ticker: Arc<Ticker>,
    log: Option<Log>,
}

impl Sandbox {
    fn run<T>(
        &mut self,
        call: Call,
        enter: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
    ) -> Result<T, Failure> {
        let state = self.store.data_mut();
        state.transcript = call.transcript;
        state.deadline = Instant::now().checked_add(Duration::from_millis(call.deadline_ms));
        (state.growth.was_refused, state.handles) = (false, 0);
        self.store.set_epoch_deadline(1);
        let result = self.ticker.during(|| enter(&mut self.store));

        let state = self.store.data_mut();
        // The engine changes the outline in place only while nothing else holds it.
        state.transcript = Transcript::default();
        let written = std::mem::take(&mut state.log);
        if let Some(log) = self.log.as_ref().filter(|_| !written.is_empty()) {
            log(&written);
        }
        result.map_err(|error| match error.downcast_ref() {
            Some(Trap::Interrupt) => Failure::Deadline,
            _ if state.growth.was_refused => Failure::Memory,
            // wasmtime does not export this error's type.
            _ if error.root_cause().to_string().contains("fuel") => Failure::Output,
            _ => Failure::Trap,
        })
    }
}

pub struct Instance {
    sandbox: Sandbox,
    stage: stage::Guest,
    review: Option<review::Guest>,
}

impl Instance {
    pub(crate) fn new(component: &Component, call: Call) -> Result<Instance, Failure> {
        let mut store = Store::new(component.linked.engine(), State::default());
        store.limiter(|state| &mut state.growth);
        store.set_hostcall_fuel(OUTPUT_LIMIT);
        store.epoch_deadline_callback(|store| {
            if store.data().is_late() { Err(Trap::Interrupt.into()) } else { Ok(UpdateDeadline::Continue(1)) }
        });
        let mut sandbox = Sandbox { store, ticker: component.ticker.clone(), log: component.log.clone() };
        let (stage, review) = sandbox.run(call, |store| {
            let instance = component.linked.instantiate(&mut *store)?;
            let review =
                component.review.as_ref().map(|review| review.load(&mut *store, &instance)).transpose()?;
            Ok((component.stage.load(store, &instance)?, review))
        })?;
        Ok(Instance { sandbox, stage, review })
    }
}

impl runtime::Instance for Instance {
    fn memory_bytes(&self) -> Option<usize> {
        Some(self.sandbox.store.data().growth.bytes)
    }

    fn describe(&mut self, call: Call) -> Result<Manifest, Failure> {
        self.sandbox.run(call, |store| self.stage.call_describe(store)).map(Into::into)
    }

    fn open(&mut self, call: Call, session: Session) -> Result<(), Failure> {
        self.sandbox
            .run(call, |store| self.stage.call_open(store, &session.into()))?
            .map_err(Failure::Declined)
    }

    fn advance(&mut self, call: Call, turn: Turn) -> Result<Proposal, Failure> {
        self.sandbox
            .run(call, |store| self.stage.call_advance(store, &turn.into()))?
            .map(Into::into)
            .map_err(Failure::Declined)
    }

    fn plan(&mut self, call: Call, goal: &str, arrivals_only: bool) -> Result<Option<Preview>, Failure> {
        let Some(review) = &self.review else { return Ok(None) };
        let preview = self.sandbox.run(call, |store| review.call_plan(store, goal, arrivals_only))?;
        preview.map(|preview| Some(preview.into())).map_err(Failure::Declined)
    }

    fn approve(&mut self, call: Call, plan: &str, answers: Vec<Answer>) -> Result<String, Failure> {
        let review = self.review.as_ref().ok_or(Failure::Trap)?;
        self.sandbox
            .run(call, |store| review.call_approve(store, plan, &all(answers)))?
            .map_err(Failure::Declined)
    }
}
