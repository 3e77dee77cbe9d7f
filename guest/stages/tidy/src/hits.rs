//! Search hits and diagnostics, where line after line starts with the same file.

use jev_stage::lines::lines;

use crate::Deletions;

/// Leaving out a shorter path saves no token.
const LEAST_PATH: usize = 6;

/// `src/a.rs:12:x` becomes `:12:x` below a line of the same file. The colon stays, so that the line
/// cannot be taken for a hit in a search of one file.
pub fn name_files_once(text: &str, joins: &[u32], deletions: &mut Deletions) {
    let (held, mut above, mut matched) = (deletions.len(), "", "");
    for (range, line) in lines(text) {
        // It would be taken for one of ours.
        if is_position(line.as_bytes(), b':') || is_position(line.as_bytes(), b'-') {
            return deletions.truncate(held);
        }
        let path = path_before(line, b':').or_else(|| path_before(line, b'-')).unwrap_or_default();
        let starts_string =
            range.start.checked_sub(1).is_some_and(|end| joins.binary_search(&(end as u32)).is_ok());
        // Only a colon shows where the path ends, so a file's first match keeps it, even below its context.
        let is_first_match =
            line[path.len()..].starts_with(':') && std::mem::replace(&mut matched, path) != path;
        if std::mem::replace(&mut above, path) == path
            && path.len() >= LEAST_PATH
            && !is_first_match
            && !starts_string
        {
            deletions.push(range.start..range.start + path.len());
        }
    }
}

/// Whether `rest` starts with `:12:` or `-12-`.
fn is_position(rest: &[u8], separator: u8) -> bool {
    let Some(rest) = rest.strip_prefix(&[separator]) else { return false };
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    digits > 0 && rest.get(digits) == Some(&separator)
}

fn path_before(line: &str, separator: u8) -> Option<&str> {
    let bytes = line.as_bytes();
    let word = bytes.iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
    // A date or a time has no such letter.
    let name = bytes[..word]
        .windows(2)
        .position(|pair| b"./".contains(&pair[0]) && pair[1].is_ascii_alphabetic())?;
    let mut ends = memchr::memchr_iter(separator, &bytes[..word]).filter(|&end| end > name);
    ends.find(|&end| is_position(&bytes[end..], separator)).map(|end| &line[..end])
}
