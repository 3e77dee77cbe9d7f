//! Codex's scripts and their output, as its own API carries them and as plain calls do.

use jev_engine::contract::ToolKind::{Other, Read, Search, Shell, Write};
use jev_engine::contract::{Body, Status, ToolCall, ToolKind};
use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, chatter, fixture, listing, rogue};

const DONE: &str = "Script completed\nWall time 0.1 seconds\nOutput:\n";

fn script(source: &str, blocks: &[&str]) -> Call {
    let output = blocks.iter().map(ToString::to_string).collect();
    Call { output, ..Call::new("exec", json!({"input": source}), "") }
}

fn running(command: &str) -> String {
    format!("const r = await tools.exec_command({}); text(r);", json!({"cmd": command}))
}

fn wrapped(exit_code: i32, output: &str) -> Value {
    json!({"chunk_id": "7f1a5f", "wall_time_seconds": 0.5, "exit_code": exit_code, "output": output})
}

/// As Codex sends it.
fn items(talk: &Talk) -> Vec<Value> {
    let mut items = talk.render(Format::Responses);
    for item in items.iter_mut().filter(|item| item["name"] == "exec") {
        let arguments: Value = serde_json::from_str(item["arguments"].as_str().unwrap()).unwrap();
        *item = json!({"type": "custom_tool_call", "call_id": item["call_id"], "name": "exec", "input": arguments["input"]});
    }
    items
}

/// The last call, its text, and its result's text and status. They are the same in every format.
fn read(talk: &Talk) -> (ToolCall, String, String, Status) {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"stages": []}));
    let last = |format, messages: &[Value]| {
        carrier.once(format, messages);
        carrier.latest(|conversation| {
            let (outline, item) = (conversation.outline(), conversation.outline().len() - 1);
            let Body::Result(result) = outline.body(item) else { panic!("no result") };
            let call = outline.call_of(item).unwrap().clone();
            (call, outline.text(item - 1).to_string(), outline.text(item).to_string(), result.status)
        })
    };
    let own = last(Format::Responses, &items(talk));
    for format in Format::ALL {
        let other = last(format, &talk.render(format));
        assert_eq!(
            (other.0.kind, &other.0.paths, &other.1, &other.2),
            (own.0.kind, &own.0.paths, &own.1, &own.2)
        );
        assert_eq!(other.3 == Status::Error, own.3 == Status::Error, "{format}");
    }
    own
}

#[track_caller]
fn check(source: &str, kind: ToolKind, paths: &[&str]) -> String {
    let (call, text, ..) = read(&Talk::new("Go").call(script(source, &[DONE])));
    assert_eq!(
        (call.kind, call.paths.iter().map(String::as_str).collect()),
        (kind, paths.to_vec()),
        "{source}"
    );
    text
}

#[test]
fn a_script_has_the_kind_of_the_most_that_it_does() {
    check(&running("cat 'a b.rs'"), Read, &["a b.rs"]);
    check(
        "// cmd: 'rm x'\ntext((await tools.exec_command({\n  cmd: 'rg \"a/b\"',\n})).output.replace(/'/g, ''))",
        Search,
        &[],
    );
    let both = |second: &str| format!("await Promise.all([tools.exec_command({{cmd:\"cat a\"}}), {second}])");
    check(&both("tools.exec_command({cmd:'ls'})"), Read, &["a"]);
    check(&both("tools.exec_command({cmd:'make'})"), Shell, &["a"]);
    check(&both("tools.write_stdin({session_id: 7, chars: ''})"), Shell, &["a"]);
    check(&both("tools['web__run']({})"), Other, &["a"]);
    check(
        &both("tools.apply_patch('*** Begin Patch\\n*** Delete File: b\\n*** End Patch')"),
        Write,
        &["a", "b"],
    );
}

#[test]
fn commands_are_followed_through_constants_and_lists() {
    check("const dir = '/s', cmd = 'cat ' + dir + '/a'; await tools.exec_command({cmd})", Read, &["/s/a"]);
    check(
        "for (const f of ['a', 'b']) await tools.exec_command({cmd: `cat s/${f}.md`})",
        Read,
        &["s/a.md", "s/b.md"],
    );
    let pairs = "const all = [['one', 'cat a'], ['two', 'head -5 b']];";
    check(
        &format!("{pairs} all.map(([name, cmd]) => tools.exec_command({{cmd, workdir: '/'}}))"),
        Read,
        &["a", "b"],
    );
    check("await tools.exec_command({cmd: load('next')})", Shell, &[]);
}

#[test]
fn a_call_reads_as_its_decoded_strings() {
    let source = r#"await tools.exec_command({"cmd": "echo \"\u017c\ud83c\udffa\u{1F600}\x41\$\t\\\"", workdir: '/it\'s'})"#;
    assert_eq!(check(source, Shell, &[]), "echo \"ż🏺😀A$\t\\\"\n/it's");
    let patch = "*** Begin Patch\n*** Add File: a.rs\n+print(\"\\n\")\n*** End Patch";
    for literal in [
        json!(patch).to_string(),
        format!("String.raw`{patch}`"),
        format!("`{}`", patch.replace('\\', "\\\\")),
    ] {
        assert_eq!(
            check(&format!("const p = {literal}\ntext(await tools.apply_patch(p))"), Write, &["a.rs"]),
            patch
        );
    }
}

#[test]
fn what_is_no_script_stays_as_it_is_written() {
    let deep = "tools.a(".repeat(50_000) + "'";
    for source in [
        "tools.exec_command({cmd: 'cat a",
        "text(1 + 1)",
        "cat tools.py",
        "}) \\u{110000}",
        "tools.a(`\\u{1",
        "",
        &deep,
    ] {
        assert_eq!(check(source, Shell, &[]), source);
    }
}

#[test]
fn wait_stands_for_its_script() {
    let slow = "Script running with cell ID 12\nWall time 10.0 seconds\nOutput:\n";
    let wait = |cell: &str, output| Call::new("wait", json!({"cell_id": cell, "yield_time_ms": 9}), output);
    let talk =
        Talk::new("Go").call(script(&running("cat a/SKILL.md"), &[slow])).call(wait("12", slow)).busy(1);
    let (call, ..) = read(&talk.clone().call(wait("12", DONE)));
    assert_eq!((&*call.tool, call.kind, call.paths), ("wait", Read, vec!["a/SKILL.md".into()]));
    assert_eq!(read(&talk.call(wait("13", DONE))).0.kind, Other);
}

#[test]
fn output_is_seen_through_its_json_and_has_the_status_of_its_exit_code() {
    let output = |blocks: &[&str]| {
        let (_, _, text, status) = read(&Talk::new("Go").call(script(&running("make"), blocks)));
        (text.strip_prefix(blocks[0]).unwrap().to_string(), status)
    };
    let (good, bad) = (wrapped(0, "a\nb").to_string(), format!("{:#}", wrapped(2, "c")));
    assert_eq!(output(&[DONE, &good]), ("\n7f1a5f\na\nb".into(), Status::Ok));
    assert_eq!(
        output(&[DONE, &good, "then", &bad]),
        ("\n7f1a5f\na\nb\nthen\n7f1a5f\nc".into(), Status::Error)
    );
    assert_eq!(
        output(&["Script failed\nWall time 0.0 seconds\nOutput:\n", "x"]),
        ("\nx".into(), Status::Error)
    );
    for content in [r#"{"output": "a\nb"}"#, &good[..good.len() - 2], &format!("{good} and more")] {
        assert_eq!(output(&[DONE, content]), (format!("\n{content}"), Status::Unknown));
    }
}

#[test]
fn an_edit_leaves_each_envelope_json() {
    let blocks = |first: &str, between: &str, last: &str| {
        let printed = format!("{between}\n{:#}\n", wrapped(1, last));
        Talk::new("Go").call(script(&running("cat a"), &[DONE, &wrapped(0, first).to_string(), &printed]))
    };
    let at = |text: &str| format!("{DONE}\n7f1a5f\nż\tone\ntwo\n7f1a5f\nthree\n").find(text).unwrap();
    let splices = [("one", "\"1\""), ("two", "2"), ("three", "3\n")];
    let splices = splices.map(|(old, new)| json!([2, at(old), at(old) + old.len(), new]));
    let scratch = Scratch::new();
    let carrier = scratch.carrier(rogue(json!({"act": "edit", "edits": [{"splices": splices}]})));
    for format in Format::ALL {
        let sent = carrier.once(format, &blocks("ż\tone", "two", "three").render(format)).messages;
        assert_eq!(sent, blocks("ż\t\"1\"", "2", "3\n").render(format));
    }
}

fn last_sent(talk: &Talk, profile: &str) -> String {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"profile": profile}));
    let sent = carrier.send_with(Format::Responses, &items(talk), json!({"tools": ["jev_recall"]})).messages;
    sent.last().unwrap()["output"][1]["text"].as_str().unwrap().into()
}

#[test]
fn a_read_goes_whole_after_the_script_that_wrote_its_file() {
    let text = listing("kiln", 30);
    let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let patch = json!(format!("*** Begin Patch\n*** Add File: kiln.rs\n{added}*** End Patch"));
    let talk =
        Talk::new("Go").call(script(&format!("text(await tools.apply_patch({patch}))"), &[DONE, "{}"]));
    let talk = talk.call(script(&running("cat kiln.rs"), &[DONE, &wrapped(0, &text).to_string()]));
    let sent: Value = serde_json::from_str(&last_sent(&talk, "lossless")).unwrap();
    assert_eq!(sent, wrapped(0, &text));
}

#[test]
fn a_skill_and_what_recall_returns_go_in_full() {
    let text = chatter(0, 900);
    let sent = |source: &str| last_sent(&Talk::new("Go").call(script(source, &[DONE, &text])), "lean");
    assert!(sent(&running("make")).len() < text.len() / 2);
    assert_eq!(sent(&running("sed -n 1,900p skills/x/SKILL.md")), text);
    assert_eq!(sent("text(await tools.mcp__jev_wasm__jev_recall({ref: '3fa94c01d2'}))"), text);
}

/// Version 0.1.0 read scripts and their JSON as they are written, and its spans count those bytes.
#[test]
fn a_conversation_that_is_open_across_the_upgrade_keeps_its_edits() {
    let load = |name: &str| std::fs::read(fixture(&format!("codex-0.1.0/{name}"))).unwrap();
    let [mut history, mut expected] =
        ["original.json", "sent.json"].map(|name| serde_json::from_slice::<Vec<Value>>(&load(name)).unwrap());
    assert_ne!(history, expected);
    let scratch = Scratch::new();
    for file in std::fs::read_dir(fixture("codex-0.1.0/ledger")).unwrap() {
        let name = format!("ledger/{}", file.unwrap().file_name().display());
        scratch.write(&format!("home/{name}"), load(&name));
    }

    let output = wrapped(0, &listing("new", 30)).to_string();
    for (id, command) in [("x", "make"), ("y", "make all")] {
        history.extend(items(&Talk::default().call(script(&running(command), &[DONE, &output]).with_id(id))));
        // Each carrier is a restart.
        let sent = scratch.carrier(json!({})).send(Format::Responses, &history).messages;
        assert_eq!(sent[..expected.len()], expected);
        expected = sent;
    }
    assert!(expected.last().unwrap().to_string().contains("same as"));
    assert_eq!(scratch.carrier(json!({"stages": []})).send(Format::Responses, &history).messages, expected);
}
