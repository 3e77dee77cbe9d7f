pub mod bus_v1;
pub mod prune_kit;
