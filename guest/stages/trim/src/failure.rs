//! What a failed command says about its failure.

use crate::facts::reports_error;
use crate::parts::{Part, keep};

/// A failure keeps this many bytes of error lines, and once it is stale as many of its assertions.
const ERROR_BYTES: usize = 4000;
/// How test runners start a line about a failed test. A pipe or a script often hides the exit code.
const FAILURE_STARTS: [&str; 12] = [
    "FAIL",
    "--- FAIL",
    "[FAIL",
    "not ok ",
    "E   ",
    "✕",
    "✗",
    "×",
    "● ",
    "Failure",
    "AssertionError",
    "Traceback (",
];
const FAILURE_WORDS: [&str; 2] = ["panicked at ", "... FAILED"];
/// How they start a line with one of an assertion's values.
const VALUE_STARTS: [&str; 9] =
    ["expected", "received", "actual", "left:", "right:", "got", "want", "but was", "but:"];
/// Below either kind of line, so many stay in any case, and so many while they are set off from the margin.
const LEAST_DETAIL: usize = 3;
const MOST_DETAIL: usize = 40;

pub fn names_failed_test(line: &str) -> bool {
    let line = line.trim_ascii_start();
    FAILURE_STARTS.iter().any(|start| line.starts_with(start))
        || FAILURE_WORDS.iter().any(|words| line.contains(words))
}

fn opens_detail(line: &str) -> bool {
    let lower = line.trim_ascii_start().to_ascii_lowercase();
    let value = lower.trim_start_matches(['-', '+', ' ']);
    names_failed_test(line)
        || lower.contains("assert")
        || VALUE_STARTS.iter().any(|start| value.starts_with(start))
}

/// What the model has yet to read keeps every assertion.
pub fn keep_evidence(parts: &mut [Part], is_arriving: bool) {
    keep(parts.iter_mut().filter(|part| reports_error(part.text)), ERROR_BYTES);
    let mut below = MOST_DETAIL;
    let is_detail = |part: &&mut Part| {
        let is_set_off = part.text.is_empty() || part.text.starts_with([' ', '\t', '-', '+', '?', '@', '>']);
        below = match below {
            _ if opens_detail(part.text) => 0,
            _ if below < LEAST_DETAIL || is_set_off => below + 1,
            _ => MOST_DETAIL,
        };
        below < MOST_DETAIL
    };
    keep(parts.iter_mut().filter(is_detail), if is_arriving { usize::MAX } else { ERROR_BYTES });
}
