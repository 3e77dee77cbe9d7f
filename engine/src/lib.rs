//! The jev-wasm bus. Stages propose; this crate decides and remembers.
//!
//! It has no I/O, clock or wasm runtime: a host lends it a [`stage::runtime::Runtime`], a
//! [`store::Store`] and the time.

// Each folder imports only those above it, which `tests/engine/layers.rs` enforces.

/// JSON read in place, errors, hashes and wording.
pub mod base;

/// The types and limits of `wit/bus.wit`.
pub mod contract;

/// What providers charge, and what they require.
pub mod provider;

/// Native messages, read into one format-neutral list of items.
pub mod outline;

/// Files, as a host lends them.
pub mod store;

/// Edits: checked, in force, recorded, and written into messages.
pub mod edit;

/// Questions for an outside evaluator, and the consent that they need.
pub mod evaluator;

/// `config.toml`.
pub mod config;

/// Loading stages, and putting them in a chain.
pub mod stage;

/// One request of one conversation.
pub mod turn;

/// What a carrier holds: the chain, the conversations and the usage log.
pub mod bus;

/// What the user asks for: previews, approvals, `/prune` and compaction.
pub mod review;

/// The predecessors' formats.
pub mod compat;

pub use base::error::Error;
