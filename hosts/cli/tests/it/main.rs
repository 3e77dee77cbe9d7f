//! The engine, the built-in stages and the command line, tested together as one binary.

mod bus_v1;
mod config;
mod damage;
mod edits;
mod errors;
mod evaluator;
mod files;
#[cfg(unix)]
mod formats;
mod gate;
mod help;
#[cfg(unix)]
mod install;
mod judged;
mod kit;
mod ledger;
mod memory;
mod profiles;
mod properties;
mod proxy;
mod prune;
mod recall;
mod recordings;
mod replay;
mod reports;
mod review;
mod sandbox;
mod schedule;
mod stage_commands;
mod support;
mod tools;
mod trim;
mod vectors;
