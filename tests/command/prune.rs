//! `prune plan`, `apply` and `reset` on a file.

use serde_json::json;

use jev_testing::{Format, Ran, Scratch, Talk};

fn talk(first: &str) -> Talk {
    let talk = Talk::new("Fix the kiln").prose(first).user("And?").prose("Swept the floor.").user("And?");
    talk.prose("We must not open it.").user("Is the kiln warm?").busy(8)
}

fn prune(scratch: &Scratch, words: &[&str]) -> Ran {
    scratch.run(&[&["prune"], words, &["talk.json"]].concat())
}

fn with(talk: &Talk, format: Format) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("talk.json", talk.snapshot(format));
    scratch
}

#[test]
fn only_what_was_approved_goes_and_a_reset_brings_it_back() {
    for format in Format::ALL {
        let talk = talk("The kiln is warm.");
        let (scratch, mut expected) = (with(&talk, format), talk.render(format));
        let sent = || scratch.run(&["run", "talk.json"]).messages();
        prune(&scratch, &["plan", "--target", "1"]).ok();
        assert_eq!(sent(), expected);
        assert_eq!(prune(&scratch, &["apply", "--json"]).json(), json!({"applied": true, "count": 1}));
        expected.remove(3);
        assert_eq!(sent(), expected);

        prune(&scratch, &["plan"]).ok();
        prune(&scratch, &["apply"]).ok();
        expected.remove(1);
        assert_eq!(sent(), expected);
        assert_eq!(scratch.carrier(json!({})).send(format, &talk.render(format)).messages, expected);
        let other = scratch.carrier(json!({})).send_with(
            format,
            &talk.render(format),
            json!({"session": "s2", "cold": true}),
        );
        assert_eq!(other.messages, talk.render(format));

        prune(&scratch, &["reset"]).ok();
        assert_eq!(sent(), talk.render(format));
        assert_eq!(
            scratch.carrier(json!({})).send(format, &talk.render(format)).messages,
            talk.render(format)
        );
        assert_eq!(std::fs::read_to_string(scratch.path("talk.json")).unwrap(), talk.snapshot(format));
    }
}

#[test]
fn the_plan_is_a_table_with_the_least_related_first() {
    let scratch = with(&talk("The kiln is warm.\n\u{1b}[2J"), Format::Pi);
    let expected = "\
stage    message     saves  begins
view           4      16 B  Swept the floor.
view           2      22 B  The kiln is warm.  [2J

2 edits, 38 B. `jev-wasm prune apply` on this file approves this plan.
Applying now rewrites 335 B of the prompt cache, which the saving repays after about 101 requests.
";
    assert_eq!(prune(&scratch, &["plan"]).ok(), expected);
    let plan = prune(&scratch, &["plan", "--json", "--goal", "swept floor"]).json();
    let view = plan["stages"].as_array().unwrap().last().unwrap();
    assert_eq!(view["edits"][0]["message"], 1, "{plan}");
}

#[test]
fn a_preview_masks_a_token_before_it_is_cut() {
    let text = format!("{} ghp_{}", "x".repeat(145), "Ab1".repeat(12));
    let plan = prune(&with(&talk(&text), Format::Pi), &["plan", "--json"]);
    assert!(plan.ok().contains("xxx") && !plan.ok().contains("Ab1"));
}

#[test]
fn apply_needs_a_plan_that_is_still_true() {
    let scratch = with(&talk("The kiln is warm."), Format::Pi);
    assert_eq!(prune(&scratch, &["apply"]).error(), "there is no plan to apply; make one first");
    prune(&scratch, &["plan"]).ok();
    scratch.write("talk.json", talk("The kiln is cold.").snapshot(Format::Pi));
    let stale = "the plan is stale: a message that it names has changed; make a new one";
    assert_eq!(prune(&scratch, &["apply"]).error(), stale);
}

#[test]
fn damaged_approvals_cost_a_note_until_they_are_reset() {
    let talk = talk("The kiln is warm.");
    let scratch = with(&talk, Format::Pi);
    prune(&scratch, &["plan"]).ok();
    std::fs::write(&scratch.files("home/approvals")[0], "{\"v\":").unwrap();
    let ran = scratch.run(&["run", "talk.json"]);
    assert_eq!(ran.messages(), talk.render(Format::Pi));
    assert!(ran.stderr.contains("is damaged or from a newer version; `prune reset` clears it"));
    assert!(prune(&scratch, &["plan"]).error().ends_with("`prune reset` clears it"));
    prune(&scratch, &["reset"]).ok();
    prune(&scratch, &["plan"]).ok();
}
