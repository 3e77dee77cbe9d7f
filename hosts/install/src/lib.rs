//! Puts jev-wasm into the user's harnesses, checks it there, and takes it out. docs/install.md has the rules.

mod compat;
pub mod doctor;
mod document;
mod edits;
pub mod harness;
pub mod installer;
pub mod packages;
pub mod plan;
mod plugin_command;
mod proxied;
pub mod record;
pub mod service;
mod transaction;
mod wanted;
pub mod wrap;

/// Of our MCP server and our plugins, in every harness.
const NAME: &str = "jev-wasm";
const REPAIR: &str = "`jev-wasm install --apply` repairs that";
