//! Puts jev-wasm into the user's harnesses, and takes it out again. docs/install.md has the rules.

mod document;
pub mod edits;
pub mod harness;
pub mod packages;
pub mod plan;
mod plugin_command;
pub mod receipt;
mod skill;
pub mod slots;
mod transaction;
pub mod wishes;

/// Of our MCP server and our plugins, in every harness.
const NAME: &str = "jev-wasm";
