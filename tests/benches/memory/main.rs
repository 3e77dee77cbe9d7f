//! Memory's speed, and with `JEV_CORPUS` how often an excerpt holds what the agent went on to use.
//! docs/memory.md gives the methods.

mod excerpts;
mod speed;

use std::path::Path;

use anyhow::Result;
use jev_memory::{Access, Capture, Lifetime, Memory, Workspace};

/// An empty memory, whose home and workspace are both `folder`.
fn open(folder: &Path) -> Result<Memory> {
    Ok(Memory::open(folder, &Workspace::of(folder)?, Access::Create)?)
}

fn add(memory: &Memory, origin: String, content: String) -> jev_memory::Result<()> {
    let [session, harness] = ["bench"; 2].map(String::from);
    memory
        .capture(&Capture { content, origin, session, harness, lifetime: Lifetime::Permanent, created: 0 })
        .map(drop)
}

fn main() -> Result<()> {
    if let Some(corpora) = std::env::var_os("JEV_CORPUS") {
        std::env::split_paths(&corpora).try_for_each(|corpus| excerpts::report(&corpus))?;
    }
    speed::report()
}
