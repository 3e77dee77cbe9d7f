//! Recorded sessions: reading them, replaying them through the chain, and reporting what that shows.

pub mod input;
pub mod replay;
