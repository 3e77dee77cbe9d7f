//! Reading recorded sessions, and what is reported of them.

mod dollars;
mod files;
mod holdout;
mod logs;
mod recordings;
mod replay;
mod reports;
mod rows;
mod stats;
