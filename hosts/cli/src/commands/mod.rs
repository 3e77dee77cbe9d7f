pub mod bus_stage;
pub mod inspect;
pub mod prune;
pub mod recall;
pub mod replay;
pub mod run;
pub mod stage;
mod stream;
