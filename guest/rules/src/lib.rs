//! What the engine, the stages and the build have to agree on, beyond the types of the contract.

/// An array with `$each!("name")` for each stage in `guest/dist`.
#[macro_export]
macro_rules! each_built_in {
    ($each:ident) => {
        [$each!("tidy"), $each!("dedup"), $each!("trim"), $each!("judge"), $each!("view")]
    };
}

macro_rules! name {
    ($name:literal) => {
        $name
    };
}

/// In running order.
pub const BUILT_IN: &[&str] = &each_built_in!(name);
/// The built-in stage that only the proxy runs.
pub const JUDGE: &str = "judge";

pub const RECALL_TOOL: &str = "jev_recall";

/// A rough figure, for where the model's own is not known.
pub const BYTES_PER_TOKEN: u64 = 4;

/// How every note of the engine and the built-in stages begins.
pub const NOTE_START: &str = "[jev: ";
/// How jev-prune-kit's marker begins.
pub const KIT_MARKER_START: &str = "[Jev prune: ";

pub fn is_note(line: &str) -> bool {
    line.starts_with(NOTE_START) || line.starts_with(KIT_MARKER_START)
}

/// Where the first line that is a note starts.
pub fn first_note(text: &str) -> Option<usize> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), b"ev").filter_map(|at| at.checked_sub(2));
    let mut line_starts = starts.filter(|&start| start == 0 || text.as_bytes()[start - 1] == b'\n');
    line_starts.find(|&start| is_note(&text[start..]))
}

pub fn holds_note(text: &str) -> bool {
    first_note(text).is_some()
}

/// The newest messages and results, which the model is still working with. Batches leave them alone.
pub const RECENT: usize = 16;

/// The first of `items` items that belongs to the [`RECENT`] ones.
pub fn recent_from(items: u32, is_result: impl Fn(u32) -> bool, message_of: impl Fn(u32) -> u32) -> u32 {
    let starts_unit = |&item: &u32| {
        item == 0 || is_result(item) || is_result(item - 1) || message_of(item - 1) != message_of(item)
    };
    (0..items).rev().filter(starts_unit).nth(RECENT - 1).unwrap_or(0)
}
