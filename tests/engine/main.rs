//! The engine, with the real stages in the native host.

mod code_mode;
mod config;
mod damage;
mod edits;
mod evaluator;
#[cfg(unix)]
mod formats;
mod gate;
mod gemini;
mod keep_warm;
mod layers;
mod ledger;
mod properties;
mod recall;
mod review;
mod sandbox;
mod schedule;
mod shapes;
mod stability;
mod thinking;
mod tools;
