//! What a tool call does, judged by its name and arguments, whatever the harness.

use xxhash_rust::xxh3::Xxh3;

use crate::base::canonical::canonical;
use crate::base::json::{Fields, Json};
use crate::contract::{ToolCall, ToolKind};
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
    let kind = match tool.to_ascii_lowercase().as_str() {
        "read" | "read_file" | "file_read" | "view" | "view_file" | "notebookread" => ToolKind::Read,
        "grep"
        | "glob"
        | "find"
        | "ls"
        | "list"
        | "search_files"
        | "list_dir"
        | "list_directory"
        | "grep_files"
        | "search_file_content" => ToolKind::Search,
        "write" | "edit" | "multiedit" | "apply_patch" | "write_file" | "patch" | "notebookedit"
        | "edit_file" | "replace" => ToolKind::Write,
        "str_replace_editor" | "str_replace_based_edit_tool" => {
            if fields.string("command") == "view" {
                ToolKind::Read
            } else {
                ToolKind::Write
            }
        }
        "bash" | "shell" | "shell_command" | "exec_command" | "terminal" | "exec" | "local_shell"
        | "run_shell_command" | "write_stdin" | "bashoutput" => {
            let kind;
            (kind, paths) = shell::classify(&command(&fields));
            kind
        }
        _ => ToolKind::Other,
    };
    if kind == ToolKind::Write {
        let named =
            text.lines().filter_map(|line| PATCH_HEADERS.iter().find_map(|head| line.strip_prefix(head)));
        paths.extend(named.map(Into::into));
    }
    ToolCall { tool: tool.into(), kind, paths, digest: digest(tool, arguments) }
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
