//! What dedup takes for a repeat, and how it says so.

use serde_json::json;

use jev_testing::expand::assert_lossless;
use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, listing, numbered};

/// The second result, as it is sent.
#[track_caller]
fn after(format: Format, first: Call, second: Call) -> String {
    let original = Talk::new("Go").call(first).call(second).render(format);
    let sent = Scratch::new().carrier(json!({"stages": ["dedup"]})).once(format, &original).messages;
    assert_lossless(format, &original, &sent);
    outputs(format, &sent).remove(1)
}

fn rows(first: usize, lead: fn(usize) -> String) -> String {
    (first..).zip(listing("depot", 8).lines()).map(|(id, line)| format!("{}{line}\n", lead(id))).collect()
}

#[test]
fn digits_are_data_unless_the_call_numbers_its_lines() {
    let leads: [fn(usize) -> String; 5] = [
        |id| format!("{id}|"),
        |id| format!("{id}: "),
        |id| format!("  {id}: "),
        |id| format!("{id}:30 "),
        |id| format!("{id:>6}\t"),
    ];
    for lead in leads {
        let (old, new) = (rows(1, lead), rows(11, lead));
        for command in [
            "./query",
            "cat data",
            "tail -n 8 data | grep depot",
            "grep -n TODO a.rs; cat data",
            "grep -n depot data | cut -d: -f2-",
            "grep -h depot $(find . -name data)",
        ] {
            assert_eq!(after(Format::OpenAi, Call::shell("./old", &old), Call::shell(command, &new)), new);
        }
        let in_pi = after(Format::Pi, Call::read("a", &old), Call::read("b", &new));
        assert_eq!(in_pi == new, !new.contains('\t'), "{in_pi}");
        let [old, new] = [old, new].map(|rows| format!("depots:\n{rows}"));
        assert_eq!(after(Format::OpenAi, Call::read("a", &old), Call::read("b", &new)), new);
    }
}

#[test]
fn numbers_that_the_call_gives_may_differ() {
    let text = listing("kiln", 20);
    let read = || Call::read("kiln.rs", &numbered(&text, 1));
    for command in ["cat -n new.rs", "cd src && nl -ba new.rs | sed -n 31,50p"] {
        let sent = after(Format::OpenAi, read(), Call::shell(command, &numbered(&text, 31)));
        assert_eq!(sent, "[jev: lines 31-50 same as lines 1-20 of read kiln.rs, 1 call back]\n");
    }
    let sent = after(Format::OpenAi, read(), Call::read("kiln.rs", &numbered(&text, 1)));
    assert_eq!(sent, "[jev: lines 1-20 same as in read kiln.rs, 1 call back]\n");
}

#[test]
fn a_diff_and_a_file_stand_for_each_other_but_added_lines_for_no_file() {
    let text = listing("kiln", 20);
    let diff = |sign: char| {
        let hunk: String = text.lines().map(|line| format!("{sign}{line}\n")).collect();
        Call::shell("git diff", &format!("@@ -1 +1 @@\n{hunk}"))
    };
    let read = || Call::read("a", &text);
    let added = "@@ -1 +1 @@\n[jev: 20 added lines same as output lines 1-20 of read a, 1 call back]\n";
    assert_eq!(after(Format::Pi, read(), diff('+')), added);
    let context = "[jev: 20 lines same as bare output lines 2-21 of bash, 1 call back]\n";
    assert_eq!(after(Format::Pi, diff(' '), read()), context);
    assert_eq!(after(Format::Pi, diff('+'), read()), text);
}

#[test]
fn a_patch_in_a_script_stands_for_a_diff_but_not_for_the_file() {
    let text = listing("kiln", 20);
    let added: String = text.lines().map(|line| format!("+{line}\n")).collect();
    let patch = format!("*** Begin Patch\n*** Add File: a\n{added}*** End Patch");
    let script = || Call::new("exec", json!({"input": patch}), "Done");
    assert_eq!(after(Format::Pi, script(), Call::read("a", &text)), text);
    let diff = after(Format::Pi, script(), Call::shell("git diff", &format!("@@ -0,0 +1,20 @@\n{added}")));
    assert!(diff.contains("[jev: 20 added lines same as applied input lines 3-22 of exec"), "{diff}");
}

#[test]
fn no_line_is_counted_past_a_quoted_note() {
    let (head, tail) = (listing("head", 8), listing("tail", 8));
    let notes = format!("{head}[jev: lines 12-80 same as in read config.rs, 3 calls back]\n{tail}");
    let sent =
        after(Format::Pi, Call::read("notes.md", &notes), Call::shell("make", &format!("{head}{tail}")));
    assert_eq!(
        sent,
        format!("[jev: 8 lines same as output lines 1-8 of read notes.md, 1 call back]\n{tail}")
    );
}

/// Compared at every shift, these would take far longer than the tests' deadline of a minute.
#[test]
fn lines_that_are_all_alike_are_no_burden() {
    for line in ["x\n", "\n", "a\nb\n"] {
        let calls =
            (0..9).map(|at| Call::shell(&format!("yes {at}"), &format!("{at}{}", line.repeat(200_000 + at))));
        let original = calls.fold(Talk::new("Go"), Talk::call).render(Format::Pi);
        let sent = Scratch::new().carrier(json!({"stages": ["dedup"]})).once(Format::Pi, &original).messages;
        assert!(outputs(Format::Pi, &sent)[1..].iter().all(|output| output.len() < 2000), "{line:?}");
    }
}
