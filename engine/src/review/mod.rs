pub mod assessment;
pub mod chooser;
pub mod command;
pub mod compaction;
pub mod gate;
pub mod plan;
pub mod preview;
mod rehearsal;
