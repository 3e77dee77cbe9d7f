//! Write a jev-wasm stage: implement [`Stage`] and call [`export_stage!`].
//!
//! ```
//! use jev_stage::{Conversation, Manifest, Proposal, Result, Stage, export_stage};
//!
//! #[derive(serde::Deserialize)]
//! pub struct Hello;
//!
//! impl Stage for Hello {
//!     fn manifest() -> Manifest { Manifest::for_results("hello", "0.1.0") }
//!     fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
//!         conversation.arrivals().for_each(|output| proposal.splice(output.span(0..0), "Hello! "));
//!         Ok(())
//!     }
//! }
//! export_stage!(Hello);
//!
//! # fn main() {
//! let sent = jev_stage::testing::Chat::<Hello>::new().shell("pwd", "/src").send();
//! assert_eq!(sent.last(), "Hello! /src");
//! # }
//! ```

mod conversation;
mod edits;
#[doc(hidden)]
pub mod glue;
pub mod lines;
mod origin;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;

pub use conversation::{Conversation, ToolOutput};
pub use glue::bindings::exports::jev::bus::review::{Answer, Inquiry, Preview, Question};
pub use glue::bindings::jev::bus::types::{
    Body, Change, Claim, Edit, Index, Item, Manifest, Need, Note, Proposal, Readable, Session, Span, Status,
    Timing, ToolCall, ToolKind,
};
pub use glue::log;
pub use jev_rules::{BYTES_PER_TOKEN, RECENT};
pub use origin::{Gutter, GutterStyle, Origin};

#[cfg(target_arch = "wasm32")]
use glue::bindings::jev::bus::transcript;
#[cfg(not(target_arch = "wasm32"))]
use testing::transcript;

/// An error is shown to the user as a note. The request goes on without this stage's new edits.
pub type Result<T = ()> = std::result::Result<T, String>;

/// One value of it lives as long as one conversation. The user's settings are its fields: those that
/// are state and not settings take `#[serde(skip)]`.
pub trait Stage: serde::de::DeserializeOwned + 'static {
    fn manifest() -> Manifest;

    /// Called before each request to the model.
    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result;

    /// For edits that need approval: what the stage would do.
    fn plan(&mut self, _conversation: &Conversation, _goal: &str, _arrivals_only: bool) -> Result<Preview> {
        Ok(Preview { plan: "null".into(), edits: Vec::new(), notes: Vec::new(), inquiries: Vec::new() })
    }

    /// Turns an approved plan into what [`Conversation::approvals`] will hold from then on.
    fn approve(&mut self, plan: &str, _answers: &[Answer]) -> Result<String> {
        Ok(plan.into())
    }
}
