//! What an agent saw, kept verbatim by workspace and found again within a budget.
//!
//! This crate has no clock and no network. Only [`Memory::hydrate_verbatim`] returns unmasked text.

mod database;
mod error;
pub mod event;
mod excerpt;
pub mod fabric;
mod features;
mod forget;
mod pack;
mod passages;
mod rank;
mod search;
mod sessions;
mod sources;
mod terms;
mod workspace;

pub use database::{Access, Memory};
pub use error::{Error, Result};
pub use features::QUESTION_VERSION;
pub use forget::Selection;
pub use jev_engine::base::secrets::mask;
pub use pack::{Evidence, Pack};
pub use rank::{Candidate, QUERY_LIMIT, Ranking};
pub use sessions::{Session, Status};
pub use sources::{CONTENT_LIMIT, Capture, Captured, Lifetime, Page, RELATIONS, Source};
pub use workspace::Workspace;
