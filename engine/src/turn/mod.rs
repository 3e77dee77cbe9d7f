pub(crate) mod approvals;
pub mod conversation;
mod decide;
pub mod judging;
pub mod outcome;
pub mod recall;
pub mod request;
pub(crate) mod runner;
mod schedule;
