//! Where a request comes from, as far as its carrier can tell.

use crate::base::words::tame;

/// What is not known is empty.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    /// Where that is not the carrier itself.
    pub harness: String,
    /// The harness's own id, which its subagents share and a compaction keeps.
    pub session: String,
    /// The name of the folder that the agent works in.
    pub project: String,
    /// A subscription pays for it, and not an API key.
    pub is_subscription: bool,
}

/// A folder's last name, on any system.
pub fn project_in(folder: &str) -> String {
    tame(folder.trim().rsplit(['/', '\\']).find(|name| !name.is_empty()).unwrap_or_default())
}
