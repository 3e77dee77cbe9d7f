//! What the engine accepts of a stage's edits. Items 2 and 4 are the two results.

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, rogue};

const FIRST: &str = "one two three";
const SECOND: &str = "four five six";

fn talk() -> Talk {
    Talk::new("Go").call(Call::read("a", FIRST)).call(Call::read("b", SECOND))
}

fn splice(item: u32, start: u32, end: u32, note: &str) -> Value {
    json!({"splices": [[item, start, end, note]]})
}

fn needing(mut edit: Value, item: u32, start: u32, end: u32) -> Value {
    edit["needs"] = json!([[item, start, end]]);
    edit
}

#[track_caller]
fn check_in(formats: &[Format], talk: &Talk, edits: &[Value], expected: &[&str], refusal: Option<&str>) {
    for &format in formats {
        let scratch = Scratch::new();
        let reply =
            scratch.carrier(rogue(json!({"act": "edit", "edits": edits}))).once(format, &talk.render(format));
        assert_eq!(outputs(format, &reply.messages), expected, "{format}");
        let refusals = reply.outcome.notes.0.iter().filter(|held| held.note.action != "applied");
        assert_eq!(
            Vec::from_iter(refusals.filter_map(|held| held.note.detail.as_deref())),
            Vec::from_iter(refusal)
        );
    }
}

#[track_caller]
fn check(edits: &[Value], expected: [&str; 2], refusal: Option<&str>) {
    check_in(&Format::ALL, &talk(), edits, &expected, refusal);
}

#[test]
fn edits_that_are_apart_or_adjacent_all_apply() {
    check(&[splice(2, 8, 13, "C"), splice(2, 0, 4, "A"), splice(2, 4, 8, "B")], ["ABC", SECOND], None);
    check(&[splice(4, 13, 13, "!"), splice(4, 0, 0, "¡")], [FIRST, "¡four five six!"], None);
}

#[test]
fn an_edit_replaces_those_that_it_contains() {
    check(&[splice(2, 4, 7, "2"), splice(2, 0, 8, "X ")], ["X three", SECOND], None);
}

#[test]
fn a_partial_overlap_drops_the_later_edit() {
    let refusal = Some("it overlaps part of an earlier edit");
    check(&[splice(2, 0, 7, "A"), splice(2, 4, 13, "B")], ["A three", SECOND], refusal);
    check(&[splice(2, 0, 7, "A"), splice(2, 2, 4, "B")], ["A three", SECOND], refusal);
    check(&[splice(2, 0, 7, "A"), splice(2, 3, 3, "B")], ["A three", SECOND], refusal);
}

#[test]
fn an_edit_applies_whole_or_not_at_all() {
    for (second, refusal) in [
        (json!([4, 0, 99, "B"]), "a span lies outside its item"),
        (json!([4, 5, 2, "B"]), "a span lies outside its item"),
        (json!([9, 0, 1, "B"]), "it names an item that does not exist"),
        (json!([0, 0, 1, "B"]), "it lies outside the stage's claims"),
        (json!([2, 2, 5, "B"]), "its changes overlap each other"),
    ] {
        check(&[json!({"splices": [[2, 0, 3, "A"], second]})], [FIRST, SECOND], Some(refusal));
    }
    check(&[json!({})], [FIRST, SECOND], Some("it changes nothing"));
}

#[test]
fn no_text_is_left_blank() {
    let refusal = Some("it would leave the text blank");
    check(&[splice(2, 0, 13, " \n")], [FIRST, SECOND], refusal);
    check(&[splice(2, 0, 3, ""), splice(2, 4, 13, "")], [" two three", SECOND], refusal);
    check(&[splice(2, 4, 7, "2"), splice(2, 0, 13, "")], ["one 2 three", SECOND], refusal);
    check(&[splice(2, 0, 3, "1"), splice(2, 3, 13, "")], ["1", SECOND], None);
}

#[test]
fn nothing_points_at_hidden_text() {
    let (pointer, refusal) = (needing(splice(4, 0, 4, "^"), 2, 4, 7), Some("text that it needs is hidden"));
    check(&[splice(2, 6, 9, "_"), pointer.clone()], ["one tw_hree", SECOND], refusal);
    check(&[splice(2, 7, 13, "_"), pointer], ["one two_", "^ five six"], None);
    check(&[needing(splice(4, 0, 4, "^"), 4, 2, 6)], [FIRST, SECOND], refusal);
    check(&[needing(splice(4, 0, 4, "^"), 2, 0, 99)], [FIRST, SECOND], Some("a span lies outside its item"));
}

#[test]
fn needed_text_is_hidden_only_with_its_dependants() {
    let pointer = || needing(splice(4, 0, 4, "^"), 2, 4, 7);
    check(
        &[pointer(), splice(2, 0, 5, "_")],
        [FIRST, "^ five six"],
        Some("it hides text that another edit needs"),
    );
    check(&[pointer(), json!({"splices": [[2, 0, 13, "A"], [4, 0, 13, "B"]]})], ["A", "B"], None);
    check(&[pointer(), splice(4, 0, 13, "B"), splice(2, 0, 13, "A")], ["A", "B"], None);
}

#[test]
fn only_a_message_of_prose_can_be_removed() {
    let edits = [json!({"remove": 1})];
    let talk = Talk::new("Go").calls([Call::read("a", FIRST), Call::read("b", SECOND)]);
    let refusal = Some("only a message of prose alone can be removed");
    check_in(&[Format::Pi, Format::OpenCode], &talk, &edits, &[FIRST, SECOND], refusal);
    check(&[json!({"remove": 0})], [FIRST, SECOND], Some("the item is not editable"));
    let last = Some("the last message cannot be removed");
    check_in(&Format::ALL, &Talk::new("Go").prose("Done"), &edits, &[], last);
}

#[test]
fn each_text_block_stays_a_block_and_none_is_left_blank() {
    let talk = Talk::new("Go").call(Call { output: vec!["one".into(), "two".into()], ..Call::read("a", "") });
    let formats = [Format::Pi, Format::OpenCodeV2, Format::OpenAi, Format::Anthropic, Format::Responses];
    let check = |edit, expected, refusal| check_in(&formats, &talk, &[edit], &[expected], refusal);
    check(json!({"splices": [[2, 0, 3, "1"], [2, 4, 7, "2"]]}), "1\n2", None);
    check(splice(2, 2, 5, "_"), "one\ntwo", Some("a splice covers the join between two strings"));
    check(splice(2, 4, 7, ""), "one\ntwo", Some("it would leave the text blank"));
}

#[test]
fn a_wrapped_result_stays_json_and_keeps_its_escapes() {
    let wrapped = r#"{"content": "\u017c\ud83c\udffa\/\n\"cut\"\t\u017c", "lines": 1.50}"#;
    let talk = Talk::new("Go").call(Call::read("a", &format!("{wrapped}\n\nA reminder")));
    let edits = json!([splice(2, 8, 13, "[\"\\\n]"), splice(2, 19, 20, "The")]);
    let scratch = Scratch::new();
    let carrier = scratch.carrier(rogue(json!({"act": "edit", "edits": edits})));
    let sent = carrier.once(Format::OpenAi, &talk.render(Format::OpenAi)).messages;
    let expected = r#"{"content": "\u017c\ud83c\udffa\/\n[\"\\\n]\t\u017c", "lines": 1.50}"#;
    assert_eq!(sent[2]["content"], format!("{expected}\n\nThe reminder"));

    let unchanged = outputs(Format::OpenAi, &talk.render(Format::OpenAi));
    let refusal = Some("a splice covers the blank line after a JSON envelope");
    for start in [17, 18] {
        check_in(&Format::ALL, &talk, &[splice(2, start, 20, "_")], &[&unchanged[0]], refusal);
    }
}

#[test]
fn an_on_arrival_edit_of_what_was_sent_never_applies() {
    let scratch = Scratch::new();
    let edits = [splice(2, 0, 3, "1"), splice(4, 0, 4, "4")];
    let carrier = scratch.carrier(rogue(json!({"act": "edit", "after": 5, "edits": edits})));
    let last = carrier.play(Format::Pi, &talk().busy(2), &json!({})).pop().unwrap();
    assert_eq!(outputs(Format::Pi, &last.messages)[..2], [FIRST, "4 five six"]);
}

#[test]
fn a_note_is_never_put_after_an_envelope_that_holds_no_string() {
    let settings = json!({"act": "edit", "edits": [{"timing": "now", "splices": [[2, 0, 0, "note"]]}]});
    for (envelope, expected) in
        [(r#"{"ok": true}"#, r#"{"ok": true}"#), (r#"{"ok": ""}"#, r#"{"ok": "note"}"#)]
    {
        let messages = Talk::new("Go").call(Call::read("a", envelope)).render(Format::OpenAi);
        let reply = Scratch::new().carrier(rogue(settings.clone())).once(Format::OpenAi, &messages);
        assert_eq!(reply.messages[2]["content"], expected, "{:?}", reply.notes());
    }
}
