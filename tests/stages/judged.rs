//! Judged trimming, in a conversation and as `compact`.

use serde_json::{Value, json};

use jev_testing::evaluator::FLAWS;
use jev_testing::evaluator::{Conduct, MockEvaluator, letting_go};
use jev_testing::{Call, Carrier, Format, Ran, Scratch, Talk, chatter, recall_key};

const CUT: &str = "[jev: output ";

fn output(number: usize) -> String {
    let rows: String = (0..30).map(|row| format!("wrote /srv/out/part{number}_{row}.bin\n")).collect();
    chatter(number, 60) + &rows + &chatter(number + 1000, 60)
}

/// Calls 1 to `calls` are large, and old.
fn talk(calls: usize) -> Talk {
    let run = |talk: Talk, number| talk.call(Call::shell(&format!("deploy kiln{number}"), &output(number)));
    (1..=calls).fold(Talk::new("Mind the kiln"), run).busy(8)
}

/// Keeps result 1, finds that call 2 still matters, and lets the rest go.
fn discerning() -> MockEvaluator {
    MockEvaluator::answering(|name| match name {
        "result_t1" => 0.5,
        "call_t2" => 0.9,
        _ => 0.49,
    })
}

fn served(mock: &MockEvaluator) -> Scratch {
    let scratch = Scratch::new();
    mock.serve_for(&scratch);
    scratch
}

fn compact(scratch: &Scratch, messages: &[Value], flags: &[&str]) -> Ran {
    scratch.pipe(&[&["compact", "-"], flags].concat(), json!(messages).to_string())
}

fn result(messages: &[Value], call: usize) -> &str {
    messages[2 * call]["content"].as_str().unwrap()
}

fn judging(scratch: &Scratch) -> Carrier {
    scratch.carrier(json!({"profile": "balanced", "settings": {"trim": {"judge": "metadata"}}}))
}

fn send(carrier: &Carrier, talk: &Talk) -> Vec<Value> {
    carrier.send_with(Format::OpenAi, &talk.render(Format::OpenAi), json!({"tools": ["jev_recall"]})).messages
}

#[test]
fn each_verdict_gets_its_cut_and_recall_returns_the_rest() {
    let mock = discerning();
    let (scratch, messages) = (served(&mock), talk(3).render(Format::OpenAi));
    let ran = compact(&scratch, &messages, &[]);
    let (mut sent, stats) = (ran.messages(), &ran.json()["stats"]);
    let counts = ["toolCalls", "pinned", "kept", "resultsDropped", "callsDropped", "requests"]
        .map(|key| stats[key].clone());
    assert_eq!((json!(counts), &stats["mode"]), (json!([11, 3, 6, 1, 1, 1]), &json!("judged")));
    let facts = |call| result(&sent, call).matches("wrote /srv").count();
    assert!(facts(2) == 30 && (1..30).contains(&facts(3)));
    let saved = output(2).len() + output(3).len() - result(&sent, 2).len() - result(&sent, 3).len();
    assert_eq!(stats["charsBefore"].as_u64().unwrap() - stats["charsAfter"].as_u64().unwrap(), saved as u64);

    let key = recall_key(&result(&sent, 3).replace("jev-wasm recall", "jev_recall"));
    assert_eq!(scratch.run(&["recall", &key]).ok(), output(3));
    let (carrier, query) = (scratch.carrier(json!({})), json!({"ref": key}).to_string());
    let recalled = |history: &[Value]| {
        carrier.send(Format::OpenAi, history);
        carrier.latest(|conversation| carrier.bus.recall(Some(conversation), &query))
    };
    assert_eq!(recalled(&sent), output(3));
    assert!(recalled(&sent[..5]).contains("holds no result with that ref"));

    assert_eq!(compact(&scratch, &sent, &[]).messages(), sent);
    (sent[4], sent[6]) = (messages[4].clone(), messages[6].clone());
    assert_eq!(sent, messages);
}

#[test]
fn only_metadata_leaves_unless_the_user_says_otherwise() {
    let mock = discerning();
    let token = format!("ghp_{}", "Ab1".repeat(12));
    let leaky = Call::shell("deploy kiln", &format!("{} {token}\n{}", "x".repeat(330), output(1)));
    let (scratch, messages) =
        (served(&mock), Talk::new("Mind the kiln").call(leaky).busy(8).render(Format::OpenAi));
    let sent = |flags: &[&str]| {
        let dry = compact(&scratch, &messages, &[flags, &["--dry-run"]].concat());
        assert_eq!((dry.messages(), &dry.json()["stats"]["dryRun"]), (messages.clone(), &json!(true)));
        compact(&scratch, &messages, flags).ok();
        let body = mock.asked().pop().unwrap().body;
        assert_eq!(dry.json()["outgoing"]["requests"][0].to_string(), body);
        ["bash", "Glaze", "Mind the kiln", "deploy", "round and round", "Ab1"]
            .map(|words| body.contains(words))
    };
    assert_eq!(sent(&[]), [true, false, false, false, false, false]);
    assert_eq!(sent(&["--goal", "Glaze it"]), [true, true, false, false, false, false]);
    assert_eq!(sent(&["--send", "text"]), [true, false, true, true, true, false]);
    assert_eq!(mock.connections(), 3);
}

#[test]
fn the_flags_choose_what_may_go_and_where_it_is_written() {
    let mock = discerning();
    let (scratch, messages) = (served(&mock), talk(3).render(Format::OpenAi));
    let cut = |flags: &[&str]| {
        (1..=3)
            .map(|call| result(&compact(&scratch, &messages, flags).messages(), call).contains(CUT))
            .collect::<Vec<_>>()
    };
    assert_eq!(cut(&["--keep-threshold", "0.6"]), [true; 3]);
    assert_eq!(cut(&["--preserve-recent", "17"]), [false, true, false]);
    assert_eq!(compact(&scratch, &messages, &["--keep-threshold", "0"]).messages(), messages);
    assert_eq!(compact(&scratch, &messages, &["--keep-threshold", "NaN"]).code, Some(2));
    assert_eq!(compact(&scratch, &messages, &["-o", "out.json"]).ok(), "");
    let written: Value = serde_json::from_slice(&std::fs::read(scratch.path("out.json")).unwrap()).unwrap();
    assert_eq!(written["messages"], json!(compact(&scratch, &messages, &[]).messages()));
    assert!(
        compact(&scratch, &messages, &["-o", "no/out.json"]).error().starts_with("cannot write no/out.json")
    );
}

#[test]
fn it_reads_each_shape_that_hermes_compact_does() {
    let mock = discerning();
    let (scratch, mut messages) = (served(&mock), talk(3).render(Format::OpenAi));
    for call in messages.iter_mut().filter_map(|message| message.pointer_mut("/tool_calls/0")) {
        *call = json!({"id": call["id"], "name": call["function"]["name"], "arguments": call["function"]["arguments"]});
    }
    let lines: String = messages.iter().map(|message| format!("{message}\r\n")).collect();
    let expected = compact(&scratch, &messages, &[]).messages();
    assert!(result(&expected, 3).contains(CUT) && mock.asked()[0].state["calls"][0]["tool"] == "bash");
    for text in [format!("\u{feff}{lines}"), format!("{:#}", json!({"messages": messages}))] {
        assert_eq!(scratch.pipe(&["compact", "-"], text).messages(), expected);
    }
    for plain in [&[][..], &messages[..1]] {
        assert_eq!(compact(&scratch, plain, &[]).messages(), plain);
    }
}

#[test]
fn an_unreachable_evaluator_leaves_the_rest_to_the_local_rules() {
    // The first call, of forty results, is answered.
    let mock = MockEvaluator::start(|asked| match asked.names.contains(&"call_t1".into()) {
        true => asked.reply(|_| 1.0).into(),
        false => Conduct::Send(529, String::new()),
    });
    let (scratch, messages) = (served(&mock), talk(42).render(Format::OpenAi));
    let ran = compact(&scratch, &messages, &[]);
    assert!(ran.stderr.contains("overloaded") && ran.json()["stats"]["mode"] == "fallback");
    let local = scratch.carrier(json!({"stages": ["trim"]})).send_with(
        Format::OpenAi,
        &messages,
        json!({"cold": true, "tools": ["jev_recall"]}),
    );
    let sent = ran.messages();
    assert_eq!(sent[..81], messages[..81]);
    assert!(result(&sent, 42).contains(CUT));
    assert_eq!(result(&sent, 42).replace("jev-wasm recall", "jev_recall"), result(&local.messages, 42));
}

#[test]
fn a_wrong_reply_cuts_nothing() {
    let messages = talk(3).render(Format::OpenAi);
    for (spoil, cause) in FLAWS {
        let mock = MockEvaluator::start(move |asked| Conduct::Send(200, spoil(asked.reply(letting_go))));
        let scratch = served(&mock);
        let ran = compact(&scratch, &messages, &["-o", "out.json"]);
        assert!(ran.error().contains(cause) && !scratch.path("out.json").exists(), "{ran:?}");
        let carrier = judging(&scratch);
        send(&carrier, &talk(3));
        assert!(carrier.prune("assess").contains(cause) && carrier.prune("apply").contains("no plan"));
    }
}

#[test]
fn in_a_conversation_cuts_wait_for_apply_stay_as_sent_and_go_with_a_reset() {
    let mock = discerning();
    let (scratch, talk) = (served(&mock), talk(3));
    let carrier = judging(&scratch);
    let cold = json!({"tools": ["jev_recall"], "session": "other", "cold": true});
    let untouched = talk.render(Format::OpenAi);
    assert_eq!(carrier.send_with(Format::OpenAi, &untouched, cold).messages, untouched);
    send(&carrier, &talk);
    assert!(carrier.prune("").contains("trim has 3 edits for the evaluator to judge"));
    assert!(carrier.prune("assess").contains("trim proposes 2 edits"));
    assert_eq!(send(&carrier, &talk), untouched);
    carrier.prune("apply");
    let sent = send(&carrier, &talk);
    assert_eq!([1, 2, 3].map(|call| result(&sent, call).contains(CUT)), [false, true, true]);

    let (restarted, longer) = (judging(&scratch), talk.busy(3));
    assert!(send(&restarted, &longer).starts_with(&sent));
    assert!(restarted.prune("assess").starts_with("There is nothing new to ask"));
    restarted.prune("reset");
    assert_eq!((send(&restarted, &longer), mock.connections()), (longer.render(Format::OpenAi), 1));
}

#[test]
fn in_a_conversation_the_local_rules_are_offered_when_the_evaluator_is_down() {
    let (down, talk) = (MockEvaluator::start(|_| Conduct::HangUp), talk(3));
    let scratch = served(&down);
    let carrier = judging(&scratch);
    send(&carrier, &talk);
    let shown = carrier.prune("assess");
    assert!(
        shown.contains("falls back on its local rules") && shown.contains("trim proposes 3 edits"),
        "{shown}"
    );
    carrier.prune("apply");
    assert!(result(&send(&carrier, &talk), 1).contains(CUT));
}

#[test]
fn without_the_recall_tool_nothing_is_asked_and_the_user_is_told_why() {
    let mock = discerning();
    let scratch = served(&mock);
    let carrier = judging(&scratch);
    carrier.send(Format::OpenAi, &talk(3).render(Format::OpenAi));
    assert!(carrier.prune("assess").contains("needs the model to have jev_recall"));
    assert_eq!(mock.connections(), 0);
}
