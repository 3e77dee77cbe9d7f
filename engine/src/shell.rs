//! Tells a shell command that only reads from one that may do anything. Codex has no read tool, and
//! other agents often read through the shell too.

use crate::contract::ToolKind;

/// Longer commands are scripts, not reads.
const LENGTH_LIMIT: usize = 2000;

/// The command's kind, and the files that it prints.
pub fn classify(command: &str) -> (ToolKind, Vec<String>) {
    let Some(commands) = simple_commands(command) else {
        return (ToolKind::Shell, Vec::new());
    };
    let (mut paths, mut searches, mut acts) = (Vec::new(), false, false);
    for words in &commands {
        let Some((program, arguments)) = words.split_first() else { continue };
        let has =
            |flags: &[&str]| arguments.iter().any(|word| flags.iter().any(|flag| word.starts_with(flag)));
        let operands = arguments.iter().filter(|word| !word.starts_with('-') && word.parse::<i64>().is_err());
        match program.as_str() {
            "cd" | "echo" | "printf" | "pwd" | "true" | "sort" | "uniq" | "cut" => {}
            "cat" | "nl" | "head" => paths.extend(operands.cloned()),
            "tail" if !has(&["-f", "-F"]) => paths.extend(operands.cloned()),
            "sed" if !has(&["-i", "--in-place"]) => paths.extend(operands.skip(1).cloned()),
            "rg" | "grep" | "egrep" | "ls" | "tree" | "fd" => searches = true,
            "find" if !has(&["-delete", "-exec", "-ok"]) => searches = true,
            "git" if arguments.first().is_some_and(|verb| ["grep", "ls-files"].contains(&&**verb)) => {
                searches = true
            }
            _ => acts = true,
        }
    }
    paths.dedup();
    let kind = match (acts, paths.is_empty()) {
        (false, false) => ToolKind::Read,
        (false, true) if searches => ToolKind::Search,
        _ => ToolKind::Shell,
    };
    (kind, paths)
}

/// The words of each command in a list or pipeline. None if it redirects or substitutes.
fn simple_commands(command: &str) -> Option<Vec<Vec<String>>> {
    if command.len() > LENGTH_LIMIT {
        return None;
    }
    let command = command.replace("2>/dev/null", "").replace("2>&1", "");
    let (mut commands, mut start, mut quote, mut escaped) = (Vec::new(), 0, None, false);
    for (at, character) in command.char_indices() {
        match (character, quote) {
            _ if std::mem::take(&mut escaped) => {}
            ('\\', None | Some('"')) => escaped = true,
            ('\'' | '"', None) => quote = Some(character),
            (_, Some(open)) if character == open => quote = None,
            ('`', None | Some('"')) | ('<' | '>' | '(', None) => return None,
            ('(', Some('"')) if command[..at].ends_with('$') => return None,
            (';' | '&' | '|' | '\n', None) => {
                commands.push(shlex::split(&command[start..at])?);
                start = at + 1;
            }
            _ => {}
        }
    }
    commands.push(shlex::split(&command[start..])?);
    Some(commands)
}
