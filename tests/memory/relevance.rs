//! Evidence that hooks add unasked.

use jev_testing::Scratch;
use serde_json::json;

use super::{Remembering, shell};

const RULE: &str = "Deploys must wait for the Friday backup";

fn log() -> String {
    let lines = [
        "checkout-service: ECONNRESET from the tax provider, retrying twice",
        "inventory-service: cache warmed with 1200 shelves in region north",
        "billing-worker: invoice batch queued, ledger balanced, currency rates refreshed",
        "gateway: certificate renewed, listeners reloaded, upstream pool drained",
    ];
    lines.join("\n")
}

fn filled() -> Scratch {
    let scratch = Scratch::new();
    scratch.capture(RULE);
    scratch.hook("earlier", "PostToolUse", shell("tail app.log", &log()));
    for prompt in ["yep, let's do it", "ja, mach das", "run the tests and commit"] {
        scratch.evidence("earlier", prompt);
    }
    scratch.hook(
        "earlier",
        "Stop",
        json!({"last_assistant_message": "Yep, let's do it. The tests pass, so I will commit."}),
    );
    scratch
}

#[test]
fn a_prompt_about_something_else_or_nothing_gets_none() {
    let scratch = filled();
    for prompt in [
        "yep, let's do it",
        "Thanks, that looks good!",
        "ok, do 1+2 next",
        "run the tests and commit",
        "ja, mach das",
        "make the region picker's border blue",
        "<task-notification>checkout-service ECONNRESET</task-notification>",
    ] {
        assert_eq!(scratch.evidence("new", prompt), "", "{prompt}");
    }
}

#[test]
fn a_prompt_gets_only_what_bears_on_it() {
    let scratch = filled();
    for (prompt, wanted) in [
        ("when can we deploy the payment service?", RULE),
        (
            "I need to know why checkout keeps throwing ECONNRESET when it calls the tax provider",
            "retrying twice",
        ),
    ] {
        let evidence = scratch.evidence(prompt, prompt);
        assert!(evidence.contains(wanted) && evidence.matches("\nSOURCE ").count() == 1, "{evidence}");
    }
}

#[test]
fn a_session_starts_with_the_pins_alone() {
    let scratch = filled();
    let start = |session| scratch.hook(session, "SessionStart", json!({"source": "startup"}));
    assert_eq!(start("a"), json!({}));
    scratch.memory(&["pin", &scratch.found("backup")[0]]);
    assert_eq!(scratch.evidence("a", "yep, let's do it"), "");
    let answer = start("b")["hookSpecificOutput"].take();
    let context = answer["additionalContext"].as_str().unwrap();
    assert_eq!((&answer["hookEventName"], context.matches("\nSOURCE ").count()), (&json!("SessionStart"), 1));
    assert!(context.contains(RULE));
    assert_eq!(scratch.evidence("b", "when can we deploy?"), "");
}

#[test]
fn no_text_is_given_twice_whichever_source_holds_it() {
    let (scratch, prompt) = (filled(), "why the ECONNRESET from the tax provider?");
    let numbered: String = (1..).zip(log().lines()).map(|(at, line)| format!("{at:6}\t{line}\n")).collect();
    scratch.hook("second", "PostToolUse", shell("cat -n app.log", &numbered));
    assert_eq!(scratch.evidence("second", prompt), "");

    let given = scratch.evidence("third", prompt);
    assert_eq!(given.matches("retrying twice").count(), 1, "{given}");
    scratch.hook("fourth", "PostToolUse", shell("cat app.log", &log()));
    assert_eq!(scratch.evidence("third", prompt), "");

    scratch.write("fork.jsonl", json!({"content": given}).to_string());
    scratch.hook(
        "fork",
        "SessionStart",
        json!({"source": "resume", "transcript_path": scratch.path("fork.jsonl")}),
    );
    assert_eq!(scratch.evidence("fork", prompt), "");
}

#[test]
fn asking_again_does_not_bring_the_runners_up() {
    let (scratch, prompt) = (Scratch::new(), "why does the glaze craze?");
    for batch in 0..8 {
        let readings: String = (0..40).map(|at| format!("sensor{batch}x{at} read{batch}y{at}\n")).collect();
        scratch.hook(
            "earlier",
            "PostToolUse",
            shell("make", &format!("{readings}batch {batch}: the glaze crazes")),
        );
    }
    let given = scratch.evidence("new", prompt);
    assert!(given.chars().count() <= 2000 && (1..8).contains(&given.matches("the glaze crazes").count()));
    assert_eq!(scratch.evidence("new", prompt), "");
}
