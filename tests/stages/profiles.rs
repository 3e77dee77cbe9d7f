//! What holds for any session under the profiles that hide text. A failure prints its seed.

use serde_json::json;

use jev_testing::expand::assert_expands;
use jev_testing::sent::{assert_only_results_differ, outputs};
use jev_testing::{Format, Scratch, Talk, Turn, generate, recall_key, slow_fields};

const TURNS: usize = 40;

/// Both profiles, with limits that the generator's short files and sessions reach.
fn check(mut property: impl FnMut(Format, &Talk, &Scratch)) {
    for (seed, format) in generate::seeds().zip(Format::ALL.into_iter().cycle()) {
        for (profile, limits) in
            [("balanced", ""), ("lean", "arrival_bytes = 500\nbound_arrival_bytes = 500")]
        {
            println!("seed {seed}, {format}, {profile}");
            let scratch = Scratch::new();
            scratch.configure(format!(
                "deadline_ms = 60000\nprofile = '{profile}'\n\
                 [stages.trim]\nread_calls = 2\nturn_calls = 2\nwrite_calls = 2\n{limits}"
            ));
            property(format, &generate::talk(seed, TURNS), &scratch);
        }
    }
}

#[test]
fn every_gap_is_marked_every_pointer_holds_and_every_cut_can_be_recalled() {
    check(|format, talk, scratch| {
        let carrier = scratch.carrier(json!({}));
        let replies = carrier.play_slowly(format, talk, "gpt-5");
        for (request, reply) in talk.requests().zip(&replies) {
            assert_expands(format, &request.render(format), &reply.messages);
        }
        let (original, sent) = (talk.render(format), &replies.last().unwrap().messages);
        assert_only_results_differ(format, &original, sent);
        let pairs = outputs(format, &original).into_iter().zip(outputs(format, sent));
        let cut: Vec<_> = pairs.filter(|(_, sent)| sent.contains("[jev: output ")).collect();
        assert!(!cut.is_empty());
        for (original, sent) in cut {
            let arguments = json!({"ref": recall_key(&sent)}).to_string();
            assert_eq!(
                carrier.latest(|conversation| carrier.bus.recall(Some(conversation), &arguments)),
                original
            );
        }
    });
}

#[test]
fn what_was_sent_changes_only_in_an_announced_batch_even_across_restarts() {
    check(|format, talk, scratch| {
        let (mut carrier, mut sent, mut batches) = (scratch.carrier(json!({})), Vec::new(), 0);
        for (number, request) in talk.requests().enumerate() {
            if number % 7 == 0 {
                carrier = scratch.carrier(json!({}));
            }
            let send = || carrier.send_with(format, &request.render(format), slow_fields(number, "gpt-5"));
            let reply = send();
            assert_eq!(reply.rewrote().is_none(), reply.messages.starts_with(&sent), "request {number}");
            assert!(send().messages == reply.messages, "a retry of request {number} differs");
            batches += usize::from(reply.rewrote().is_some());
            sent = reply.messages;
        }
        assert!(batches > 0);
    });
}

#[test]
fn a_bound_model_sees_earlier_text_change_only_at_a_new_prompt() {
    check(|format, talk, scratch| {
        let replies = scratch.carrier(json!({})).play_slowly(format, talk, "claude-fable-5-1");
        for (pair, request) in replies.windows(2).zip(talk.requests().skip(1)) {
            let is_prompt = matches!(request.0.last(), Some(Turn::User(_)));
            assert!(is_prompt || pair[1].messages.starts_with(&pair[0].messages));
        }
        assert_expands(format, &talk.render(format), &replies.last().unwrap().messages);
    });
}

#[test]
fn a_fork_or_a_rewind_gets_the_cuts_of_its_own_past() {
    check(|format, talk, scratch| {
        let carrier = scratch.carrier(json!({}));
        let replies = carrier.play_slowly(format, talk, "gpt-5");
        for (number, request) in talk.requests().enumerate().skip(4).step_by(9) {
            let original = request.user("Try another way").render(format);
            for session in [format!("fork {number}"), "s1".into()] {
                let mut fields = slow_fields(number, "gpt-5");
                fields["session"] = session.into();
                let reply = carrier.send_with(format, &original, fields);
                assert!(reply.rewrote().is_some() || reply.messages.starts_with(&replies[number].messages));
                assert_expands(format, &original, &reply.messages);
            }
        }
    });
}
