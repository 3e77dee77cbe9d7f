//! The predecessors' formats.

mod bus_v1;
mod prune_kit;
mod vectors;
