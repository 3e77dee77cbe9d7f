pub mod inspect;
pub mod prune;
pub mod recall;
pub mod replay;
pub mod run;
mod stream;
