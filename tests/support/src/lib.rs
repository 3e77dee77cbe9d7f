//! What the tests share: a scratch home, the real binary, a carrier, and conversations to send.

mod carrier;
pub mod evaluator;
pub mod expand;
pub mod generate;
mod scratch;
pub mod sent;
mod talk;

use std::path::{Path, PathBuf};

pub use carrier::{Carrier, HOUR, slow_fields};
pub use jev_engine::outline::format::Format;
pub use scratch::{Ran, Scratch};
pub use talk::{Call, Style, Talk, Turn, chatter, listing, numbered, rereading};

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The built command.
pub fn binary() -> PathBuf {
    std::env::var_os("CARGO_BIN_EXE_jev-wasm").expect("run the tests through cargo").into()
}

pub fn fixture(name: &str) -> String {
    repository("tests/fixtures").join(name).display().to_string()
}

/// Options for a chain of the misbehaving stage alone.
pub fn rogue(settings: serde_json::Value) -> serde_json::Value {
    serde_json::json!({"stages": [fixture("rogue.wasm")], "settings": {"rogue": settings}})
}

/// The ref that a result's notes give.
#[track_caller]
pub fn recall_key(output: &str) -> String {
    let (_, rest) = output.split_once("jev_recall ref ").expect("no note gives a ref");
    rest.split(' ').next().unwrap().into()
}

/// The recorded sessions of each folder in `JEV_CORPUS`, which is a list like `PATH`.
/// A test that uses them is marked `#[ignore = "needs JEV_CORPUS"]`.
pub fn corpora() -> Vec<Vec<PathBuf>> {
    let sessions = |folder: PathBuf| {
        let files = walkdir::WalkDir::new(&folder).sort_by_file_name().into_iter();
        let sessions: Vec<_> = files
            .map(|entry| entry.unwrap().into_path())
            .filter(|path| {
                path.extension().is_some_and(|extension| extension == "json" || extension == "jsonl")
            })
            .collect();
        assert!(!sessions.is_empty(), "{} holds no sessions", folder.display());
        sessions
    };
    std::env::split_paths(&std::env::var_os("JEV_CORPUS").expect("set JEV_CORPUS")).map(sessions).collect()
}

pub fn corpus() -> Vec<PathBuf> {
    corpora().concat()
}
