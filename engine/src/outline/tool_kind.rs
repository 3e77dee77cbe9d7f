//! What a tool call does, judged by its name and arguments, whatever the harness.

use xxhash_rust::xxh3::Xxh3;

use crate::base::canonical::canonical;
use crate::base::json::{Fields, Json};
use crate::contract::{ToolCall, ToolKind};
use crate::outline::recall_tool::is_recall_tool;
use crate::outline::script::Script;
use crate::outline::shell;

const PATH_KEYS: [&str; 6] =
    ["path", "file_path", "filePath", "notebook_path", "absolute_path", "target_file"];
const PATCH_HEADERS: [&str; 4] =
    ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];

/// `text` is the arguments' decoded string values.
pub fn classify(tool: &str, arguments: Json, text: &str) -> ToolCall {
    let fields = arguments.fields();
    let mut paths: Vec<String> =
        PATH_KEYS.iter().filter_map(|key| fields.get(key).string()).map(Into::into).collect();
    let mut kind = kind_by_name(tool, &fields);
    match kind {
        ToolKind::Shell => (kind, paths) = shell::classify(&command(&fields)),
        ToolKind::Write => paths.extend(patched_files(text)),
        ToolKind::Read => {
            paths.extend(fields.get("include").strings().filter_map(Json::string).map(Into::into))
        }
        _ => {}
    }
    ToolCall { tool: tool.into(), kind, paths, digest: digest(tool, arguments) }
}

/// A script has the kind of the most that it does. `text` is its decoded strings.
pub fn classify_script(call: &mut ToolCall, script: &Script, text: &str) {
    let (mut kinds, mut paths) = (Vec::new(), Vec::new());
    for tool in &script.tools {
        let kind = kind_by_name(tool, &Fields::default());
        if kind != ToolKind::Shell || script.commands.is_empty() || tool == "write_stdin" {
            kinds.push(kind);
        }
    }
    for (kind, printed) in script.commands.iter().map(|command| shell::classify(command)) {
        kinds.push(kind);
        paths.extend(printed);
    }
    if kinds.contains(&ToolKind::Write) {
        paths.extend(patched_files(text));
    }
    paths.dedup();
    let most = [ToolKind::Write, ToolKind::Shell, ToolKind::Other, ToolKind::Read];
    call.kind = most.into_iter().find(|kind| kinds.contains(kind)).unwrap_or(ToolKind::Search);
    call.paths = paths;
    // What recall returns is known by its tool's name, and goes in full.
    if let Some(recall) = script.tools.iter().find(|tool| is_recall_tool(tool)) {
        call.tool.clone_from(recall);
    }
}

fn kind_by_name(tool: &str, arguments: &Fields) -> ToolKind {
    match tool.to_ascii_lowercase().as_str() {
        "read" | "read_file" | "read_many_files" | "file_read" | "view" | "view_file" | "notebookread" => {
            ToolKind::Read
        }
        "grep"
        | "glob"
        | "find"
        | "ls"
        | "list"
        | "search_files"
        | "list_dir"
        | "list_directory"
        | "grep_files"
        | "grep_search"
        | "search_file_content" => ToolKind::Search,
        "write" | "edit" | "multiedit" | "apply_patch" | "write_file" | "patch" | "notebookedit"
        | "edit_file" | "replace" => ToolKind::Write,
        "str_replace_editor" | "str_replace_based_edit_tool" => {
            if arguments.string("command") == "view" {
                ToolKind::Read
            } else {
                ToolKind::Write
            }
        }
        "bash" | "shell" | "shell_command" | "exec_command" | "terminal" | "exec" | "local_shell"
        | "run_shell_command" | "write_stdin" | "bashoutput" => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn patched_files(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .filter_map(|line| PATCH_HEADERS.iter().find_map(|head| line.strip_prefix(head)))
        .map(Into::into)
}

/// A string, or an argv such as `["bash", "-lc", "…"]`.
fn command(fields: &Fields) -> String {
    let value = fields.find("cmd").unwrap_or_else(|| fields.get("command"));
    let words: Vec<_> = value.strings().filter_map(Json::string).collect();
    match &words[..] {
        [_, flag, script] if matches!(&**flag, "-c" | "-lc") => script.to_string(),
        _ => words.join(" "),
    }
}

fn digest(tool: &str, arguments: Json) -> String {
    let mut hasher = Xxh3::new();
    hasher.update(tool.as_bytes());
    hasher.update(canonical(arguments).as_deref().unwrap_or(arguments.raw()).as_bytes());
    format!("{:016x}", hasher.digest())
}
