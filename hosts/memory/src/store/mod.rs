//! One SQLite database for each workspace. Nothing here has a clock or a network.

pub mod database;
pub mod features;
pub mod forget;
mod remask;
pub mod sessions;
pub mod sources;
mod traces;
pub mod workspace;
