pub mod inspect;
pub mod prune;
pub mod run;
mod stream;
