use jev_engine::base::json::{Fields, Json};
use serde_json::{Value, json};

use super::{Verdict, canonical_text, cases, check, error_code, value, words};
use jev_testing::evaluator::{Conduct, MockEvaluator, letting_go};
use jev_testing::{Carrier, Scratch};

#[test]
fn dedup_proposes_and_projects_as_the_vectors_say() {
    let cases = cases("dedup");
    let expected =
        |case: &Fields| verdict(&value(case.get("expect")), case.object("expect").get("messages").raw());
    check("dedup", &cases, expected, |case| {
        observe(case).unwrap_or_else(|error| Verdict::error(error_code(&error)))
    });
}

/// `found` has the fields of a case's `expect`.
fn verdict(found: &Value, messages: &str) -> Verdict {
    let list = |key: &str| found[key].as_array().cloned().unwrap_or_default();
    let id = |proof: &Value| proof["id"].as_str().unwrap().to_owned();
    let pairs =
        words(list("candidates").iter().map(|pair| id(&pair["source"]) + ">" + &id(&pair["witness"])));
    let stats = &found["stats"];
    let summary = format!(
        "pairs {}; asked {}; applied {}, inactive {}, invalid {}; markers {}",
        pairs.replace('|', "¦"),
        list("selected").len(),
        stats["applied"],
        stats["inactive"],
        stats["invalid"],
        messages.matches("[Jev prune: ").count()
    );
    let lists = ["candidates", "selected", "receipts"].map(list);
    let rest = json!([found["revision"], stats["body_bytes_removed"], lists]).to_string();
    Verdict { summary, details: vec![canonical_text(&rest), canonical_text(messages)] }
}

fn observe(case: &Fields) -> Result<Verdict, String> {
    let (scratch, snapshot) = (Scratch::new(), case.get("input").raw());
    let inspected = scratch.pipe(&["inspect", "-"], snapshot);
    let report: Value = serde_json::from_str(&inspected.stdout).unwrap();
    if report["ok"] == false {
        assert_eq!(report["error"], inspected.error());
        return Err(inspected.error().into());
    }
    let carrier =
        scratch.carrier(json!({"stages": ["dedup"], "settings": {"dedup": {"policy": "receipts"}}}));
    let (mut messages, mut stats) = project(&carrier, snapshot)?;
    let mut found = json!({});
    if case.string("op") == "assess" {
        let assessed = assess(&scratch, snapshot, case.find("response"))?;
        let plan = carrier.latest(|conversation| conversation.plan("")).unwrap().remove(0).plan;
        found = serde_json::from_str(&plan).unwrap();
        found["receipts"] = assessed["receipts"].clone();
        assert_eq!(report["result"]["eligible_pairs"], found["selected"].as_array().unwrap().len());
        assert_eq!(
            [&assessed["considered"], &assessed["revision"]],
            [&report["result"]["eligible_pairs"], &report["result"]["revision"]]
        );
        let expected = case.find("expect").map(value).unwrap_or_default();
        assert!(expected["receipts"] != found["receipts"] || expected["added"] == assessed["added"]);
        let receipted =
            format!("{},\"receipts\":{}}}", snapshot.strip_suffix('}').unwrap(), found["receipts"]);
        (messages, stats) = project(&carrier, &receipted)?;
        assert_eq!(assessed["projection"], stats);
    }
    assert_eq!(report["result"]["remote_called"], false);
    (found["revision"], found["stats"]) = (report["result"]["revision"].clone(), stats);
    Ok(verdict(&found, &messages))
}

fn project(carrier: &Carrier, snapshot: &str) -> Result<(String, Value), String> {
    let (result, outcome) = carrier.transform(snapshot)?;
    let note =
        |action: &str| outcome.notes.0.iter().map(|held| &held.note).find(|note| note.action == action);
    if let Some(refusal) = note("receipts refused").or(note("failed")).or(note("refused")) {
        return Err(refusal.detail.clone().unwrap());
    }
    let count = |action| note(action).map_or(0, |note| note.count.unwrap());
    let stats = json!({
        "applied": count("receipts honoured"),
        "inactive": count("receipts inactive"),
        "invalid": count("receipts invalid"),
        "body_bytes_removed": outcome.stats.bytes_before - outcome.stats.bytes_after,
    });
    let messages = Json::parse(&result).unwrap().fields().get("messages").raw();
    Ok((messages.into(), stats))
}

/// Runs the real command. With no response, the evaluator approves every pair.
fn assess(scratch: &Scratch, snapshot: &str, response: Option<Json>) -> Result<Value, String> {
    let response = response.map(|response| response.raw().to_owned());
    let mock = MockEvaluator::start(move |asked| match &response {
        Some(response) => Conduct::Send(200, response.clone()),
        None => asked.reply(letting_go).into(),
    });
    mock.serve_for(scratch);
    let ran = scratch.pipe(&["assess", "-"], snapshot);
    if ran.code != Some(0) {
        return Err(ran.error().into());
    }
    let result = ran.json()["result"].take();
    assert_eq!(mock.connections(), usize::from(result["considered"] != 0));
    Ok(result)
}
