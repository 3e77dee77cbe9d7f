pub mod chain;
pub mod installed;
pub mod runtime;
pub mod transcript;
