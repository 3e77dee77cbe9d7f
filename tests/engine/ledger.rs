//! What was sent is sent again, whatever happens to the process, the stage or the files.

use std::fs;

use serde_json::{Value, json};

use jev_testing::expand::assert_lossless;
use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, listing};

const FORMAT: Format = Format::Anthropic;

/// Its second and fourth results repeat the first and third.
fn talk() -> Talk {
    let twice = |talk: Talk, name| {
        let text = listing(name, 20);
        talk.call(Call::read(name, &text)).call(Call::shell(&format!("cat {name}"), &text))
    };
    twice(twice(Talk::new("Go"), "first"), "second")
}

fn shortened(sent: &[Value]) -> Vec<usize> {
    let outputs = outputs(FORMAT, sent).into_iter().enumerate();
    outputs.filter(|(_, output)| output.contains("[jev: ")).map(|(at, _)| at).collect()
}

/// Beside it lies the small file of the opening words.
fn ledger_of(scratch: &Scratch) -> std::path::PathBuf {
    scratch.files("home/ledger").into_iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap()
}

fn played() -> Scratch {
    let scratch = Scratch::new();
    let last = scratch.carrier(json!({})).play(FORMAT, &talk(), &json!({})).pop().unwrap();
    assert_eq!(shortened(&last.messages), [1, 3]);
    scratch
}

/// A new process sends the talk, one call longer.
#[track_caller]
fn check(scratch: &Scratch, options: Value, expected: &[usize]) {
    let original = talk().busy(1).render(FORMAT);
    let sent = scratch.carrier(options).send(FORMAT, &original).messages;
    assert_lossless(FORMAT, &original, &sent);
    assert_eq!(shortened(&sent), expected);
}

#[track_caller]
fn check_damage(damage: impl Fn(String) -> String, expected: &[usize]) {
    let scratch = played();
    let ledger = &ledger_of(&scratch);
    fs::write(ledger, damage(fs::read_to_string(ledger).unwrap())).unwrap();
    // The second time reads what the first wrote after the damage.
    check(&scratch, json!({}), expected);
    check(&scratch, json!({"stages": []}), expected);
}

#[test]
fn edits_replay_without_their_stage_and_when_switched_off() {
    let scratch = played();
    check(&scratch, json!({"stages": []}), &[1, 3]);
    scratch.configure("enabled = false");
    let longer = talk().call(Call::read("third", &listing("first", 20)));
    let reply = scratch.carrier(json!({})).send(FORMAT, &longer.render(FORMAT));
    assert_eq!(shortened(&reply.messages), [1, 3]);
    assert!(reply.notes()[0].starts_with("jev: off ("));
}

#[test]
fn a_history_that_was_sent_before_we_came_is_left_alone() {
    check(&Scratch::new(), json!({}), &[]);
}

#[test]
fn a_torn_last_line_loses_only_its_own_request() {
    check_damage(|text| text[..text.len() - 30].into(), &[1]);
    check_damage(|text| text + "[\"00ab\",{\"v\":1,\"sess", &[1, 3]);
}

#[test]
fn a_garbled_line_is_never_believed() {
    check_damage(|text| text.replace("of read second", "of read secand"), &[1]);
    check_damage(|text| text.replace("of read first", "of read farst"), &[3]);
    check_damage(|text| text.replace("\n\n", "\n\0\0\0 not a record\n[\"1\",{}]\n"), &[1, 3]);
    check_damage(|_| String::new(), &[]);
}

#[test]
fn a_running_process_sends_and_records_again_what_its_ledger_has_lost() {
    let requests: Vec<_> = talk().requests().map(|request| request.render(FORMAT)).collect();
    for (sent, is_deleted) in [(2, true), (4, true), (2, false), (3, false)] {
        let scratch = Scratch::new();
        let carrier = scratch.carrier(json!({}));
        requests[..sent].iter().for_each(|request| drop(carrier.send(FORMAT, request)));
        let file = &ledger_of(&scratch);
        let text = fs::read_to_string(file).unwrap();
        let without_last = &text[..text.trim_end().rfind('\n').unwrap()];
        if is_deleted { fs::remove_file(file) } else { fs::write(file, without_last) }.unwrap();
        let replies: Vec<_> = requests[sent..].iter().map(|request| carrier.send(FORMAT, request)).collect();
        assert_eq!(shortened(&replies.last().unwrap().messages), [1, 3], "after {sent}");
        check(&scratch, json!({}), &[1, 3]);
    }
}

#[test]
fn one_bad_byte_anywhere_changes_nothing_or_draws_one_warning() {
    let scratch = played();
    let (file, next) = (&ledger_of(&scratch), talk().busy(1).render(FORMAT));
    let (whole, mut warned) = (fs::read(file).unwrap(), 0);
    let restarted = || scratch.carrier(json!({"stages": []})).send(FORMAT, &next);
    for at in 0..whole.len() {
        let mut garbled = whole.clone();
        garbled[at] ^= 1;
        fs::write(file, garbled).unwrap();
        let (first, second) = (restarted(), restarted());
        assert_eq!(
            first.outcome.warnings.len(),
            usize::from(shortened(&first.messages) != [1, 3]),
            "byte {at}"
        );
        assert!(!shortened(&first.messages).is_empty(), "byte {at} lost both edits");
        assert_eq!((second.messages, second.outcome.warnings.len()), (first.messages, 0), "byte {at}");
        warned += first.outcome.warnings.len();
    }
    assert!((1..whole.len()).contains(&warned));
}

#[test]
fn a_ledger_that_lost_its_end_draws_a_warning() {
    let scratch = played();
    let whole = fs::read(ledger_of(&scratch)).unwrap();
    fs::write(ledger_of(&scratch), &whole[..whole.len() - 40]).unwrap();
    let reply = scratch.carrier(json!({})).send(FORMAT, &talk().busy(1).render(FORMAT));
    assert_eq!((shortened(&reply.messages), reply.outcome.warnings.len()), (vec![1], 1));
}

#[test]
fn runs_that_share_only_a_prompt_share_only_the_records_of_that() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({}));
    for run in 0..3 {
        let talk = Talk::new("Go").call(Call::shell("ls", "a").with_id(&format!("id{run}"))).busy(2);
        carrier.play(FORMAT, &talk, &json!({"session": format!("run {run}")}));
    }
    let records = |file| fs::read_to_string(file).unwrap().split_whitespace().count();
    let mut counts = Vec::from_iter(scratch.files("home/ledger").iter().map(records));
    counts.sort();
    assert_eq!(counts, [3, 4, 4, 4]);
}

#[test]
fn with_a_home_that_cannot_be_written_nothing_is_edited_and_the_user_is_told_once() {
    let scratch = Scratch::new();
    scratch.write("home/ledger", "a file in the folder's place");
    let replies = scratch.carrier(json!({})).play(FORMAT, &talk(), &json!({}));
    let last = replies.last().unwrap();
    assert_eq!(last.messages, talk().render(FORMAT));
    assert_eq!(last.outcome.stats.bytes_after, last.outcome.stats.bytes_before);
    assert!(matches!(&last.notes()[..], [note] if note.starts_with("jev: unrecorded (cannot use ledger/")));
    let warnings: Vec<_> = replies.iter().flat_map(|reply| &reply.outcome.warnings).collect();
    assert!(matches!(warnings[..], [one] if one.ends_with("check the disk, or set JEV_WASM_HOME")));
}

#[test]
fn two_processes_can_take_turns() {
    let scratch = Scratch::new();
    let carriers = [scratch.carrier(json!({})), scratch.carrier(json!({}))];
    let mut sent = Vec::new();
    for (request, carrier) in talk().busy(2).requests().zip(carriers.iter().cycle()) {
        let next = carrier.send(FORMAT, &request.render(FORMAT)).messages;
        assert!(next.starts_with(&sent));
        sent = next;
    }
    assert_eq!(shortened(&sent), [1, 3]);
}

#[test]
fn edits_outlive_a_reminder_that_the_next_request_lacks() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({}));
    for request in talk().requests().skip(1) {
        carrier.send(FORMAT, &request.user("<reminder>Use the todo list</reminder>").render(FORMAT));
    }
    check(&scratch, json!({}), &[1, 3]);
}

#[test]
fn edits_outlive_a_changing_system_prompt() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({}));
    let send = |(minute, request): (usize, Talk)| {
        let system = json!({"role": "system", "content": format!("It is 12:0{minute}")});
        carrier.send(FORMAT, &[vec![system], request.render(FORMAT)].concat()).messages
    };
    let sent: Vec<_> = talk().requests().enumerate().map(send).collect();
    assert_eq!(shortened(&sent[4]), [1, 3]);
}

#[test]
fn when_the_harness_clears_a_target_the_full_text_returns() {
    let (scratch, mut messages) = (played(), talk().busy(1).render(FORMAT));
    messages[6]["content"][0]["content"] = json!("[Old tool result content cleared]");
    let sent = scratch.carrier(json!({})).send(FORMAT, &messages).messages;
    assert_eq!(shortened(&sent), [1]);
}

#[test]
fn a_summariser_gets_no_pointer_and_neither_it_nor_a_peek_is_recorded() {
    let scratch = played();
    let ledger = || fs::read(ledger_of(&scratch)).unwrap();
    let (before, carrier) = (ledger(), scratch.carrier(json!({})));
    let longer = talk().call(Call::read("third", &listing("first", 20))).render(FORMAT);
    assert_eq!(carrier.send_with(FORMAT, &longer, json!({"compaction": true})).messages, longer);
    assert_eq!(shortened(&carrier.send_with(FORMAT, &longer, json!({"peek": true})).messages), [1, 3]);
    assert_eq!(ledger(), before);
    assert_eq!(shortened(&carrier.send(FORMAT, &longer).messages), [1, 3, 4]);
}

#[test]
fn the_ledger_is_private_and_holds_no_text() {
    let scratch = played();
    let ledger = &ledger_of(&scratch);
    assert!(!fs::read_to_string(ledger).unwrap().contains("measure"));
    #[cfg(unix)]
    for path in [ledger, &scratch.path("home/ledger")] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o077, 0);
    }
}

#[test]
fn a_stream_keeps_its_edits_from_one_process_to_the_next() {
    let scratch = Scratch::new();
    let lines: Vec<String> = talk().requests().map(|request| request.snapshot(FORMAT)).collect();
    scratch.pipe(&["run", "--stream"], lines.join("\n")).ok();
    let sent = scratch.pipe(&["run", "--stream"], talk().busy(1).snapshot(FORMAT)).messages();
    assert_eq!(shortened(&sent), [1, 3]);
}
