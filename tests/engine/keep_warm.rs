//! The pings that a request is given.

use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Style, Talk, listing};

const MINUTE: u64 = 60_000;
const MARKED: Style = Style { cache_marker: true, drops_thinking: false };

/// The pings for the last of a conversation's requests, each of which follows one of these pauses.
fn times(scratch: &Scratch, name: &str, pauses: &[u64], fields: &Value) -> u32 {
    let carrier = scratch.carrier(json!({}));
    let (mut talk, mut now, mut plan) =
        (Talk::new(name).call(Call::read("a", &listing(name, 2000))), 0, None);
    for pause in pauses {
        (talk, now) = (talk.busy(1), now + pause);
        let mut snapshot = json!({"session": name, "model": "claude-opus-5-6", "now": now});
        snapshot.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        plan = carrier
            .send_with(Format::Anthropic, &talk.render_as(Format::Anthropic, MARKED), snapshot)
            .outcome
            .keep_warm;
    }
    assert!(plan.is_none_or(|plan| plan.every_ms == 280_000));
    plan.map_or(0, |plan| plan.times)
}

#[test]
fn a_short_conversation_risks_one_ping_and_one_that_pings_have_served_gets_six_at_most() {
    assert_eq!(times(&Scratch::new(), "a", &[1000; 2], &json!({})), 1);
    assert_eq!(times(&Scratch::new(), "a", &[0, 7 * MINUTE, 30 * MINUTE, 1000], &json!({})), 6);
}

#[test]
fn a_user_whose_pauses_outlast_all_pings_gets_none_in_the_next_conversation_either() {
    let scratch = Scratch::new();
    assert_eq!(times(&scratch, "a", &[120 * MINUTE; 40], &json!({})), 0);
    assert_eq!(times(&scratch, "b", &[1000; 2], &json!({})), 0);
}

#[test]
fn there_is_none_when_it_is_switched_off_or_the_model_is_not_claude() {
    for fields in [json!({"keep_warm": false}), json!({"model": "gpt-6.3-astra"})] {
        assert_eq!(times(&Scratch::new(), "a", &[1000; 2], &fields), 0);
    }
    let scratch = Scratch::new();
    scratch.configure("keep_warm = false");
    assert_eq!(times(&scratch, "a", &[1000; 2], &json!({})), 0);
}
