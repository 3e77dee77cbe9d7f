//! Judging on arrival.

use super::*;
use jev_testing::evaluator::{Conduct, MockEvaluator};
use jev_testing::{chatter, recall_key};

const FORMAT: Format = Format::Anthropic;
const UNGATED: [&str; 5] = ["--judge", "--judge-deadline", "60000", "--set", "judge.least_tokens=0"];

fn start(evaluator: &MockEvaluator, flags: &[&str]) -> (Scratch, Proxy) {
    let scratch = Scratch::new();
    evaluator.serve_for(&scratch);
    let proxy = Proxy::start(&scratch, &echo(), flags);
    (scratch, proxy)
}

fn build(topic: usize) -> Talk {
    Talk::new("Build it.").call(Call::shell("make", &chatter(topic, 120)))
}

#[test]
fn spans_are_judged_once_in_one_batch_and_stay_cut() {
    let evaluator = MockEvaluator::answering(|name| match name {
        "s0_relevance" | "s3_conflict" | "s6_constraint" => 0.21,
        _ => 0.2,
    });
    let (scratch, proxy) = start(&evaluator, &UNGATED);
    let (log, report) = (chatter(1, 120), chatter(2, 70));
    let talk =
        Talk::new("Build it.").calls([Call::shell("make", &log), Call::new("Agent", json!({}), &report)]);
    let tools = json!({"tools": [{"name": "jev_recall"}]});
    proxy.ask("POST /v1/messages/count_tokens", "", body(FORMAT, &talk, tools.clone()));
    assert_eq!(evaluator.connections(), 0);

    let sent = std::thread::scope(|scope| {
        let send = || scope.spawn(|| proxy.send_with(FORMAT, &talk, "", tools.clone()));
        [send(), send()].map(|sending| sending.join().unwrap())
    });
    assert_eq!(sent[0], sent[1]);
    let [asked] = &evaluator.asked()[..] else { panic!("it was asked {} times", evaluator.asked().len()) };
    let span = |number: usize| asked.state["spans"][format!("s{number}")]["text"].as_str().unwrap();
    assert_eq!(asked.state["goal"], "Build it.");
    assert_eq!(
        Vec::from_iter((0..4).map(span)).join("\n"),
        log[..(0..4).map(|at| span(at).len() + 1).sum::<usize>() - 1]
    );
    let kept = Vec::from_iter((0..7).filter(|&number| sent[0].concat().contains(span(number))));
    assert_eq!(kept, [0, 3, 6]);
    let (first, last) =
        (span(0).lines().count() + 1, (0..3).map(|at| span(at).lines().count()).sum::<usize>());
    assert!(
        sent[0][0].contains(&format!(
            "\n[jev: output lines {first}-{last} cut, judged not needed; jev_recall ref "
        ))
    );
    assert_eq!(scratch.run(&["recall", &recall_key(&sent[0][0])]).ok(), log);

    drop(proxy);
    let later = Proxy::start(&scratch, &echo(), &[]).send(FORMAT, &talk.busy(1));
    assert_eq!(later[..2], sent[0]);
}

#[test]
fn a_time_out_or_a_bad_answer_keeps_the_result_for_good() {
    for conduct in [|| Conduct::Stall, || Conduct::Drip, || Conduct::Send(200, "{}".into())] {
        let evaluator = MockEvaluator::start(move |_| conduct());
        let (scratch, proxy) =
            start(&evaluator, &["--judge", "--judge-deadline", "200", "--set", "judge.least_tokens=0"]);
        assert_eq!(proxy.send(FORMAT, &build(1)), [chatter(1, 120)]);
        let judging = &receipts(&scratch, 1)[0]["judging"];
        // The evaluator's own time-out is ten seconds.
        assert!(judging["asked"] != 0 && judging["answered"] == 0 && judging["ms"].as_u64().unwrap() < 9000);

        let willing = MockEvaluator::answering(|_| 0.0);
        willing.serve_for(&scratch);
        let proxy = Proxy::start(&scratch, &echo(), &UNGATED);
        assert_eq!((proxy.send(FORMAT, &build(1)), willing.connections()), (vec![chatter(1, 120)], 0));
    }
}

#[test]
fn hidden_text_never_counts_as_coverage() {
    let evaluator = MockEvaluator::start(|asked| {
        let is_first = asked.state["earlier"] == json!([]);
        let probability = |name: &str| match name.split_once('_').unwrap() {
            ("s0", "relevance") if is_first => 0.0,
            ("s1", "coverage") | (_, "relevance") => 0.7,
            _ => 0.0,
        };
        asked.reply(probability).into()
    });
    let (_scratch, proxy) = start(&evaluator, &UNGATED);
    proxy.send(FORMAT, &build(1));
    let sent = proxy.send(FORMAT, &build(1).call(Call::shell("make test", &chatter(2, 120))));
    let [first, second] = &evaluator.asked()[..] else { panic!("it must be asked twice") };
    let hidden = first.state["spans"]["s0"]["text"].as_str().unwrap();
    assert_eq!(second.state["earlier"][0]["text"], json!([chatter(1, 120).strip_prefix(hidden).unwrap()]));
    assert!(!sent[1].contains(second.state["spans"]["s1"]["text"].as_str().unwrap()));
    assert!(sent[1].starts_with(second.state["spans"]["s0"]["text"].as_str().unwrap()));
}

#[test]
fn failures_reminders_credentials_and_what_is_asked_for_again_stay() {
    let evaluator = MockEvaluator::answering(|_| 0.0);
    let (_scratch, proxy) = start(&evaluator, &UNGATED);
    let key = format!(
        "-----BEGIN PRIVATE KEY-----\n{}-----END PRIVATE KEY-----\n",
        "TUlJRXZRSUJBREFOQmdr\n".repeat(90)
    );
    let reminder = format!("<system-reminder>\n{}</system-reminder>", chatter(5, 40));
    let calls = [
        Call { failed: true, ..Call::shell("a", &chatter(1, 120)) },
        Call::shell("b", &format!("Process exited with code 1\n{}", chatter(2, 120))),
        Call::shell("c", &chatter(3, 20)),
        Call::shell("d", &format!("{}{key}{reminder}", chatter(4, 120))),
    ];
    let talk = Talk::new("Build it.").calls(calls.clone());
    let sent = proxy.send(FORMAT, &talk);
    assert_eq!(shortened(&sent), [3]);
    assert!(
        sent[3].ends_with(&(key + &reminder))
            && sent[3].contains("the same call, made next, is answered in full")
    );
    assert!(!evaluator.asked()[0].body.contains("TUlJRXZR"));
    let again = proxy.send(FORMAT, &talk.call(calls[3].clone()));
    assert_eq!((&again[4], evaluator.asked().len()), (&calls[3].output[0], 1));
}

#[test]
fn it_takes_the_flag_consent_and_a_large_request_and_a_dry_run_only_logs() {
    let evaluator = MockEvaluator::answering(|_| 0.0);
    assert!(shortened(&start(&evaluator, &[]).1.send(FORMAT, &build(1))).is_empty());
    let (scratch, proxy) = start(&evaluator, &[&UNGATED[..3], &["--dry-run"]].concat());
    proxy.send(FORMAT, &build(1));
    assert_eq!(evaluator.connections(), 0);

    let large = build(1).user(&chatter(2, 5000)).call(Call::shell("make test", &chatter(3, 120)));
    assert!(shortened(&proxy.send(FORMAT, &large)).is_empty());
    assert!(receipts(&scratch, 2)[1]["stages"]["judge"]["saved"].as_u64().unwrap() > 4000);
    assert!(std::fs::read_to_string(scratch.path("log")).unwrap().contains(" questions judged in "));

    scratch.write("home/.env", "");
    let ran = scratch.run(&["proxy", "--port", "0", "--upstream", &echo(), "--judge"]);
    assert!(ran.error().contains("JEV_PRUNE_ALLOW_REMOTE=1"));
}
