//! What a host gives the engine: a way to run components.

use std::sync::Arc;

use crate::contract::{Answer, Manifest, Preview, Proposal, Session, Turn};
use crate::stage::transcript::Transcript;

/// Both summed over one instance.
pub const MEMORY_LIMIT: usize = 512 << 20;
pub const TABLE_ELEMENT_LIMIT: usize = 1 << 20;
/// What one call may return.
pub const OUTPUT_LIMIT: usize = 32 << 20;
/// WASI handles that one call may take.
pub const HANDLE_LIMIT: usize = 1 << 16;
/// What is kept of one instance's stderr.
pub const LOG_LIMIT: usize = 64 << 10;

/// Why a call gave no answer. The wording is the same in every host.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("it ran past its deadline")]
    Deadline,
    #[error("it asked for more than 512 MiB of memory")]
    Memory,
    #[error("its answer was larger than 32 MiB")]
    Output,
    #[error("it trapped")]
    Trap,
    #[error("{0}")]
    Declined(String),
}

/// What one call into a stage may use.
#[derive(Clone, Default)]
pub struct Call {
    pub transcript: Transcript,
    pub deadline_ms: u64,
}

pub fn unreadable_stage(cause: &str) -> String {
    let names = jev_rules::BUILT_IN.join(", ");
    format!("no such stage ({cause}); give {names} or the path of a .wasm component")
}

pub trait Runtime: Send + Sync {
    /// `spec` is a built-in stage's name or the path of a component. An error says how to fix it.
    fn load(&self, spec: &str) -> Result<Arc<dyn Component>, String>;

    /// The same, for an installed stage's bytes.
    fn compile(&self, wasm: &[u8]) -> Result<Arc<dyn Component>, String>;
}

pub trait Component: Send + Sync {
    fn sha256(&self) -> &str;
    fn instantiate(&self, call: Call) -> Result<Box<dyn Instance>, Failure>;
}

/// One conversation's copy of a stage. After a failure it is not called again.
pub trait Instance: Send {
    fn describe(&mut self, call: Call) -> Result<Manifest, Failure>;
    fn open(&mut self, call: Call, session: Session) -> Result<(), Failure>;
    fn advance(&mut self, call: Call, turn: Turn) -> Result<Proposal, Failure>;
    /// None if the stage has no `review` interface.
    fn plan(&mut self, call: Call, goal: &str, arrivals_only: bool) -> Result<Option<Preview>, Failure>;
    fn approve(&mut self, call: Call, plan: &str, answers: Vec<Answer>) -> Result<String, Failure>;

    /// For `stage check`, where the host can tell.
    fn memory_bytes(&self) -> Option<usize> {
        None
    }
}
