use anyhow::Result;
use clap::Args;
use jev_memory::api::mcp::Server;

use super::memory::PlaceFlags;

/// Serve jev_recall and the memory tools to an agent, over MCP on stdin and stdout
#[derive(Args)]
#[command(
    after_help = "Examples:\n  claude mcp add jev-wasm -- jev-wasm mcp --recall-only\n  codex mcp add jev-wasm -- jev-wasm mcp\n  jev-wasm mcp --workspace ~/src/shop"
)]
pub struct Mcp {
    /// Serve jev_recall alone, so that requests do not carry the memory tools
    #[arg(long)]
    recall_only: bool,
    #[command(flatten)]
    place: PlaceFlags,
}

impl Mcp {
    pub fn run(self) -> Result<()> {
        Server { place: self.place.locate()?, has_memory: !self.recall_only }.run()
    }
}
