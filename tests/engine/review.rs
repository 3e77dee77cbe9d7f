//! `/prune`: preview, assess, apply and reset, as a harness and the command line drive them.

use serde_json::{Value, json};

use jev_testing::evaluator::FLAWS;
use jev_testing::evaluator::{Conduct, MockEvaluator, letting_go};
use jev_testing::{Carrier, Format, Scratch, Talk, rereading};

const MARKER: &str = "[Jev prune: ";
const RECEIPTS: [&str; 2] = ["--set", "dedup.policy=receipts"];

fn markers(messages: &[Value]) -> usize {
    json!(messages).to_string().matches(MARKER).count()
}

fn carrier(scratch: &Scratch) -> Carrier {
    scratch.carrier(json!({"settings": {"dedup": {"policy": "receipts"}}}))
}

fn served(mock: &MockEvaluator) -> Scratch {
    let scratch = Scratch::new();
    mock.serve_for(&scratch);
    scratch
}

#[test]
fn the_preview_is_local_and_gives_counts_bytes_and_the_cache_cost() {
    let mock = MockEvaluator::answering(letting_go);
    let scratch = served(&mock);
    let mut talk = Talk::new("Start").prose(&"Swept the floor. ".repeat(60));
    talk.0.extend(rereading(2).0);
    let carrier = carrier(&scratch);
    let sent = carrier.send(Format::Pi, &talk.render(Format::Pi));
    let shown = carrier.prune("");
    let outline = carrier.latest(|conversation| conversation.outline().clone());
    let rewritten = outline.billed_before(outline.len()) - outline.billed_before(1) - 1020;
    for line in [
        "dedup has 2 edits for the evaluator to judge, up to 774 B: /prune assess".into(),
        "view proposes 1 edit, saving 1.0 kB:\n  message 2, 1.0 kB: Swept the floor.".into(),
        format!("Applying now rewrites {:.1} kB of the prompt cache", rewritten as f64 / 1e3),
        format!(
            "repays after about {} requests. To approve: /prune apply",
            ((1.15 * rewritten as f64 - 102.0) / 102.0).ceil()
        ),
    ] {
        assert!(shown.contains(&line), "{line} is not in\n{shown}");
    }
    let dry = carrier.prune("assess --dry-run");
    assert!(dry.contains(&mock.url()) && dry.contains("let f1_12 = measure"), "{dry}");
    assert_eq!(
        (mock.connections(), carrier.send(Format::Pi, &talk.render(Format::Pi)).messages),
        (0, sent.messages)
    );
}

#[test]
fn verdicts_take_effect_only_once_applied_and_outlive_a_restart() {
    for format in [Format::Pi, Format::OpenCode, Format::OpenAi] {
        let mock = MockEvaluator::answering(letting_go);
        let (scratch, talk) = (served(&mock), rereading(10));
        let (first, later) = (carrier(&scratch), talk.clone().prose("Done").user("Thanks").render(format));
        first.send(format, &talk.render(format));
        let shown = first.prune("assess");
        // One call takes eight pairs.
        assert!(shown.starts_with("jev-1.13.0 answered 2 calls.\ndedup proposes 10 edits"), "{shown}");
        assert_eq!(markers(&first.send(format, &talk.render(format)).messages), 0);

        let second = carrier(&scratch);
        second.send_with(format, &later, json!({"peek": true}));
        assert!(second.prune("apply").starts_with("Approved 10 edits, from the next request."));
        assert_eq!(markers(&second.send(format, &later).messages), 10);
        assert!(second.prune("apply").contains("there is no plan"));
        assert!(second.prune("assess").starts_with("There is nothing new to ask"));
        second.prune("reset");
        assert_eq!((second.send(format, &later).messages, mock.connections()), (later, 2));
    }
}

#[test]
fn a_refusal_is_stored_so_that_a_drifting_answer_cannot_flip_it() {
    let doubting = MockEvaluator::answering(|name| if name == "c0_unique" { 0.02 } else { letting_go(name) });
    let (scratch, messages) = (served(&doubting), rereading(2).render(Format::Pi));
    let carrier = carrier(&scratch);
    carrier.send(Format::Pi, &messages);
    carrier.prune("assess");
    let lenient = MockEvaluator::answering(letting_go);
    lenient.serve_for(&scratch);
    for _ in ["before the approval", "after it"] {
        assert!(carrier.prune("assess").starts_with("There is nothing new to ask"));
        carrier.prune("apply");
    }
    let sent = carrier.send(Format::Pi, &messages).messages;
    assert_eq!((markers(&sent), &sent[2], lenient.connections()), (1, &messages[2], 0));
}

#[test]
fn apply_refuses_when_the_copy_that_stays_has_changed() {
    let mock = MockEvaluator::answering(letting_go);
    let (scratch, mut messages) = (served(&mock), rereading(1).render(Format::Pi));
    let carrier = carrier(&scratch);
    carrier.send(Format::Pi, &messages);
    carrier.prune("assess");
    messages.iter_mut().nth_back(1).unwrap()["content"][0]["text"] = json!("changed");
    carrier.send(Format::Pi, &messages);
    assert!(carrier.prune("apply").contains("the plan is stale"));
}

#[test]
fn no_bad_reply_prunes_anything() {
    let messages = rereading(2).render(Format::Pi);
    let flawed = FLAWS.map(|(spoil, cause)| {
        (MockEvaluator::start(move |asked| Conduct::Send(200, spoil(asked.reply(letting_go)))), cause)
    });
    let failing = [(307, "redirect"), (400, "400"), (401, "401"), (422, "422"), (429, "429"), (529, "529")]
        .map(|(status, cause)| {
            (
                MockEvaluator::start(move |asked| Conduct::Send(status, asked.reply(letting_go).to_string())),
                cause,
            )
        });
    let stalling = (MockEvaluator::start(|_| Conduct::Stall), "timed out");
    for (mock, cause) in flawed.into_iter().chain(failing).chain([stalling]) {
        let scratch = served(&mock);
        if cause == "timed out" {
            scratch.configure(
                std::fs::read_to_string(scratch.path("home/config.toml")).unwrap() + "timeout_ms = 200\n",
            );
        }
        let carrier = carrier(&scratch);
        carrier.send(Format::Pi, &messages);
        let shown = carrier.prune("assess");
        assert!(shown.starts_with("Stopped: ") && shown.contains(cause), "{cause}: {shown}");
        assert!(
            shown.contains("dedup has 2 edits for the evaluator to judge")
                && carrier.prune("apply").contains("no plan")
        );
        assert_eq!(carrier.send(Format::Pi, &messages).messages, messages);
    }
}

#[test]
fn without_consent_no_connection_is_opened() {
    let mock = MockEvaluator::answering(letting_go);
    let (scratch, talk) = (served(&mock), rereading(2));
    scratch.write("talk.json", talk.snapshot(Format::Pi));
    // A project that the agent works in must not be able to give consent.
    scratch.write(".env", "JEV_PRUNE_ALLOW_REMOTE=1\nJEV_PRUNE_ALLOW_THIRD_PARTY=1");
    let luna = ["--evaluator", "luna", "--evaluator-url", &mock.decisions_url()];
    let cases = [
        ("", &[][..], "set JEV_PRUNE_ALLOW_REMOTE=1"),
        ("JEV_PRUNE_ALLOW_REMOTE=1", &luna, "set JEV_PRUNE_ALLOW_THIRD_PARTY=1"),
    ];
    for (consent, flags, lack) in cases {
        scratch.write("home/.env", consent);
        for (command, status) in [(&["assess"][..], 1), (&["prune", "assess"], 1), (&["compact"], 2)] {
            let ran = scratch.run(&[command, &["talk.json"], flags].concat());
            assert!(ran.code == Some(status) && ran.stderr.contains(lack), "{ran:?}");
            assert!(
                scratch
                    .run(&[command, &["talk.json", "--dry-run"], flags].concat())
                    .ok()
                    .contains("http://127.0.0.1")
            );
        }
    }
    scratch.write("home/.env", "");
    let carrier = carrier(&scratch);
    carrier.send(Format::Pi, &talk.render(Format::Pi));
    assert!(carrier.prune("assess").contains("set JEV_PRUNE_ALLOW_REMOTE=1"));
    assert_eq!(mock.connections(), 0);
}

#[test]
fn a_model_that_binds_its_thinking_costs_no_call() {
    let mock = MockEvaluator::answering(letting_go);
    let scratch = served(&mock);
    let carrier = scratch.carrier(json!({"models": [{"names": ["tied"], "binds_thinking": true}]}));
    carrier.send_with(Format::Pi, &rereading(2).render(Format::Pi), json!({"model": "tied"}));
    assert!(carrier.prune("assess").contains("binds its thinking"));
    assert_eq!(mock.connections(), 0);
}

#[test]
fn the_command_line_sends_what_its_dry_run_showed_and_run_honours_the_approval() {
    let mock = MockEvaluator::answering(letting_go);
    let scratch = served(&mock);
    scratch.write("talk.json", rereading(2).snapshot(Format::OpenAi));
    let run = |words: &[&str]| scratch.run(&[words, &["talk.json"], &RECEIPTS].concat());
    let dry = run(&["prune", "assess", "--dry-run"]).json();
    assert!(run(&["prune", "assess"]).ok().contains("2 edits, 774 B."));
    assert_eq!(dry["requests"][0].to_string(), mock.asked()[0].body);
    assert_eq!(markers(&run(&["run"]).messages()), 0);
    run(&["prune", "apply"]).ok();
    assert_eq!(markers(&run(&["run"]).messages()), 2);
}

#[test]
fn assess_speaks_the_decisions_wire_and_stores_nothing() {
    let mock = MockEvaluator::answering(letting_go);
    let scratch = Scratch::new();
    scratch.write("keys", "JEV_PRUNE_ALLOW_THIRD_PARTY=1\r\nOPENAI_API_KEY=for-openai-alone\r\n");
    scratch.write("talk.json", rereading(1).snapshot(Format::Pi));
    let mut command = scratch.command();
    command.args(["assess", "talk.json", "--evaluator", "luna", "--evaluator-url", &mock.decisions_url()]);
    let output =
        command.env("JEV_PRUNE_ENV_FILE", "~/keys").env("JEV_PRUNE_ALLOW_REMOTE", "1").output().unwrap();
    let result = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["result"];
    assert_eq!((&result["added"], &result["model"]), (&json!(1), &json!("gpt-6-luna")));
    assert_eq!((&mock.asked()[0].authorization, scratch.files("home").len()), (&None, 1));
}
