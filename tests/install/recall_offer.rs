//! When a plugin shows the model `jev_recall`, and what `/prune` offers without it.

use jev_testing::{Call, Format, Scratch, Talk, Turn, chatter};
use serde_json::json;

fn choose(scratch: &Scratch, profile: &str) {
    scratch.configure(format!("deadline_ms = 60000\nprofile = '{profile}'"));
}

#[test]
fn a_conversation_keeps_the_tool_and_gains_it_unless_its_thinking_is_bound() {
    let thought = Turn::Model { thinking: Some("Hm.".into()), text: Some("Done.".into()), calls: Vec::new() };
    let messages = Talk::new("Go").then(thought).user("Next").render(Format::Anthropic);
    for (model, gains) in [("gpt-5", true), ("claude-opus-5-6", false)] {
        let scratch = Scratch::new();
        assert_eq!(scratch.carrier(json!({})).bus.offers_recall("old"), Some(false));

        choose(&scratch, "balanced");
        let carrier = scratch.carrier(json!({}));
        assert_eq!(["old", "new"].map(|session| carrier.bus.offers_recall(session)), [None, Some(true)]);
        carrier.send_with(
            Format::Anthropic,
            &messages,
            json!({"session": "old", "model": model, "peek": true}),
        );
        assert_eq!(carrier.bus.offers_recall("old"), Some(gains));

        choose(&scratch, "lossless");
        let offers =
            ["old", "new", "newer"].map(|session| scratch.carrier(json!({})).bus.offers_recall(session));
        assert_eq!(offers, [gains, true, false].map(Some));
    }
}

#[test]
fn prune_counts_on_the_tool_for_the_next_profile_and_offers_no_loss() {
    let scratch = Scratch::new();
    let build = |talk: Talk, step| talk.call(Call::shell(&format!("make {step}"), &chatter(step, 200)));
    let talk = (0..20).fold(Talk::new("Start").prose("Swept the floor."), build).user("Next");
    let carrier = scratch.carrier(json!({}));
    carrier.send_with(Format::Pi, &talk.render(Format::Pi), json!({"tools": []}));
    let shown = carrier.prune("");
    assert!(shown.contains("kB more: /prune balanced") && !shown.contains("To approve"), "{shown}");
    assert!(carrier.prune("apply").contains("there is no plan"));
    let asked_for = carrier.latest(|conversation| carrier.bus.preview(conversation, "Next").unwrap());
    assert_eq!(asked_for.ready().count(), 1);
}
