use serde_json::{Value, json};

use super::Remembering;
use super::shell;
use jev_testing::Scratch;

/// The origin and the text of what one event leaves in memory.
fn captured(name: &str, event: Value) -> Option<(String, String)> {
    let scratch = Scratch::new();
    assert_eq!(scratch.hook("s", name, event), json!({}));
    let page = scratch.memory(&["hydrate", scratch.found("").first()?]);
    Some((page["origin"].as_str()?.into(), page["text"].as_str()?.into()))
}

#[test]
fn events_are_stored_as_decoded_text() {
    let read = json!({"type": "text", "file": {"filePath": "a.rs", "content": "fn \"a\"\n\tb"}});
    let hermes = json!({"result": "{\"output\": \"a\\nb\", \"exit_code\": 1, \"error\": null}\n\n[warning]"});
    let media = json!([{"type": "image", "data": "AAAA"}, {"type": "text", "text": "a cat"}]);
    for (name, event, origin, text) in [
        ("UserPromptSubmit", json!({"prompt": "fix it"}), "user prompt", "fix it"),
        ("Stop", json!({"last_assistant_message": "done"}), "assistant reply", "done"),
        ("SubagentStop", json!({"last_assistant_message": "found"}), "subagent report", "found"),
        ("PostToolUse", shell("make", "a\nb"), "Bash: make", "a\nb"),
        (
            "PostToolUse",
            json!({"tool_name": "Read", "tool_input": {"file_path": "a.rs"}, "tool_response": read}),
            "Read: a.rs",
            "filePath: a.rs\nfn \"a\"\n\tb",
        ),
        (
            "PostToolUse",
            json!({"tool_name": "shell", "tool_input": {"command": ["cat", "a"]}, "tool_response": "{\"a\":1}"}),
            "shell: cat a",
            "{\"a\":1}",
        ),
        ("PostToolUse", json!({"tool_name": "mcp__x__see", "tool_response": media}), "mcp__x__see", "a cat"),
        ("PostToolUseFailure", json!({"tool_name": "Bash", "error": "Exit code 2"}), "Bash", "Exit code 2"),
        (
            "pre_llm_call",
            json!({"tool_name": null, "extra": {"user_message": "fix it"}}),
            "user prompt",
            "fix it",
        ),
        (
            "post_tool_call",
            json!({"tool_name": "terminal", "tool_input": {"command": "make"}, "extra": hermes}),
            "terminal: make",
            "a\nb\nexit_code: 1\n\n[warning]",
        ),
        (
            "post_llm_call",
            json!({"extra": {"user_message": "fix it", "assistant_response": "done"}}),
            "assistant reply",
            "done",
        ),
        ("subagent_stop", json!({"extra": {"child_summary": "found"}}), "subagent report", "found"),
    ] {
        assert_eq!(captured(name, event), Some((origin.into(), text.into())));
    }
}

#[test]
fn some_events_leave_nothing() {
    let tool = |name| json!({"tool_name": name, "tool_response": "some text"});
    for (name, event) in [
        ("PostToolUse", tool("mcp__jev-wasm__jev_retrieve")),
        ("PostToolUse", tool("Edit")),
        ("PostToolUse", tool("TodoWrite")),
        ("PostToolUse", shell("true", "")),
        ("PreToolUse", shell("make", "a")),
        ("UserPromptSubmit", json!({"prompt": "/compact now"})),
        ("tool", tool("a plugin's, which is opt-in")),
    ] {
        assert_eq!(captured(name, event), None);
    }
}

#[test]
fn only_what_a_person_typed_is_stored_as_a_prompt() {
    let stored = |event: Value| captured("UserPromptSubmit", event).map(|(_, text)| text);
    for event in [
        json!({"prompt": "<task-notification>\n<task-id>b1</task-id>\n</task-notification>\nRead the output file."}),
        json!({"prompt": "<teammate-message teammate_id=\"a\">the kiln is hot</teammate-message>"}),
        json!({"prompt": "<system-reminder>Be brief.</system-reminder>"}),
        json!({"prompt": "This session is being continued from a previous conversation that ran out."}),
        json!({"prompt": "check the kiln", "source": "loop_wakeup"}),
        json!({"prompt": "check the kiln", "agent_id": "a1"}),
        json!({"extra": {"user_message": "check the kiln", "platform": "subagent"}}),
    ] {
        assert_eq!(stored(event), None);
    }
    let beside =
        "<ide_opened_file>a.rs</ide_opened_file>\nfix it\n<system-reminder>Be brief.</system-reminder>";
    assert_eq!(stored(json!({"prompt": beside, "source": "sdk"})).unwrap(), "fix it");
    for typed in ["<my-button>Go</my-button> is too wide", "what is a <task-notification>?"] {
        assert_eq!(stored(json!({"prompt": typed})).unwrap(), typed);
    }
}

#[test]
fn evidence_is_what_the_session_lacks_until_it_is_compacted() {
    let scratch = Scratch::new();
    scratch.hook("a", "PostToolUse", shell("make", "kiln too hot"));
    assert_eq!(scratch.evidence("a", "kiln"), "");
    assert!(scratch.evidence("b", "kiln?").contains("| Bash: make | 0-12 of 12\nkiln too hot\n"));
    assert_eq!(scratch.evidence("b", "kiln!"), "");
    assert_eq!(scratch.hook("a", "SessionStart", json!({"source": "compact"})), json!({}));
    assert!(scratch.evidence("a", "too hot").contains("kiln too hot"));

    let hermes = scratch.hook("d", "pre_llm_call", json!({"extra": {"user_message": "the kiln"}}));
    assert!(hermes["context"].as_str().unwrap().contains("kiln too hot"));
}

#[test]
fn settings_switch_each_part_off() {
    let scratch = Scratch::new();
    scratch.capture("kiln");
    scratch.configure("[memory]\nhook_evidence = false\nskip_tools = ['bash']\n");
    scratch.hook("a", "PostToolUse", shell("make", "skipped"));
    assert_eq!(scratch.evidence("a", "kiln prompt"), "");
    scratch.configure("[memory]\nhook_capture = false\n");
    assert!(scratch.evidence("b", "kiln unstored").contains("kiln prompt"));
    assert_eq!(scratch.memory(&["status"])["sources"], 2);
}

#[test]
fn a_shared_hermes_gateway_has_no_memory() {
    let scratch = Scratch::new();
    scratch.capture("kiln");
    scratch.write("event", json!({"session_id": "s", "extra": {"user_message": "my kiln"}}).to_string());
    for (single_user, sources) in [("", 1), ("1", 2)] {
        let mut hook = scratch.command();
        hook.args(["hook", "--harness", "hermes", "--event", "pre_llm_call"]);
        hook.envs([("_HERMES_GATEWAY", "1"), ("JEV_PRUNE_HERMES_SINGLE_USER", single_user)]);
        let output = hook.stdin(std::fs::File::open(scratch.path("event")).unwrap()).output().unwrap();
        assert_eq!(output.stdout == b"{}\n", single_user.is_empty());
        assert_eq!(scratch.memory(&["status"])["sources"], sources);
    }
}

#[test]
fn any_failure_lets_the_harness_go_on() {
    let scratch = Scratch::new();
    let hook = ["hook", "--harness", "codex", "--event", "UserPromptSubmit"];
    let event =
        |cwd: &str, prompt: &str| json!({"session_id": "s", "cwd": cwd, "prompt": prompt}).to_string();
    let check = |arguments: &[&str], input: &str, problem: &str| {
        let ran = scratch.pipe(arguments, input);
        assert_eq!((ran.ok(), ran.stderr.lines().count()), ("{}\n", 1));
        assert!(ran.stderr.contains(problem), "{}", ran.stderr);
    };
    check(&hook, "{\"a\":", "jev-wasm: ");
    check(&hook, "[]", "JSON object");
    check(&hook, &event("nowhere", "a"), "no folder");
    check(&hook, &event(".", &"a".repeat(9 << 20)), "8 MiB");
    check(&["hook", "--from-a-newer-version"], "", "unexpected argument");
    scratch.write("home/memory", "a file, not a folder");
    check(&hook, &event(".", "a"), "cannot use");
    scratch.configure("[memory]\nhook_captur = false\n");
    check(&hook, &event(".", "a"), "hook_captur");
}

#[test]
fn a_byte_order_mark_and_half_an_emoji_are_read() {
    let scratch = Scratch::new();
    let event = "\u{feff}{\"session_id\": \"s\", \"prompt\": \"kiln \\ud83e\"}\r\n";
    scratch.pipe(&["hook", "--harness", "codex", "--event", "UserPromptSubmit"], event).ok();
    assert_eq!(scratch.found("kiln").len(), 1);
}
