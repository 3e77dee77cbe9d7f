pub mod cache;
pub mod keep_warm;
pub mod models;
pub mod usage;
