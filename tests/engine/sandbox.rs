//! A stage that misbehaves costs a note and nothing else.

use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, fixture, listing, rogue};

fn talk() -> Talk {
    let text = listing("żółć", 20);
    Talk::new("Go")
        .prose("Hello")
        .user("Go on")
        .call(Call::shell("make", &text))
        .call(Call::read("a.rs", &text))
}

fn beside_dedup(settings: Value) -> Value {
    json!({"stages": ["dedup", fixture("rogue.wasm")], "settings": {"rogue": settings}})
}

/// The real binary, so that a crash of the host would show too.
#[track_caller]
fn check(act: &str, deadline_ms: u64, expected: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("talk.json", talk().snapshot(Format::Anthropic));
    let plain = scratch.run(&["run", "dedup", "talk.json"]).messages();
    assert_ne!(plain, talk().render(Format::Anthropic));
    scratch.configure(format!("deadline_ms = {deadline_ms}"));
    let setting = format!("rogue.act={act}");
    let ran = scratch.run(&["run", "--set", &setting, "dedup", &fixture("rogue.wasm"), "talk.json"]);
    assert_eq!(ran.messages(), plain);
    assert_eq!(ran.json().get("system_append"), None);
    let mut notes: Vec<&str> = ran.stderr.lines().filter_map(|line| line.strip_prefix("  rogue: ")).collect();
    notes.sort_unstable();
    assert_eq!(notes, expected);
    assert!(ran.stderr.len() < 70_000);
}

#[test]
fn a_loop_meets_the_deadline() {
    check("loop", 500, &["failed (it ran past its deadline)"]);
    check("copy", 500, &["failed (it ran past its deadline)"]);
}

#[test]
fn endless_allocation_meets_the_cap() {
    check("allocate", 60_000, &["failed (it asked for more than 512 MiB of memory)"]);
}

#[test]
fn a_trap_or_a_refusal_is_a_note() {
    check("trap", 60_000, &["failed (it trapped)"]);
    check("recurse", 60_000, &["failed (it trapped)"]);
    check("decline", 60_000, &["failed (as asked)"]);
}

#[test]
fn a_gigabyte_answer_is_refused() {
    check("huge", 60_000, &["failed (its answer was larger than 32 MiB)"]);
}

#[test]
fn edits_outside_the_claims_are_refused() {
    check("overstep", 60_000, &["refused 7 (it lies outside the stage's claims)"]);
}

#[test]
fn a_split_character_is_refused() {
    check(
        "split",
        60_000,
        &["refused 1 (a span splits a character)", "refused 1 (it lies outside the stage's claims)"],
    );
}

#[test]
fn a_flood_of_logs_is_cut_short() {
    check("log", 60_000, &[]);
}

#[test]
fn a_stage_reads_only_what_its_manifest_names() {
    for format in Format::ALL {
        let scratch = Scratch::new();
        let reply = scratch.carrier(rogue(json!({"act": "peek"}))).send(format, &talk().render(format));
        assert_eq!(reply.notes(), ["rogue: peeked, 0 B"]);
    }
}

#[test]
fn a_stage_that_keeps_failing_sits_out_and_the_user_is_told_once() {
    let (scratch, plain) = (Scratch::new(), Scratch::new());
    let talk = talk().busy(4);
    let replies =
        scratch.carrier(beside_dedup(json!({"act": "trap", "after": 5}))).play(Format::Pi, &talk, &json!({}));
    let expected = plain.carrier(json!({})).play(Format::Pi, &talk, &json!({}));
    assert!(replies.iter().zip(&expected).all(|(reply, expected)| reply.messages == expected.messages));
    let notes = replies.iter().flat_map(|reply| &reply.outcome.notes.0).filter(|held| held.stage == "rogue");
    let actions: Vec<&str> = notes.map(|held| &*held.note.action).collect();
    assert_eq!(actions, ["failed", "failed", "failed", "paused", "paused", "paused"]);
    let warnings: Vec<_> = replies.iter().flat_map(|reply| &reply.outcome.warnings).collect();
    assert_eq!(warnings, ["jev-wasm: the stage rogue is failing: it trapped. Requests go on without it."]);
}
