//! Whatever trim hides can be had back.

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, chatter, recall_key};

const TOKEN: &str = "ghp_Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1Ab1";

fn text() -> String {
    format!("{}The Glaze (cracked)\r\nusing {TOKEN}\n{}", chatter(0, 100), chatter(1, 100))
}

fn talk() -> Talk {
    Talk::new("Go").call(Call::shell("make", &text())).user("Next").busy(20)
}

fn snapshot() -> String {
    let messages = talk().render(Format::Pi);
    json!({"format": "pi", "session": "s1", "cold": true, "tools": ["jev_recall"], "messages": messages})
        .to_string()
}

/// The tool's answer, from a process that has only been shown the history.
#[track_caller]
fn check(mut arguments: Value, expected: &str) {
    for format in Format::ALL {
        let (scratch, messages) = (Scratch::new(), talk().render(format));
        let fields = json!({"cold": true, "tools": ["jev_recall"]});
        let sent =
            scratch.carrier(json!({"profile": "balanced"})).send_with(format, &messages, fields).messages;
        arguments
            .as_object_mut()
            .unwrap()
            .entry("ref")
            .or_insert(recall_key(&outputs(format, &sent)[0]).into());
        let restarted = scratch.carrier(json!({}));
        restarted.send_with(format, &messages, json!({"peek": true}));
        let answer =
            restarted.latest(|conversation| restarted.bus.recall(Some(conversation), &arguments.to_string()));
        assert_eq!(answer, expected);
        assert_eq!(scratch.files("home/outputs").len(), 0);
    }
}

#[test]
fn whole() {
    check(json!({}), &text());
    check(json!({"lines": null, "pattern": ""}), &text());
}

#[test]
fn by_range_as_models_write_one() {
    for lines in [json!("101-101"), json!(101), json!([101, 101]), json!(" 101 – 101 ")] {
        check(json!({"lines": lines}), "The Glaze (cracked)\r\n");
    }
    check(json!({"lines": "103-"}), &chatter(1, 100));
    check(json!({"lines": "103-9999"}), &chatter(1, 100));
}

#[test]
fn by_pattern() {
    for pattern in ["glaze.*\\)$", "glaze (cr"] {
        check(json!({"pattern": pattern}), "101:The Glaze (cracked)\r\n");
    }
    let nothing = "[jev: nothing but blank lines, or none, match; the result has 202 lines]";
    check(json!({"pattern": "glaze", "lines": "1-100"}), nothing);
}

#[test]
fn a_bad_question_gets_a_way_forward() {
    check(json!({"lines": "9-3"}), "[jev: \"9-3\" is no line range; write it as 31-150, counting from 1]");
    check(
        json!({"ref": "../config.toml"}),
        "[jev: that is no ref; give the one in the note, such as 3fa94c01d2]",
    );
    let unknown = "[jev: this conversation holds no result with that ref; run the original tool again]";
    check(json!({"ref": "0123456789"}), unknown);
}

#[test]
fn a_stream_saves_a_private_masked_copy_until_it_is_purged() {
    let scratch = Scratch::new();
    scratch.pipe(&["run", "--profile", "balanced", "-"], snapshot()).ok();
    assert_eq!(scratch.files("home/outputs").len(), 0);
    let sent = scratch.pipe(&["run", "--stream", "--profile", "balanced"], snapshot()).messages();
    let key = &*recall_key(&outputs(Format::Pi, &sent)[0]);

    let copy = scratch.run(&["recall", key]);
    assert!(copy.ok().starts_with(&chatter(0, 100)) && copy.ok().ends_with(&chatter(1, 100)));
    assert!(!copy.ok().contains("Ab1"));
    assert_eq!(scratch.run(&["recall", key, "--lines", "103-202"]).ok(), chatter(1, 100));
    assert_eq!(scratch.run(&["recall", key, "--pattern", "glaze"]).ok(), "101:The Glaze (cracked)\r\n");
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&scratch.files("home/outputs")[0].metadata().unwrap()) & 0o077,
        0
    );

    scratch.run(&["recall", "--purge"]).ok();
    assert_eq!(scratch.files("home/outputs").len(), 0);
    assert!(scratch.run(&["recall", key]).error().starts_with("no copy has that ref: "));
}

#[test]
fn a_cut_whose_copy_cannot_be_saved_is_not_sent() {
    let scratch = Scratch::new();
    scratch.write("home/outputs", "a file in the folder's place");
    let ran = scratch.pipe(&["run", "--stream", "--profile", "balanced"], snapshot());
    assert_eq!(ran.messages(), talk().render(Format::Pi));
    assert!(ran.stderr.starts_with("jev-wasm makes no new edits: "));
}

#[test]
fn what_recall_returned_is_not_shortened_on_arrival() {
    let text = chatter(0, 400);
    let talk = Talk::new("Go").call(Call::read("a", &text));
    let talk = talk.call(Call::new("mcp__jev__jev_recall", json!({"ref": "3fa94c01d2"}), &text));
    for format in Format::ALL {
        let scratch = Scratch::new();
        let replies = scratch.carrier(json!({"profile": "lean"})).play_slowly(format, &talk, "gpt-5");
        assert_eq!(replies[2].messages, talk.render(format));
    }
}
