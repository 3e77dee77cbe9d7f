pub mod chain;
pub mod installed;
pub mod recall_need;
pub mod runtime;
pub mod transcript;
