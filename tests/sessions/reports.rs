//! Faults that users of other pruners have met, each in every format.

use serde_json::{Value, json};

use jev_testing::expand::assert_lossless;
use jev_testing::sent::{assert_only_results_differ, exchanges, outputs};
use jev_testing::{Call, Format, Scratch, Talk, Turn, listing, numbered, rogue};

/// `expect` gets the last request as it came and as it was sent.
fn check(talk: &Talk, expect: impl Fn(Format, &[Value], &[Value])) {
    for format in Format::ALL {
        let scratch = Scratch::new();
        let sent = scratch.carrier(json!({})).play(format, talk, &json!({})).pop().unwrap().messages;
        assert_lossless(format, &talk.render(format), &sent);
        expect(format, &talk.render(format), &sent);
    }
}

fn read_twice(text: &str) -> Talk {
    Talk::new("Fix it").call(Call::read("src/kiln.rs", text)).busy(1).call(Call::read("src/kiln.rs", text))
}

/// Approves all the prose that view offers, and returns what is sent then.
fn pruned(format: Format, talk: &Talk) -> Vec<Value> {
    let scratch = Scratch::new();
    scratch.write("talk.json", talk.snapshot(format));
    scratch.run(&["prune", "plan", "talk.json"]).ok();
    scratch.run(&["prune", "apply", "talk.json"]).ok();
    scratch.run(&["run", "talk.json"]).messages()
}

#[test]
fn a_small_duplicate_that_ages_never_breaks_the_cache() {
    let talk = read_twice(&listing("kiln", 7)).busy(20).prose("Done").user("Next").busy(20);
    for format in Format::ALL {
        let scratch = Scratch::new();
        let replies = scratch.carrier(json!({})).play(format, &talk, &json!({}));
        assert!(replies.windows(2).all(|pair| pair[1].messages.starts_with(&pair[0].messages)));
        assert!(outputs(format, &replies[3].messages)[2].starts_with("[jev: "));
    }
}

#[test]
fn output_that_is_fed_back_comes_out_byte_for_byte() {
    let text = listing("kiln", 30);
    let talk = read_twice(&text).busy(1).call(Call::read("src/kiln.rs", &numbered(&text, 1)));
    for format in Format::ALL {
        let scratch = Scratch::new();
        let first = scratch.pipe(&["run", "-"], talk.snapshot(format));
        let second = scratch.pipe(&["run", "--format", format.name(), "-"], first.ok());
        let messages = |result: &str| result.split(",\"notes\":").next().unwrap().to_owned();
        assert_eq!(first.ok().matches("[jev: ").count(), 2);
        assert_eq!(messages(second.ok()), messages(first.ok()));
    }
}

#[test]
fn old_prose_beside_thinking_stays_as_it_was() {
    let thought =
        Turn::Model { thinking: Some("Hm".into()), text: Some("It is hot.".into()), calls: Vec::new() };
    let around = |middle: Talk| middle.user("And?").busy(10);
    let start = || Talk::new("Check the kiln").then(thought.clone()).user("Why?");
    for format in Format::ALL {
        let talk = around(start().prose("Plain chatter."));
        let mut expected = talk.render(format);
        expected.retain(|message| !message.to_string().contains("Plain chatter."));
        assert_eq!(json!(pruned(format, &talk)).to_string(), json!(expected).to_string());
    }
}

#[test]
fn removing_prose_leaves_every_call_its_result() {
    let calls = vec![Call::shell("ls", "kiln.rs")];
    let talk = Talk::new("Look").then(Turn::Model { thinking: None, text: Some("Looking.".into()), calls });
    let talk = talk.prose("Plain chatter.").user("Go on").busy(10);
    for format in Format::ALL {
        let sent = pruned(format, &talk);
        assert!(sent.len() < talk.render(format).len());
        assert_eq!(exchanges(format, &sent), exchanges(format, &talk.render(format)));
    }
}

#[test]
fn calls_that_share_an_id_keep_their_own_results() {
    let (files, date) = (listing("file", 20), listing("date", 20));
    let call = |command, output| Call::shell(command, output).with_id("bash:0");
    let talk = Talk::new("Go").call(call("ls", &files)).call(call("date", &date)).call(call("ls .", &files));
    check(&talk, |format, _, sent| {
        let pointer = "[jev: 20 lines same as output lines 1-20 of bash, 2 calls back]\n";
        assert_eq!(outputs(format, sent), [&files, &date, pointer]);
    });
}

#[test]
fn arguments_are_never_cut_even_when_they_repeat() {
    let text = listing("kiln", 20);
    let talk = read_twice(&text).call(Call::write("a.rs", &text)).call(Call::write("b.rs", &text)).busy(20);
    check(&talk, |format, original, sent| {
        assert_ne!(original, sent);
        assert_only_results_differ(format, original, sent);
    });
}

#[test]
fn no_cut_falls_inside_a_character() {
    let text: String = (0..20).map(|line| format!("🏺{line}👩‍👩‍👧 zażółć 漢字🏺\n")).collect();
    let wrap =
        |head: &str| format!("{{\"content\": \"\\ud83c\\udffa{head}\\n{}🏺\"}}", text.replace('\n', "\\n"));
    let talk = Talk::new("Go").call(Call::read("a", &wrap("a"))).call(Call::read("b", &wrap("b")));
    check(&talk, |format, _, sent| {
        let pointer = "[jev: 21 lines same as output lines 2-22 of read a, 1 call back]";
        assert_eq!(outputs(format, sent)[1], format!("🏺b\n{pointer}"));
    });
    for format in Format::ALL {
        let (scratch, messages) =
            (Scratch::new(), Talk::new("Go").call(Call::read("a", &text)).render(format));
        let reply = scratch.carrier(rogue(json!({"act": "split"}))).send(format, &messages);
        assert_eq!(reply.notes(), ["rogue: refused 1 (a span splits a character)"]);
        assert_eq!(reply.messages, messages);
    }
}

#[test]
fn a_pointer_is_plainly_not_file_text_and_names_its_target() {
    check(&read_twice(&numbered(&listing("kiln", 30), 1)), |format, _, sent| {
        let pointer = "[jev: lines 1-30 same as in read kiln.rs, 2 calls back]\n";
        assert_eq!(outputs(format, sent)[2], pointer);
    });
}

#[test]
fn asking_again_for_a_shortened_result_gets_it_in_full() {
    let text = listing("kiln", 30);
    check(&read_twice(&text).call(Call::read("src/kiln.rs", &text)), |format, _, sent| {
        assert_ne!(outputs(format, sent)[2], text);
        assert_eq!(outputs(format, sent)[3], text);
    });
}

#[test]
fn search_hits_keep_their_own_numbers() {
    let text = listing("kiln", 30);
    let lines: Vec<&str> = text.lines().collect();
    let hits =
        |numbers: [usize; 4]| numbers.map(|number| format!("{number}:{}\n", lines[number - 1])).concat();
    let talk = Talk::new("Go").call(Call::read("kiln.rs", &numbered(&text, 1)));
    let talk = talk.call(Call::shell("grep -n a kiln.rs", &hits([3, 9, 10, 22])));
    check(&talk, |_, original, sent| assert_eq!(original, sent));
    check(&talk.call(Call::shell("grep -n b kiln.rs", &hits([5, 6, 7, 8]))), |format, _, sent| {
        let pointer = "[jev: lines 5-8 same as in read kiln.rs, 2 calls back]\n";
        assert_eq!(outputs(format, sent)[2], pointer);
    });
}

#[test]
fn results_with_equal_text_keep_their_different_images() {
    let shot =
        |image: &str| Call { image: Some(image.into()), ..Call::read("page.png", &listing("page", 30)) };
    let talk = |second: Call| Talk::new("Look").call(shot("b25l")).busy(1).call(second);
    check(&talk(shot("dHdv")), |format, _, sent| {
        let output = outputs(format, sent).split_off(2);
        assert!(output[0].starts_with("[jev: 30 lines "), "{output:?}");
        assert_eq!(sent, talk(Call { output, ..shot("dHdv") }).render(format));
    });
}
