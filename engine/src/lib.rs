//! The jev-wasm bus. Stages propose; this crate decides and remembers.
//!
//! It has no I/O, clock or wasm runtime: a host supplies those through [`host`].

mod applied;
mod approvals;
pub mod assessment;
pub mod bus;
pub mod canonical;
mod chain;
pub mod chooser;
mod claims;
pub mod command;
pub mod compaction;
pub mod config;
pub mod contract;
pub mod conversation;
mod cut;
mod decide;
mod error;
pub mod evaluator;
pub mod format;
pub mod gate;
pub mod host;
pub mod json;
pub mod judging;
pub mod kit;
pub mod last_run;
mod ledger;
pub mod mask;
pub mod memory_settings;
pub mod memory_store;
mod message;
pub mod models;
pub mod offer;
pub mod outcome;
pub mod outline;
pub mod patch;
pub mod quota;
pub mod recall;
pub mod receipt;
mod redact;
mod redaction;
pub mod registry;
pub mod review;
mod schedule;
pub mod setup;
mod shell;
pub mod snapshot;
mod text;
pub mod tools;
pub mod transcript;
pub mod v1;
mod waitlist;
mod wrapped;

pub use error::Error;
