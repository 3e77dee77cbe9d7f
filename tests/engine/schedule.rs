//! When text that was already sent may change.

use jev_engine::config::{Config, Profile};
use jev_engine::provider::cache::{Billed, Observed, Terms};
use jev_engine::provider::models::Model;
use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, HOUR, Scratch, Talk, Turn, listing, rogue};

/// A result, `ballast` lines that no stage may cut, and then `calls` calls of two messages each.
fn talk(ballast: usize, calls: usize) -> Talk {
    let prompt = format!("Go\n{}", listing("ballast", ballast));
    Talk::new(&prompt).call(Call::read("a", &listing("old", 100))).busy(calls)
}

/// Plays the talk beside a stage that would cut the first result when it pays, and gives the reason
/// for doing so in the last request, which has these `fields`.
#[track_caller]
fn check(talk: &Talk, fields: Value, expected: Option<&str>) {
    let edit = json!({"timing": "when-it-pays", "splices": [[2, 0, listing("old", 100).len(), "cut"]]});
    let mut requests: Vec<Talk> = talk.requests().collect();
    let last = requests.pop().unwrap().render(Format::Pi);
    let scratch = Scratch::new();
    let quiet = scratch.carrier(json!({"stages": []}));
    requests.iter().for_each(|request| {
        drop(quiet.send_with(Format::Pi, &request.render(Format::Pi), json!({"now": 0})))
    });
    let reply =
        scratch.carrier(rogue(json!({"act": "edit", "edits": [edit]}))).send_with(Format::Pi, &last, fields);
    assert_eq!(reply.rewrote(), expected);
    assert_eq!(outputs(Format::Pi, &reply.messages)[0] == "cut", expected.is_some());
}

#[test]
fn a_batch_waits_until_the_cache_is_cold() {
    check(&talk(2000, 10), json!({"now": HOUR - 1}), None);
    check(&talk(2000, 10), json!({"now": HOUR}), Some("the cache is cold"));
}

#[test]
fn the_cache_lives_as_long_as_the_request_or_else_the_model_says() {
    let marker = |ttl: &str| json!({"cache_control": {"type": "ephemeral", "ttl": ttl}});
    for (mut fields, lifetime) in [
        (marker("5m"), HOUR / 12),
        (marker("1h"), HOUR),
        (json!({"cache_seconds": 90}), 90_000),
        (json!({"model": "gpt-6.3-astra"}), HOUR / 2),
        (json!({"model": "gpt-6.3-astra", "prompt_cache_options": {"ttl": "12h"}}), 12 * HOUR),
    ] {
        for (now, expected) in [(lifetime - 1, None), (lifetime, Some("the cache is cold"))] {
            fields["now"] = now.into();
            check(&talk(2000, 10), fields.clone(), expected);
        }
    }
}

#[test]
fn with_a_short_cache_a_batch_has_to_repay_sooner() {
    check(&talk(35, 10), json!({"now": 1, "cache_seconds": 600}), None);
    check(&talk(20, 10), json!({"now": 1, "cache_seconds": 600}), Some("the saving repays the rewrite"));
    check(&talk(20, 10), json!({"now": 1, "cache_seconds": 300}), None);
}

#[test]
fn a_dearer_write_needs_a_larger_saving() {
    check(&talk(10, 10), json!({"now": 1}), Some("the saving repays the rewrite"));
    check(&talk(10, 10), json!({"now": 1, "cache_write": 8}), None);
}

#[test]
fn what_replies_show_of_the_cache_outranks_what_was_said() {
    let terms = Terms { read: 0.1, write: 1.25, lifetime_ms: Some(HOUR / 12) };
    let after = |replies: &[(u64, u64, u64)]| {
        let mut observed = Observed::default();
        for &(idle_ms, read, written) in replies {
            observed.hear(Billed { all: 50_000, read, written }, Some(idle_ms));
        }
        terms.corrected_by(&observed)
    };
    assert_eq!(after(&[(0, 0, 50_000), (1, 50_000, 0), (HOUR, 0, 50_000)]), terms);
    assert_eq!(after(&[(0, 0, 50_000), (HOUR / 2, 50_000, 0)]).warmth(HOUR / 2), 1.0);
    assert_eq!(after(&[(1, 0, 0); 3]), Terms { read: 1.0, write: 1.0, lifetime_ms: Some(0) });
}

#[test]
fn a_request_that_is_sent_again_keeps_the_cache_warm() {
    let (scratch, talk) = (Scratch::new(), talk(2000, 10).user("Next").busy(20));
    let carrier = scratch.carrier(json!({"profile": "balanced"}));
    let send = |now| {
        carrier.send_with(
            Format::Pi,
            &talk.render(Format::Pi),
            json!({"now": now, "tools": ["jev_recall"], "cache_seconds": 3600}),
        )
    };
    assert!((0..6).all(|halves| send(halves * HOUR / 2).rewrote().is_none()));
    assert_eq!(send(4 * HOUR).rewrote(), Some("the cache is cold"));
}

#[test]
fn a_batch_goes_when_it_repays_the_rewrite() {
    check(&talk(0, 10), json!({"now": 1}), Some("the saving repays the rewrite"));
    check(&talk(200, 10), json!({"now": 1}), None);
}

#[test]
fn a_batch_goes_before_a_compaction_if_it_puts_that_off() {
    let fields = || json!({"now": 1, "near_limit": true});
    check(&talk(200, 10), fields(), Some("the harness is about to compact"));
    check(&talk(2000, 10), fields(), None);
}

#[test]
fn a_batch_never_touches_the_newest_16_messages() {
    check(&talk(0, 7).user("Go on"), json!({"now": HOUR, "near_limit": true}), None);
    check(&talk(0, 8), json!({"now": HOUR}), Some("the cache is cold"));
}

#[test]
fn a_model_that_binds_its_thinking_gets_no_batch_within_a_turn() {
    let cold = Some("the cache is cold");
    let thought =
        Turn::Model { thinking: Some("Hm".into()), text: None, calls: vec![Call::shell("ls", "a")] };
    let (plain, signed) = (talk(0, 10), talk(0, 10).then(thought));
    let model = |name| json!({"now": HOUR, "near_limit": true, "model": name});
    check(&plain, model("claude-fable-5-1"), None);
    check(&signed, model("claude-opus-4-5"), cold);
    check(&signed, model("never-heard-of-it"), None);
    check(&plain, model("never-heard-of-it"), cold);
}

#[test]
fn within_a_turn_nothing_before_signed_thinking_changes_under_any_profile() {
    let thought =
        Turn::Model { thinking: Some("Hm".into()), text: None, calls: vec![Call::shell("ls", "a")] };
    let talk = talk(0, 0).then(thought).user("Next").busy(30);
    for (format, profile) in
        Format::ALL.into_iter().flat_map(|format| Profile::ALL.map(|profile| (format, profile)))
    {
        let is_cut = |model| {
            let scratch = Scratch::new();
            let replies =
                scratch.carrier(json!({"profile": profile.name()})).play_slowly(format, &talk, model);
            replies.last().unwrap().messages != talk.render(format)
        };
        assert!(!is_cut("claude-fable-5-1") && !is_cut(""), "{format}");
        assert_eq!(is_cut("claude-sonnet-4-5"), profile != Profile::Lossless, "{format}");
    }
}

#[test]
fn an_approval_and_a_reset_wait_on_a_bound_model_and_the_user_is_told() {
    let talk = Talk::new("Go").prose("Plain chatter.").user("And?").busy(8);
    let (scratch, messages) = (Scratch::new(), talk.render(Format::Anthropic));
    let carrier = scratch.carrier(json!({}));
    let send = |model| carrier.send_with(Format::Anthropic, &messages, json!({"model": model}));
    let waiting =
        "view: waiting 1 (this model binds its thinking to what was sent, so earlier text cannot change)";
    scratch.write("talk.json", talk.snapshot(Format::Anthropic));
    for (commands, before, after) in [(&["plan", "apply"][..], 19, 18), (&["reset"], 18, 19)] {
        for command in commands {
            scratch.run(&["prune", command, "talk.json"]).ok();
        }
        let bound = send("claude-fable-5-1");
        assert_eq!((bound.messages.len(), bound.notes()), (before, vec![waiting.to_owned()]));
        assert_eq!(send("gpt-5").messages.len(), after);
    }
}

#[track_caller]
fn check_model(name: &str, toml: &str, (cache_read, cache_write, binds_thinking): (f64, f64, Option<bool>)) {
    let overrides = Config::parse(toml.as_bytes()).unwrap().models;
    let model = Model::named(name, &overrides);
    assert_eq!(
        (model.cache_read, model.cache_write, model.binds_thinking),
        (cache_read, cache_write, binds_thinking)
    );
}

#[test]
fn the_model_table_knows_names_as_providers_write_them() {
    check_model("anthropic/Claude-Fable-5.1", "", (0.025, 1.25, Some(true)));
    check_model("us.anthropic.claude-opus-5-5-20261101-v1:0", "", (0.05, 1.25, Some(true)));
    check_model("claude-opus-5-20260601", "", (0.1, 1.25, Some(false)));
    check_model("claude-mythos-5", "", (0.1, 1.25, Some(false)));
    check_model("gpt-6.3-astra", "", (0.05, 1.25, Some(false)));
    check_model("gpt-5.2-codex", "", (0.1, 1.0, Some(false)));
    for newer in ["claude-opus-5-9", "claude-fable-5-10", "claude-sonnet-6", ""] {
        check_model(newer, "", (0.1, 1.25, None));
    }
}

#[test]
fn the_users_entries_outrank_the_table_field_by_field() {
    let toml = "[[models]]\nnames = ['claude-fable*', 'mine']\nbinds_thinking = false\ncache_write = 2";
    check_model("claude-fable-5-1", toml, (0.025, 2.0, Some(false)));
    check_model("mine", toml, (0.1, 2.0, Some(false)));
    check_model("claude-opus-5-5", toml, (0.05, 1.25, Some(true)));

    let (scratch, talk) = (Scratch::new(), talk(0, 0).user("Next").busy(30));
    scratch.configure(format!("profile = 'balanced'\ndeadline_ms = 60000\n{toml}"));
    let replies = scratch.carrier(json!({})).play_slowly(Format::Pi, &talk, "claude-fable-5-1");
    assert_ne!(replies.last().unwrap().messages, talk.render(Format::Pi));
}
