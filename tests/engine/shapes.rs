//! Results that the model does not read as they stand, and requests that change what it can be told.

use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, chatter, listing};

/// Three calls with the same output, which is in messages 2, 4 and 6.
fn thrice(format: Format) -> Vec<Value> {
    let call = |command| Call::shell(command, &listing("kiln", 40));
    Talk::new("Go").call(call("./a")).call(call("./b")).call(call("./c")).render(format)
}

fn shortened(format: Format, messages: &[Value]) -> Vec<usize> {
    let sent = Scratch::new().carrier(json!({})).once(format, messages).messages;
    (0..sent.len()).filter(|&at| sent[at] != messages[at]).collect()
}

#[test]
fn what_goes_to_a_program_is_neither_edited_nor_pointed_at() {
    for (at, kind, expected) in
        [(1, "direct", &[4, 6][..]), (1, "code_execution", &[6]), (3, "code_execution", &[6])]
    {
        let (mut blocks, mut items) = (thrice(Format::Anthropic), thrice(Format::Responses));
        blocks[at]["content"][0]["caller"] = json!({"type": kind});
        items[at]["caller"] = json!({"type": kind});
        assert_eq!(shortened(Format::Anthropic, &blocks), expected);
        assert_eq!(shortened(Format::Responses, &items), expected);
    }
}

#[test]
fn no_pointer_crosses_a_compaction_and_those_after_it_still_work() {
    let (mut blocks, mut items) = (thrice(Format::Anthropic), thrice(Format::Responses));
    blocks[3]["content"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"type": "compaction", "content": "So far"}));
    assert_eq!(shortened(Format::Anthropic, &blocks), [6]);
    items.insert(3, json!({"type": "compaction", "encrypted_content": "x"}));
    assert_eq!(shortened(Format::Responses, &items), [7]);
}

#[test]
fn a_late_result_answers_its_call() {
    for status in ["completed", "failed"] {
        let mut messages = thrice(Format::Anthropic)[..5].to_vec();
        let mut late = messages[4].clone();
        late["content"][0]["status"] = status.into();
        messages[4]["content"][0]["status"] = "running".into();
        messages.extend([json!({"role": "assistant", "content": "Waiting."}), late]);
        assert_eq!(shortened(Format::Anthropic, &messages), [6]);
    }
}

#[test]
fn trim_follows_the_recall_tool_as_it_comes_and_goes() {
    let change = |kind| json!({"role": "system", "content": [{"type": kind, "tool": {"type": "tool_reference", "name": "mcp__j__jev_recall"}}]});
    let (added, removed) = (change("tool_addition"), change("tool_removal"));
    for (tools, changes, is_cut) in [
        (json!(["jev_recall"]), vec![&removed], false),
        (json!([]), vec![&added], true),
        (json!([]), vec![&added, &removed], false),
        (json!(["jev_recall"]), vec![&removed, &added], true),
    ] {
        let mut messages =
            Talk::new("Go").call(Call::shell("make", &chatter(0, 600))).render(Format::Anthropic);
        messages.splice(1..1, changes.into_iter().cloned());
        let scratch = Scratch::new();
        let sent = scratch.carrier(json!({"profile": "lean"})).send_with(
            Format::Anthropic,
            &messages,
            json!({"tools": tools}),
        );
        assert_eq!(json!(sent.messages.last()).to_string().contains("mcp__j__jev_recall ref"), is_cut);
        assert_eq!(sent.messages != messages, is_cut);
    }
}

#[test]
fn a_table_for_no_stage_is_named() {
    let scratch = Scratch::new();
    scratch.configure("[stages.trimm]\nleast_bytes = 1\n[stages.trim]\nleast_bytes = 1\n");
    let warnings = scratch.carrier(json!({})).send(Format::Pi, &thrice(Format::Pi)).outcome.warnings;
    assert!(matches!(&warnings[..], [one] if one.contains("[stages.trimm]")), "{warnings:?}");
}
