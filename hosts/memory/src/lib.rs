//! What an agent saw, kept by workspace and found again within a budget.
//!
//! Only [`Memory::hydrate_verbatim`] returns unmasked text, and only [`judged`] calls an evaluator.

pub mod api;
pub mod compat;
mod error;
pub mod hook;
pub mod judged;
mod place;
mod redactor;
mod search;
mod store;

pub use error::{Error, Result};
pub use place::{Place, now};
pub use search::pack::{Evidence, Pack};
pub use search::rank::{Candidate, QUERY_LIMIT, Ranking};
pub use store::database::{Access, Memory};
pub use store::features::QUESTION_VERSION;
pub use store::forget::Selection;
pub use store::sessions::{Session, Status};
pub use store::sources::{CONTENT_LIMIT, Capture, Captured, Lifetime, Page, RELATIONS, Source};
pub use store::workspace::Workspace;

/// In bytes, for a hook's event and an HTTP body.
const REQUEST_LIMIT: usize = 8 << 20;
