//! How tidy spells a result, and how a respelling gets on with other edits.

use serde_json::{Value, json};

use jev_testing::expand::assert_expands;
use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, chatter, listing, numbered, rogue};

/// The results as they are sent. The saving that is stated has to be the true one.
#[track_caller]
fn sent(options: Value, talk: &Talk) -> Vec<String> {
    let (scratch, original) = (Scratch::new(), talk.render(Format::Anthropic));
    let fields = json!({"cold": true, "tools": ["jev_recall"]});
    let reply = scratch.carrier(options).send_with(Format::Anthropic, &original, fields);
    let [before, after] = [&original, &reply.messages].map(|messages| outputs(Format::Anthropic, messages));
    let stats = &reply.outcome.stats;
    assert_eq!(stats.bytes_before - stats.bytes_after, (before.concat().len() - after.concat().len()) as u64);
    after
}

#[track_caller]
fn check(call: Call, expected: &str) {
    assert_eq!(sent(json!({}), &Talk::new("Go").call(call))[0], expected);
}

#[track_caller]
fn check_unchanged(call: Call) {
    let output = call.output[0].clone();
    check(call, &output);
}

fn hits(first: usize, count: usize) -> String {
    (first..first + count).map(|line| format!("src/kiln/firing.rs:{line}:{}", chatter(line, 1))).collect()
}

#[test]
fn colours_and_redrawn_frames_go() {
    let log = "\x1b[1;32mok\x1b[0m 3 passed\x1b[K\r\nget  10% [=  ]\rget  60% [== ]\rget 100% [===]\nslow disk\rdone 1/1";
    check(Call::shell("make", log), "ok 3 passed\r\nget 100% [===]\nslow disk\rdone 1/1");
    for row in
        [|day| format!("1/{day}/2024,37.50\r"), |day| format!("{day} {day}%\r")] as [fn(u32) -> String; 2]
    {
        check_unchanged(Call::shell("./report", &(1..20).map(row).collect::<String>()));
    }
    check_unchanged(Call::read("snapshot.txt", log));
    check_unchanged(Call::shell("make && cat snapshot.txt", log));
    check_unchanged(Call::new("jev_recall", json!({"ref": "3fa94c01d2"}), log));
}

#[test]
fn a_file_is_named_once_for_its_hits() {
    let found = "src/a-b/kiln.rs-6-// heat\nsrc/a-b/kiln.rs:7:fn fire() {\nsrc/a-b/kiln.rs-8-  a:1:b\nsrc/a-b/kiln.rs:9:  fire()\n\
        src/glaze.rs:2:fire\n12:fire";
    let short = "src/a-b/kiln.rs-6-// heat\nsrc/a-b/kiln.rs:7:fn fire() {\n-8-  a:1:b\n:9:  fire()\nsrc/glaze.rs:2:fire\n12:fire";
    check(Call::shell("rg -n -C1 fire; grep -n fire x", found), short);
    check_unchanged(Call::read("hits.txt", found));
    check_unchanged(Call::shell("cat expected.txt; grep -c fire a.rs", found));
    check_unchanged(Call::shell("rg -n fire", &format!("{found}\n:3:as if it were ours")));
    check_unchanged(Call::shell("./log", &"2026-07-17T07:41:29Z started\n".repeat(9)));
}

#[test]
fn json_loses_its_indentation_and_a_second_layer_of_escapes() {
    let inner = serde_json::to_string_pretty(&json!({"path": "C:\\kiln", "say": "a\nb"})).unwrap();
    let pretty =
        serde_json::to_string_pretty(&json!({"note": "  two  spaces", "rows": [{"body": inner}]})).unwrap();
    let short = r#"{
"note": "  two  spaces",
"rows": [
{
"body": "{"path": "C:\\kiln","say": "a\nb"}"
}
]
}"#;
    check(Call::new("mcp__depot__list", json!({}), &pretty), short);
    for command in
        ["git show HEAD:a", "/bin/cat $F", "jq . a", "docker exec app head -40 a", "./print a.json"]
    {
        check_unchanged(Call::shell(command, &pretty));
    }
    check(Call::shell("./emit | head -40", &pretty), short);
    check_unchanged(Call::new("mcp__files__get_file", json!({}), &pretty));
    check_unchanged(Call::shell("./emit", &pretty.replace("\"rows\"", "rows")));
}

#[test]
fn a_file_is_never_answered_by_a_pointer_to_respelled_text() {
    let pretty =
        serde_json::to_string_pretty(&json!({"lines": Vec::from_iter(chatter(0, 20).lines())})).unwrap();
    let talk = Talk::new("Go").call(Call::shell("curl a", &pretty)).call(Call::shell("curl b", &pretty));
    let sent = sent(json!({}), &talk.call(Call::read("a.json", &pretty)));
    assert!(sent[0].len() < pretty.len() && sent[1].starts_with("[jev: 24 lines same as"), "{sent:?}");
    assert_eq!(sent[2], pretty);
}

#[test]
fn only_profiles_that_may_lose_text_thin_line_numbers() {
    let text = numbered("a\n  b\nc\n\n42\tdata\n\td\ne\n", 8);
    check(Call::shell("nl -ba a", &text), "8\ta\n9\t  b\n10\tc\n11\t\n12\t42\tdata\n13\t\td\n14\te\n");
    check_unchanged(Call::read("a", &text));
    let thinned = |call| sent(json!({"profile": "balanced"}), &Talk::new("Go").call(call)).remove(0);
    assert_eq!(thinned(Call::read("a", &text)), "8\ta\n  b\n10\tc\n\n12\t42\tdata\n\td\n14\te\n");
    assert_eq!(thinned(Call::shell("./query", &text)), text);
}

#[test]
fn pointers_and_cuts_cross_a_respelling_and_the_line_after_a_gap_names_its_file() {
    let talk = Talk::new("Go")
        .call(Call::shell("rg -n a", &hits(1, 20)))
        .call(Call::shell("rg -n b", &hits(5, 200)));
    let pointed = sent(json!({}), &talk);
    let pointer = "[jev: 16 lines same as output lines 5-20 of bash, 1 call back]";
    assert!(pointed[1].starts_with(&format!("{pointer}\n{}:22:", hits(21, 1))), "{}", pointed[1]);

    let talk = talk.user("Next").busy(40);
    let cut = sent(json!({"profile": "balanced"}), &talk).remove(1);
    let after_gaps = Vec::from_iter(cut.split("]\n").skip(1));
    assert!(
        cut.contains(" cut") && after_gaps.iter().all(|rest| rest.starts_with("src/kiln/firing.rs:")),
        "{cut}"
    );
}

#[test]
fn a_call_that_repeats_a_respelled_one_is_not_asking_again() {
    let call = || Call::shell("rg -n a", &hits(1, 20));
    let sent = sent(json!({}), &Talk::new("Go").call(call()).call(call()));
    assert!(sent[0].len() < hits(1, 20).len() && sent[1].starts_with("[jev: 20 lines same as"));
}

#[test]
fn no_text_is_left_blank() {
    let (scratch, codes) = (Scratch::new(), "\x1b[0m".repeat(20));
    let original = Talk::new("Go").call(Call::shell("reset", &codes)).render(Format::Anthropic);
    assert_eq!(scratch.carrier(json!({})).once(Format::Anthropic, &original).messages, original);
}

#[test]
fn the_ledger_replays_thousands_of_respellings_from_a_few_bytes_each() {
    let (scratch, text) = (Scratch::new(), numbered(&listing("kiln", 5000), 1));
    let original = Talk::new("Go").call(Call::shell("cat -n a", &text)).render(Format::Pi);
    let first = scratch.carrier(json!({})).send(Format::Pi, &original).messages;
    assert_ne!(first, original);
    assert_expands(Format::Pi, &original, &first);
    assert_eq!(scratch.carrier(json!({"stages": []})).send(Format::Pi, &original).messages, first);
    let ledger = std::fs::read_to_string(&scratch.files("home/ledger")[0]).unwrap();
    assert!(ledger.len() < 6 * 5000 && !ledger.contains("kiln"), "{}", ledger.len());
}

#[test]
fn any_stage_may_respell_but_only_within_lines() {
    let talk = Talk::new("Go").call(Call::read("a", "colour one\ncolour two"));
    let respelling = |start, end, note| json!({"splices": [[2, start, end, note]], "needs": [[2, 0, 21]]});
    let with = |edits: Value| sent(rogue(json!({"act": "edit", "edits": edits})), &talk).remove(0);
    assert_eq!(with(json!([respelling(0, 6, "hue"), respelling(11, 17, "hue")])), "hue one\ncolour two");
    assert_eq!(with(json!([respelling(7, 17, "")])), "colour one\ncolour two");
    assert_eq!(with(json!([respelling(0, 6, "a\nb")])), "colour one\ncolour two");
}
