//! Reading recorded sessions, and what is reported of them.

mod files;
mod recordings;
mod replay;
mod reports;
