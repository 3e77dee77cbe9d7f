//! The built-in stages, and the commands for writing one.

mod dedup;
mod judged;
mod profiles;
mod stage_commands;
mod tidy;
mod trim;
