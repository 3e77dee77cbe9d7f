//! The engine, the built-in stages and the command line, tested together as one binary.

mod edits;
mod properties;
mod recordings;
mod reports;
mod sandbox;
mod support;
mod vectors;
