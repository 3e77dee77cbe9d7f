//! Stands between the engine and one stage, and notes what the stage answers and what that costs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use jev_engine::base::lock;
use jev_engine::contract::{Answer, Manifest, Preview, Proposal, Session, Timing, Turn};
use jev_engine::stage::runtime::{Call, Component, Failure, Instance, Runtime};

#[derive(Default)]
pub struct Seen {
    /// Without `when-it-pays` edits, which may well depend on when they are asked for.
    pub edits: BTreeSet<String>,
    pub failure: Option<Failure>,
    pub slowest_ms: f64,
    /// The largest part of its deadline that a call took.
    pub deadline_share: f64,
    pub memory_bytes: usize,
}

#[derive(Clone)]
pub struct Watched {
    pub component: Arc<dyn Component>,
    pub seen: Arc<Mutex<Seen>>,
}

impl Runtime for Watched {
    fn load(&self, _spec: &str) -> Result<Arc<dyn Component>, String> {
        Ok(Arc::new(self.clone()))
    }

    fn compile(&self, _wasm: &[u8]) -> Result<Arc<dyn Component>, String> {
        self.load("")
    }
}

impl Component for Watched {
    fn sha256(&self) -> &str {
        self.component.sha256()
    }

    fn instantiate(&self, call: Call) -> Result<Box<dyn Instance>, Failure> {
        let instance = timed(&self.seen, call, |call| self.component.instantiate(call))?;
        Ok(Box::new(WatchedInstance { instance, seen: self.seen.clone() }))
    }
}

fn timed<T>(
    seen: &Mutex<Seen>,
    call: Call,
    enter: impl FnOnce(Call) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let (deadline_ms, start) = (call.deadline_ms as f64, Instant::now());
    let result = enter(call);
    let (ms, mut seen) = (start.elapsed().as_secs_f64() * 1e3, lock(seen));
    seen.slowest_ms = seen.slowest_ms.max(ms);
    seen.deadline_share = seen.deadline_share.max(ms / deadline_ms);
    result.inspect_err(|failure| seen.failure = Some(failure.clone()))
}

struct WatchedInstance {
    instance: Box<dyn Instance>,
    seen: Arc<Mutex<Seen>>,
}

impl Instance for WatchedInstance {
    fn describe(&mut self, call: Call) -> Result<Manifest, Failure> {
        self.instance.describe(call)
    }

    fn open(&mut self, call: Call, session: Session) -> Result<(), Failure> {
        timed(&self.seen, call, |call| self.instance.open(call, session))
    }

    fn advance(&mut self, call: Call, turn: Turn) -> Result<Proposal, Failure> {
        let result = timed(&self.seen, call, |call| self.instance.advance(call, turn));
        let mut seen = lock(&self.seen);
        seen.memory_bytes = seen.memory_bytes.max(self.instance.memory_bytes().unwrap_or(0));
        let edits = result.iter().flat_map(|proposal| &proposal.edits);
        let changes = edits.filter(|edit| edit.timing != Timing::WhenItPays).flat_map(|edit| &edit.changes);
        seen.edits.extend(changes.map(|change| format!("{change:?}")));
        result
    }

    fn plan(&mut self, call: Call, goal: &str, arrivals_only: bool) -> Result<Option<Preview>, Failure> {
        self.instance.plan(call, goal, arrivals_only)
    }

    fn approve(&mut self, call: Call, plan: &str, answers: Vec<Answer>) -> Result<String, Failure> {
        self.instance.approve(call, plan, answers)
    }
}
