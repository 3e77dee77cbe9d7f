//! What holds for any session, in every format. A failure prints its seed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use jev_testing::expand::assert_lossless;
use jev_testing::sent::{assert_only_results_differ, outputs};
use jev_testing::{Carrier, Format, Scratch, Style, Talk, Turn, generate};

const TURNS: usize = 24;

fn check(mut property: impl FnMut(Format, &Talk, &Scratch)) {
    for seed in generate::seeds() {
        for format in Format::ALL {
            println!("seed {seed}, {format}");
            property(format, &generate::talk(seed, TURNS), &Scratch::new());
        }
    }
}

fn last_sent(carrier: &Carrier, format: Format, talk: &Talk, session: &str) -> Vec<Value> {
    carrier.play(format, talk, &json!({"session": session})).pop().unwrap().messages
}

#[track_caller]
fn assert_starts_with(sent: &[Value], earlier: &[Value]) {
    for (at, earlier) in earlier.iter().enumerate() {
        assert_eq!(sent[at].to_string(), earlier.to_string(), "message {at} changed");
    }
}

#[test]
fn no_stage_means_no_change() {
    check(|format, talk, scratch| {
        let messages = json!(talk.render(format)).to_string();
        let (result, _) = scratch.carrier(json!({"stages": []})).transform(&talk.snapshot(format)).unwrap();
        assert!(result.starts_with(&format!("{{\"messages\":{messages},")));
    });
}

#[test]
fn the_original_can_be_rebuilt_from_the_request_alone() {
    let mut forms = BTreeSet::new();
    check(|format, talk, scratch| {
        let (original, carrier) = (talk.render(format), scratch.carrier(json!({})));
        for sent in [last_sent(&carrier, format, talk, "s1"), carrier.once(format, &original).messages] {
            assert_only_results_differ(format, &original, &sent);
            let notes = assert_lossless(format, &original, &sent);
            assert!(!notes.is_empty());
            let form =
                |note: &String| note.split("same as ").nth(1).unwrap().split(' ').next().unwrap().to_owned();
            forms.extend(notes.iter().map(form));
        }
    });
    assert!(
        ["applied", "bare", "in", "input", "lines", "output"].iter().all(|form| forms.contains(*form)),
        "{forms:?}"
    );
}

/// Together they may find more the second time, where two results differed only in their colours.
#[test]
fn running_a_stage_on_its_output_changes_nothing() {
    check(|format, talk, scratch| {
        for stage in ["tidy", "dedup"] {
            let carrier = scratch.carrier(json!({"stages": [stage]}));
            let once = carrier.once(format, &talk.render(format)).messages;
            assert_starts_with(&carrier.once(format, &once).messages, &once);
        }
    });
}

#[test]
fn growing_a_history_leaves_what_was_sent() {
    check(|format, talk, scratch| {
        let replies = scratch.carrier(json!({})).play(format, talk, &json!({}));
        replies.windows(2).for_each(|pair| assert_starts_with(&pair[1].messages, &pair[0].messages));
    });
}

#[test]
fn moving_cache_markers_and_dropped_thinking_leave_what_was_sent() {
    check(|format, talk, scratch| {
        let steady = Scratch::new();
        let expected = steady.carrier(json!({})).play(format, talk, &json!({}));
        let carrier = scratch.carrier(json!({}));
        for (request, expected) in talk.requests().zip(expected) {
            let original = request.render_as(format, Style { cache_marker: true, drops_thinking: true });
            let sent = carrier.send(format, &original).messages;
            assert_only_results_differ(format, &original, &sent);
            assert_eq!(outputs(format, &sent), outputs(format, &expected.messages));
        }
    });
}

#[test]
fn a_restart_or_a_retry_changes_nothing() {
    check(|format, talk, scratch| {
        let steady = Scratch::new();
        let expected = steady.carrier(json!({})).play(format, talk, &json!({}));
        let mut carrier = scratch.carrier(json!({}));
        for (number, (request, expected)) in talk.requests().zip(expected).enumerate() {
            for attempt in 0..2 {
                if (number + attempt) % 5 == 0 {
                    carrier = scratch.carrier(json!({}));
                }
                assert_starts_with(
                    &carrier.send(format, &request.render(format)).messages,
                    &expected.messages,
                );
            }
        }
    });
}

#[test]
fn a_fork_or_a_rewind_keeps_its_own_past() {
    check(|format, talk, scratch| {
        let carrier = scratch.carrier(json!({}));
        let trunk = carrier.play(format, talk, &json!({}));
        let (at, shared) = talk.requests().enumerate().nth(trunk.len() / 2).unwrap();
        // The rest of the session, backwards, is another future that repeats the same files.
        let has_calls = |turn: &&Turn| matches!(turn, Turn::Model { calls, .. } if !calls.is_empty());
        let future = talk.0[shared.0.len()..].iter().rev().filter(has_calls);
        let branch = future.cloned().fold(shared.clone().user("Try another way"), Talk::then);
        for session in ["fork", "s1"] {
            let mut sent = trunk[at].messages.clone();
            for request in branch.requests().skip(at + 1) {
                let original = request.render(format);
                let reply = carrier.send_with(format, &original, json!({"session": session}));
                assert_starts_with(&reply.messages, &sent);
                assert_lossless(format, &original, &reply.messages);
                sent = reply.messages;
            }
        }
        let end = &trunk.last().unwrap().messages;
        assert_starts_with(&carrier.send(format, &talk.render(format)).messages, end);
    });
}

#[test]
fn when_the_harness_drops_old_turns_nothing_points_at_them() {
    check(|format, talk, scratch| {
        let carrier = scratch.carrier(json!({}));
        carrier.play(format, talk, &json!({}));
        for start in [&talk.0[..1], &Talk::new("A summary of the work so far").0] {
            let compacted = Talk([start, &talk.0[TURNS / 2..]].concat()).render(format);
            assert_lossless(format, &compacted, &carrier.send(format, &compacted).messages);
        }
    });
}
