//! Caps on what one instance may use: memory, tables and time.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use jev_engine::stage::runtime::{MEMORY_LIMIT, TABLE_ELEMENT_LIMIT};
use wasmtime::{Engine, ResourceLimiter};

const TICK: Duration = Duration::from_millis(5);
/// Each memory reserves gigabytes of address space, however small it is.
const MEMORY_COUNT_LIMIT: usize = 16;

/// Sums over all memories and all tables, where `StoreLimits` would cap each one alone.
#[derive(Default)]
pub struct Growth {
    pub bytes: usize,
    elements: usize,
    pub was_refused: bool,
}

fn grow(total: &mut usize, by: usize, limit: usize) -> bool {
    let grown = total.checked_add(by).filter(|&grown| grown <= limit);
    grown.map(|grown| *total = grown).is_some()
}

impl ResourceLimiter for Growth {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_allowed = maximum.is_none_or(|maximum| desired <= maximum)
            && grow(&mut self.bytes, desired - current, MEMORY_LIMIT);
        self.was_refused |= !is_allowed;
        Ok(is_allowed)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let is_allowed = maximum.is_none_or(|maximum| desired <= maximum)
            && grow(&mut self.elements, desired - current, TABLE_ELEMENT_LIMIT);
        self.was_refused |= !is_allowed;
        Ok(is_allowed)
    }

    fn memories(&self) -> usize {
        MEMORY_COUNT_LIMIT
    }
}

/// Makes running stages look at the clock. It sleeps while none runs, and ends with its last owner.
pub struct Ticker {
    calls: Option<Arc<()>>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: Engine) -> std::io::Result<Ticker> {
        let calls = Arc::new(());
        let watched: Weak<()> = Arc::downgrade(&calls);
        let tick = move || loop {
            match watched.strong_count() {
                0 => return,
                1 => thread::park(),
                _ => thread::sleep(TICK),
            }
            engine.increment_epoch();
        };
        let thread = thread::Builder::new().name("jev-deadlines".into()).spawn(tick)?.thread().clone();
        Ok(Ticker { calls: Some(calls), thread })
    }

    pub fn during<T>(&self, call: impl FnOnce() -> T) -> T {
        let _running = self.calls.clone();
        self.thread.unpark();
        call()
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.calls = None;
        self.thread.unpark();
    }
}
