//! Tools are classed by name and arguments, in any letter case, whatever the format.

use jev_engine::contract::ToolKind;
use jev_engine::contract::ToolKind::{Other, Read, Search, Shell, Write};
use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk};

#[track_caller]
fn check(tool: &str, arguments: Value, kind: ToolKind, paths: &[&str]) {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"stages": []}));
    for format in Format::ALL {
        carrier.once(format, &Talk::new("Go").call(Call::new(tool, arguments.clone(), "ok")).render(format));
        let call = carrier.latest(|conversation| conversation.outline().call_of(2).unwrap().clone());
        assert_eq!(
            (call.kind, call.paths.iter().map(String::as_str).collect()),
            (kind, paths.to_vec()),
            "{arguments}"
        );
    }
}

#[track_caller]
fn check_shell(command: &str, kind: ToolKind, paths: &[&str]) {
    check("Bash", json!({"command": command}), kind, paths);
}

#[test]
fn by_name() {
    check("Read", json!({"file_path": "/a b.rs"}), Read, &["/a b.rs"]);
    check("read", json!({"filePath": "a.rs"}), Read, &["a.rs"]);
    check("READ_FILE", json!({"path": "a.rs"}), Read, &["a.rs"]);
    check("Grep", json!({"pattern": "x"}), Search, &[]);
    check("grep_search", json!({"pattern": "x", "include": "*.rs"}), Search, &[]);
    check("read_many_files", json!({"include": ["a.rs", "b.rs"]}), Read, &["a.rs", "b.rs"]);
    check("MultiEdit", json!({"file_path": "a.rs"}), Write, &["a.rs"]);
    check("str_replace_editor", json!({"command": "view", "path": "a"}), Read, &["a"]);
    check("str_replace_editor", json!({"command": "create", "path": "a"}), Write, &["a"]);
    check("webfetch", json!({"url": "x"}), Other, &[]);
    check("read", json!(null), Read, &[]);
}

#[test]
fn a_patch_names_its_files() {
    let patch = "*** Begin Patch\r\n*** Update File: a.rs\r\n+x\n*** Add File: b c.rs\n*** End Patch";
    check("apply_patch", json!({"input": patch}), Write, &["a.rs", "b c.rs"]);
}

#[test]
fn a_command_that_only_prints_files_is_a_read() {
    check_shell("cat a.rs 'b c.rs' 2>/dev/null", Read, &["a.rs", "b c.rs"]);
    check_shell("cd src && sed -n '1,80p' a.rs", Read, &["a.rs"]);
    check_shell("sed -n -e 1,5p -e 9p a.rs", Read, &["a.rs"]);
    check_shell("nl -ba a.rs | sed -n '10,20p'", Read, &["a.rs"]);
    check_shell("head -n 20 a.rs; tail -n +5 'x;y'", Read, &["a.rs", "x;y"]);
    check_shell("dir=src; wc -l a.rs; LC_ALL=C cat $dir/a.rs", Read, &["$dir/a.rs"]);
    check("shell", json!({"command": ["bash", "-lc", "cat a.rs"]}), Read, &["a.rs"]);
    check("exec_command", json!({"cmd": "cat a.rs"}), Read, &["a.rs"]);
}

#[test]
fn a_command_that_only_looks_is_a_search() {
    for command in ["rg -n 'a|b' src | head -20", "git grep x", "find . -name '*.rs' | sort", "ls -la"] {
        check_shell(command, Search, &[]);
    }
}

#[test]
fn a_command_that_may_change_something_is_neither() {
    for command in [
        "cat a > b",
        "cat $(which x)",
        "cat \"`date`\"",
        "cat <<EOF",
        "cat 'unclosed",
        "sed -i s/a/b/ a.rs",
        "sed -Ei.bak s/a/b/ a.rs",
        "sed --in-place s/a/b/ a.rs",
        "tail -f log",
        "tail -n5 --follow log",
        "find . -delete",
        "fd -e tmp -x rm",
        "ls | sort -o list",
        "cargo test | tail -20",
        "",
    ] {
        check_shell(command, Shell, &[]);
    }
    check_shell("cat a.rs && rm a.rs", Shell, &["a.rs"]);
}
