//! The built-in stages, and the commands for writing one.

#[path = "../../hosts/node/engine/src/abi/mod.rs"]
mod abi;
mod dedup;
mod judged;
mod layouts;
mod profiles;
mod stage_commands;
mod tidy;
mod trim;
