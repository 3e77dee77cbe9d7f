//! Finds the files that may hold sessions.

use std::fs::File;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use walkdir::{DirEntry, WalkDir};

use crate::input::unpacked;

const ENDINGS: [&str; 4] = [".json", ".jsonl", ".jsonl.zst", ".db"];
/// Beside their sessions, harnesses keep tools' output in these, which can be any JSON, or none.
const OTHER_FOLDERS: [&str; 2] = ["tool-results", "tool-outputs"];
/// The variable that moves a harness's folder, that folder in the user's home, and its sessions in that.
const PLACES: [(&str, &str, &str); 7] = [
    ("CLAUDE_CONFIG_DIR", ".claude", "projects"),
    ("CODEX_HOME", ".codex", "sessions"),
    ("CODEX_HOME", ".codex", "archived_sessions"),
    ("GEMINI_CLI_HOME", "", ".gemini/tmp"),
    ("HERMES_HOME", ".hermes", "state.db"),
    ("PI_CODING_AGENT_DIR", ".pi/agent", "sessions"),
    ("XDG_DATA_HOME", ".local/share", "opencode"),
];

pub struct Source {
    pub path: PathBuf,
    pub was_named: bool,
    pub bytes: u64,
}

/// These files, and what is in these folders and has been written to `since`, in Unix milliseconds.
pub fn under(paths: &[PathBuf], since: u64) -> Vec<Source> {
    let named = |path: &PathBuf| Source {
        path: path.clone(),
        was_named: true,
        bytes: path.metadata().map_or(0, |file| file.len()),
    };
    paths
        .iter()
        .flat_map(|path| if path.is_dir() { found(path, usize::MAX, since) } else { vec![named(path)] })
        .collect()
}

pub fn in_folders_of_harnesses(since: u64) -> Vec<Source> {
    let search = |&(variable, usual, sessions): &(&str, &str, &str)| {
        let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let folder = moved.or_else(|| Some(std::env::home_dir()?.join(usual)))?.join(sessions);
        // OpenCode's database lies among its credentials, caches and copies of projects.
        let is_opencode = sessions == "opencode";
        let mut sources = found(&folder, if is_opencode { 1 } else { usize::MAX }, since);
        sources.retain(|source| !is_opencode || is_database(&source.path));
        Some(sources)
    };
    PLACES.iter().filter_map(search).flatten().collect()
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "db")
}

/// A folder's own files come before those below it, so that a session comes before its subagents.
fn found(folder: &Path, depth: usize, since: u64) -> Vec<Source> {
    let order = |entry: &DirEntry| (entry.file_type().is_dir(), entry.file_name().to_owned());
    let walk = WalkDir::new(folder).max_depth(depth).sort_by_key(order).into_iter();
    let source = |entry: DirEntry| {
        let (name, file) =
            (entry.file_name().to_string_lossy().to_lowercase(), entry.path().metadata().ok()?);
        let written = file.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
        // A database's latest writes are in another file.
        let is_recent = written >= since || is_database(entry.path());
        let fits = file.is_file() && is_recent && ENDINGS.iter().any(|ending| name.ends_with(ending));
        fits.then(|| Source { path: entry.into_path(), was_named: false, bytes: file.len() })
    };
    let is_wanted =
        |entry: &DirEntry| entry.depth() == 0 || !OTHER_FOLDERS.iter().any(|name| entry.file_name() == *name);
    walk.filter_entry(is_wanted).flatten().filter_map(source).collect()
}

/// None for a pipe, which can be read only once.
pub fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

/// Codex says so in a rollout's first row.
pub fn is_fork(path: &Path) -> bool {
    let first = || unpacked(open(path)?).ok()?.take(1 << 20).split(b'\n').next()?.ok();
    let parent = |row: Vec<u8>| {
        let row = String::from_utf8(row).ok()?;
        Some(
            jev_engine::base::json::Json::trusted(&row)
                .fields()
                .object("payload")
                .get("forked_from_id")
                .is_truthy(),
        )
    };
    first().and_then(parent).unwrap_or(false)
}
