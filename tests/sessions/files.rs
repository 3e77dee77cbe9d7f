//! The files that people really have, and the conversation that `run` finds in each.

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, listing};

fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

fn talk() -> Talk {
    let text = listing("żółć", 20);
    Talk::new("Go").call(Call::read("a.rs", &text)).call(Call::shell("cat a.rs", &text))
}

const POINTER: &str = "[jev: 20 lines same as output lines 1-20 of read a.rs, 1 call back]\n";

#[track_caller]
fn check(file: impl AsRef<[u8]>, format: Format, expected: &[Value]) {
    let ran = Scratch::new().pipe(&["run", "-"], file);
    assert_eq!(ran.messages(), expected);
    assert!(ran.stderr.starts_with(&format!("{} {format} messages: ", expected.len())), "{}", ran.stderr);
}

fn shrunk(format: Format) -> Vec<Value> {
    let sent = Scratch::new().carrier(json!({})).once(format, &talk().render(format)).messages;
    assert_eq!(outputs(format, &sent)[1], POINTER);
    sent
}

#[test]
fn a_list_a_body_or_lines_of_messages_settle_their_own_format() {
    for format in Format::ALL {
        let (messages, expected) = (talk().render(format), shrunk(format));
        let key = match format {
            Format::Responses => "input",
            Format::Gemini => "contents",
            _ => "messages",
        };
        check(format!("{:#}", json!(messages)), format, &expected);
        check(json!({"model": "m", key: messages, "stream": true}).to_string(), format, &expected);
        check(lines(&messages), format, &expected);
    }
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_are_no_error() {
    let (messages, expected) = (talk().render(Format::Pi), shrunk(Format::Pi));
    for text in [lines(&messages).replace('\n', "\n\n"), format!("{:#}\n", json!({"messages": messages}))] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        check(&windows, Format::Pi, &expected);
        check(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), Format::Pi, &expected);
    }
}

#[test]
fn a_last_line_that_is_cut_short_anywhere_is_skipped_with_a_warning() {
    let (scratch, whole) = (Scratch::new(), lines(&talk().render(Format::Pi)));
    let last = r#"{"role": "user", "content": "ż\u017c\n", "n": -1.5e3, "ok": [true, null]}"#;
    for length in 1..last.len() {
        let ran =
            scratch.pipe(&["run", "dedup", "-"], [whole.as_bytes(), &last.as_bytes()[..length]].concat());
        assert_eq!(ran.messages().len(), 5);
        assert!(ran.stderr.starts_with("jev-wasm: stdin: warning: skipped line 6, which is cut short\n"));
    }
}

#[test]
fn a_misspelt_role_goes_out_as_it_came_with_a_warning() {
    let mut messages = talk().render(Format::Pi);
    let (scratch, clean) = (Scratch::new(), lines(&messages));
    assert!(!scratch.pipe(&["run", "dedup", "-"], clean).stderr.contains("warning"));
    messages[0]["role"] = "User".into();
    messages[4]["role"] = "toolresult".into();
    let ran = scratch.pipe(&["run", "dedup", "-"], lines(&messages));
    assert_eq!(ran.messages(), messages);
    let warning = "jev-wasm: stdin: warning: the pi format does not know the role of message 1 and 1 more\n";
    assert!(ran.stderr.starts_with(warning), "{}", ran.stderr);
}

#[test]
fn what_is_not_edited_keeps_its_spelling() {
    let odd = r#"{"z":1.0,"role":"user","n":[1e3,-0,123456789012345678901234567890],"z":"\/\u00e9",
        "content":[{"type":"hologram","x":{}},{"type":"text","text":"lone \ud83c"}]}"#;
    for format in Format::ALL {
        let file = format!("[{odd},{}", &json!(talk().render(format)).to_string()[1..]);
        let ran = Scratch::new().pipe(&["run", "-"], file);
        assert!(
            ran.ok()
                .starts_with(&format!("{{\"messages\":[{odd},{}", &json!(shrunk(format)).to_string()[1..]))
        );
    }
}

#[test]
fn a_result_with_a_lone_surrogate_is_sent_as_it_came() {
    let file = json!(talk().render(Format::OpenAi)).to_string().replace("żółć_3 ", "\\udfff");
    assert!(Scratch::new().pipe(&["run", "-"], &file).ok().starts_with(&format!("{{\"messages\":{file},")));
}

fn pi_entry(id: &str, parent: Option<&str>, kind: &str, fields: Value) -> Value {
    let mut entry = json!({"type": kind, "id": id, "parentId": parent});
    entry.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    entry
}

fn said(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn pi_session() -> Vec<Value> {
    let message = |id, parent| pi_entry(id, parent, "message", json!({"message": said(id)}));
    vec![
        json!({"type": "session", "version": 3, "id": "pi-1"}),
        message("a", None),
        message("abandoned", Some("a")),
        pi_entry("b", Some("a"), "branch_summary", json!({"summary": "Tried it"})),
        pi_entry("m", Some("b"), "model_change", json!({"modelId": "m"})),
        message("c", Some("m")),
    ]
}

#[test]
fn a_pi_session_is_the_branch_that_ends_at_its_last_entry() {
    let summary = json!({"role": "branchSummary", "summary": "Tried it"});
    let expected = [said("a"), summary, said("c")];
    check(lines(&pi_session()), Format::Pi, &expected);
    check(json!(pi_session()).to_string(), Format::Pi, &expected);
}

#[test]
fn a_pi_compaction_leaves_its_summary_and_what_it_kept() {
    let mut rows = pi_session();
    rows.push(pi_entry("k", Some("c"), "compaction", json!({"summary": "So far", "firstKeptEntryId": "c"})));
    rows.push(pi_entry("d", Some("k"), "message", json!({"message": said("d")})));
    let summary = |text| json!({"role": "compactionSummary", "summary": text});
    check(lines(&rows), Format::Pi, &[summary("So far"), said("c"), said("d")]);
    rows.push(pi_entry("l", Some("d"), "compaction", json!({"summary": "Later", "firstKeptEntryId": "c"})));
    check(lines(&rows), Format::Pi, &[summary("Later"), said("c"), said("d")]);
}

#[test]
fn a_pi_session_with_a_cycle_still_ends() {
    let entry = |id, parent| pi_entry(id, Some(parent), "message", json!({"message": said(id)}));
    check(lines(&[entry("a", "b"), entry("b", "a")]), Format::Pi, &[said("a"), said("b")]);
}

#[test]
fn an_opencode_export_starts_at_its_last_compaction() {
    let message = |info: Value, part: Value| json!({"info": info, "parts": [part]});
    let text = || json!({"type": "text", "text": "Words"});
    let [old, kept, asking, summary, next] = [
        message(json!({"id": "1", "role": "user"}), text()),
        message(json!({"id": "2", "role": "user"}), text()),
        message(json!({"id": "3", "role": "user"}), json!({"type": "compaction", "tail_start_id": "2"})),
        message(json!({"id": "4", "role": "assistant", "parentID": "3", "summary": true}), text()),
        message(json!({"id": "5", "role": "user"}), text()),
    ];
    let export =
        |messages: &[&Value]| format!("{:#}", json!({"info": {"id": "ses_1"}, "messages": messages}));
    check(export(&[&old, &kept]), Format::OpenCode, &[old.clone(), kept.clone()]);
    check(export(&[&old, &kept, &asking, &summary, &next]), Format::OpenCode, &[asking, summary, kept, next]);
}

#[test]
fn a_claude_code_transcript_is_joined_into_the_messages_that_the_api_saw() {
    let row = |uuid: &str, kind: &str, message: Value| json!({"uuid": uuid, "parentUuid": null, "sessionId": "cc-1", "type": kind, "message": message});
    let call = |id| json!({"type": "tool_use", "id": id, "name": "Read", "input": {}});
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "text"});
    let reply = |uuid, block| row(uuid, "assistant", json!({"id": "msg_1", "content": [block]}));
    let mut aside = row("side", "user", said("A subagent's task"));
    aside["isSidechain"] = json!(true);
    let mut rows = vec![
        json!({"type": "summary", "summary": "A title"}),
        row("1", "user", said("Go")),
        reply("2", call("a")),
        row("3", "user", json!({"content": [result("a")]})),
        aside,
        reply("4", call("b")),
        reply("4", call("b")),
        row("5", "user", json!({"content": [result("b")]})),
        row("6", "assistant", json!({"model": "<synthetic>", "content": "No response requested."})),
    ];
    let expected = [
        said("Go"),
        json!({"role": "assistant", "content": [call("a"), call("b")]}),
        json!({"role": "user", "content": [result("a"), result("b")]}),
    ];
    check(lines(&rows), Format::Anthropic, &expected);
    rows.extend([json!({"type": "system", "subtype": "compact_boundary"}), row("7", "user", said("So far"))]);
    check(lines(&rows), Format::Anthropic, &[said("So far")]);

    let answer = |text| json!({"role": "assistant", "content": text});
    let after = |parent: &str, mut row: Value| {
        row["parentUuid"] = json!(parent);
        row
    };
    rows.extend([
        after("7", row("8", "assistant", answer("Ready"))),
        after("8", row("9", "user", said("A wrong turn"))),
        after("9", row("10", "assistant", answer("Abandoned"))),
        after("8", row("11", "user", said("Rewound"))),
    ]);
    check(lines(&rows), Format::Anthropic, &[said("So far"), answer("Ready"), said("Rewound")]);
}

#[test]
fn a_codex_rollout_is_its_response_items_since_the_last_compaction() {
    let row = |kind: &str, payload: &Value| json!({"type": kind, "payload": payload});
    let mut rows =
        vec![row("session_meta", &json!({"id": "codex-1"})), row("event_msg", &json!({"type": "x"}))];
    let items = talk().render(Format::Responses);
    rows.extend(items.iter().map(|item| row("response_item", item)));
    check(lines(&rows), Format::Responses, &shrunk(Format::Responses));
    rows.push(row("compacted", &json!({"message": "", "replacement_history": [items[0]]})));
    check(lines(&rows), Format::Responses, &items[..1]);
    rows.push(row("compacted", &json!({"message": "So far"})));
    check(
        lines(&rows),
        Format::Responses,
        &[json!({"type": "message", "role": "user", "content": "So far"})],
    );
}

#[test]
fn nothing_points_into_what_the_harness_does_not_send() {
    let unsent: [(Format, &str, Value); 3] = [
        (Format::Pi, "/stopReason", json!("aborted")),
        (Format::OpenCode, "/info", json!({"role": "assistant", "error": {"name": "APIError"}})),
        (
            Format::OpenCode,
            "/parts/1/state",
            json!({"status": "completed", "output": listing("żółć", 20), "time": {"compacted": 1}}),
        ),
    ];
    for (format, place, value) in unsent {
        let mut messages = talk().render(format);
        *messages[1].pointer_mut(place).unwrap() = value;
        check(json!(messages).to_string(), format, &messages);
    }
}
