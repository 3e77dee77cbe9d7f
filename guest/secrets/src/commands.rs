//! Passwords in a command's arguments, where no name shows what they are.

use std::ops::Range;

use crate::{run, scan, values};

pub fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    let curl = commands(text, "curl ").filter_map(|command| {
        let user = argument(text, &command, " -u ").or_else(|| argument(text, &command, " --user "))?;
        Some(user.start + text[user.clone()].find(':')? + 1..user.end)
    });
    // The name may also be a folder's or a container's, and then `-p` means something else.
    let database = ["mysql", "mariadb"]
        .into_iter()
        .flat_map(|program| commands(text, program))
        .filter(|command| [" -u", " --user"].iter().any(|flag| text[command.clone()].contains(flag)))
        .filter_map(|command| argument(text, &command, " -p"));
    curl.chain(database).filter(|password| values::is_password(&text[password.clone()]))
}

/// Each with the lines that a backslash adds.
fn commands<'a>(text: &'a str, program: &'a str) -> impl Iterator<Item = Range<usize>> {
    scan(text, program, |at| {
        let mut lines = text[at..].split_inclusive('\n');
        let (mut end, mut goes_on) = (at, true);
        while goes_on && let Some(line) = lines.next() {
            (end, goes_on) = (end + line.len(), line.trim_end().ends_with('\\'));
        }
        Some(at..end)
    })
}

/// The word straight after `flag`, without its quotes.
fn argument(text: &str, command: &Range<usize>, flag: &str) -> Option<Range<usize>> {
    let after = command.start + text[command.clone()].find(flag)? + flag.len();
    let start = run(text, after, |quote| "\\\"'".contains(quote)).end;
    Some(run(text, start, |character| !character.is_whitespace() && !"\\\"'`".contains(character)))
}
