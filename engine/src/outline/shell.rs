//! Tells a shell command that only reads from one that may do anything. Codex has no read tool, and
//! other agents often read through the shell too.

use crate::contract::ToolKind;

/// Longer commands are scripts, not reads.
pub const LENGTH_LIMIT: usize = 2000;

/// The command's kind, and the files that it prints.
pub fn classify(command: &str) -> (ToolKind, Vec<String>) {
    let Some(commands) = simple_commands(command) else {
        return (ToolKind::Shell, Vec::new());
    };
    let (mut paths, mut searches, mut acts) = (Vec::new(), false, false);
    for words in &commands {
        let assignments = words.iter().take_while(|word| word.contains('=')).count();
        let Some((program, arguments)) = words[assignments..].split_first() else { continue };
        let has = |flags: &[&str]| arguments.iter().any(|word| flags.iter().any(|flag| is_flag(word, flag)));
        let operands = arguments.iter().filter(|word| !word.starts_with('-') && word.parse::<i64>().is_err());
        match program.as_str() {
            "cd" | "echo" | "printf" | "pwd" | "true" | "uniq" | "cut" | "wc" => {}
            "sort" if !has(&["-o", "--output"]) => {}
            "cat" | "nl" | "head" => paths.extend(operands.cloned()),
            "tail" if !has(&["-f", "-F", "--follow"]) => paths.extend(operands.cloned()),
            "sed" if !has(&["-i", "--in-place"]) => {
                let scripts = arguments.iter().filter(|word| *word == "-e").count();
                paths.extend(operands.skip(scripts.max(1)).cloned());
            }
            "rg" | "grep" | "egrep" | "ls" | "tree" => searches = true,
            "fd" if !has(&["-x", "-X", "--exec"]) => searches = true,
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

/// One-letter flags may be written together, as in `-Ei`.
fn is_flag(word: &str, flag: &str) -> bool {
    match (word.strip_prefix('-'), &flag[1..]) {
        (Some(letters), letter) if letter.len() == 1 => !letters.starts_with('-') && letters.contains(letter),
        _ => word.starts_with(flag),
    }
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
