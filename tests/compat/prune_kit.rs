//! Receipts that jev-prune-kit saved, in its files or in a Pi session.

use jev_engine::base::canonical::sha256;
use serde_json::{Value, json};

use jev_testing::evaluator::{MockEvaluator, letting_go};
use jev_testing::{Call, Format, Scratch, Talk, listing, rereading};

fn receipts(snapshot: &str) -> Value {
    let (scratch, mock) = (Scratch::new(), MockEvaluator::answering(letting_go));
    mock.serve_for(&scratch);
    scratch.pipe(&["assess", "-"], snapshot).json()["result"]["receipts"].take()
}

fn markers(scratch: &Scratch, file: &str) -> usize {
    scratch.run(&["run", file]).ok().matches("[Jev prune: ").count()
}

#[test]
fn the_kits_file_counts_until_a_reset_and_is_never_changed() {
    let (scratch, snapshot) = (Scratch::new(), rereading(2).snapshot(Format::OpenAi));
    scratch.write("talk.json", &snapshot);
    let hash = sha256(r#"["p","s1"]"#);
    assert!(hash.starts_with("90a62d9fa0e2f68d"));
    let name = format!(".jev-prune/state/p/{hash}.json");
    let file = |session| {
        json!({"schema": "jev-prune.receipts.v1", "profile": "p", "session": session, "receipts": receipts(&snapshot)}).to_string()
    };
    for unusable in [file("another"), "{".into()] {
        scratch.write(&name, unusable);
        assert_eq!(markers(&scratch, "talk.json"), 0);
    }
    scratch.write(&name, file("s1"));
    assert_eq!(markers(&scratch, "talk.json"), 2);
    scratch.run(&["prune", "reset", "talk.json"]).ok();
    assert_eq!(
        (markers(&scratch, "talk.json"), std::fs::read_to_string(scratch.path(&name)).unwrap()),
        (0, file("s1"))
    );
}

#[test]
fn the_last_entry_of_a_pi_session_counts_if_it_is_that_sessions() {
    let (scratch, talk) = (Scratch::new(), rereading(2));
    let all = receipts(&talk.snapshot(Format::Pi));
    for (session, expected) in [("s1", 1), ("the parent of a fork", 0)] {
        let entry = |receipts| json!({"type": "custom", "customType": "jev-prune.receipts.v1", "data": {"session": session, "receipts": receipts}});
        let mut rows = vec![json!({"type": "session", "id": "s1"})];
        rows.extend(
            talk.render(Format::Pi).iter().map(|message| json!({"type": "message", "message": message})),
        );
        rows.extend([entry(all.clone()), entry(json!([all[0]]))]);
        scratch.write("session.jsonl", rows.iter().map(|row| format!("{row}\n")).collect::<String>());
        assert_eq!(markers(&scratch, "session.jsonl"), expected);
    }
}

#[test]
fn an_assessment_may_move_a_receipt_that_is_still_supplied() {
    let (scratch, mock) = (Scratch::new(), MockEvaluator::answering(letting_go));
    mock.serve_for(&scratch);
    let saved = json!({"kit_receipts": receipts(&rereading(1).snapshot(Format::Pi))});
    let talk: Talk = rereading(1).busy(8).call(Call::read("f0.rs", &listing("f0", 12))).user("Again");
    let carrier = scratch.carrier(json!({"settings": {"dedup": {"policy": "receipts"}}}));
    let sent =
        || json!(carrier.send_with(Format::Pi, &talk.render(Format::Pi), saved.clone()).messages).to_string();
    assert_eq!(sent().matches("[Jev prune: ").count(), 1);
    carrier.prune("assess");
    carrier.prune("apply");
    assert_eq!(sent().matches("[Jev prune: ").count(), 2);
}

#[test]
fn only_a_whole_label_keeps_a_read_from_the_evaluator() {
    let pairs = |ending: &str| {
        let read = || Call::read("a.rs", &format!("{}{ending}", listing("kiln", 12)));
        let talk = Talk::new("Go").call(read()).call(read()).busy(9).user("Again");
        Scratch::new().pipe(&["inspect", "-"], talk.snapshot(Format::Pi)).json()["result"]["eligible_pairs"]
            .take()
    };
    assert_eq!(["xsecret=", "secret=", "API-Key\n:"].map(pairs), [1, 0, 0]);
}
