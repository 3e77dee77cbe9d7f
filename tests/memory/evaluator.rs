use serde_json::json;

use super::Remembering;
use super::http::Server;
use super::refs;
use jev_testing::Scratch;
use jev_testing::evaluator::{Conduct, MockEvaluator};

#[test]
fn enrich_asks_once_for_each_source_and_its_roles_route_queries() {
    let scratch = Scratch::new();
    let mock = MockEvaluator::start(|asked| {
        let is_rule = asked.body.contains("Sundays");
        asked.reply(|name| if is_rule && name == "constraint" { 0.9 } else { 0.1 }).into()
    });
    mock.serve_for(&scratch);
    let [rule, _, newest] =
        ["no firing on Sundays", "the shed, password=Zq9, secret: Zq9 is its word", "clay"]
            .map(|text| scratch.capture(text));
    assert_eq!(scratch.memory(&["enrich", "--limit", "1"])["refs"], json!([newest]));
    assert_eq!(scratch.found("requirements").len(), 0);
    assert_eq!([(); 2].map(|()| scratch.memory(&["enrich"])["enriched"].clone()), [2, 0]);
    assert_eq!(scratch.found("requirements"), [rule]);
    assert_eq!(mock.asked().len(), 3);
    assert!(mock.asked().iter().all(|asked| !asked.body.contains("Zq9")));
}

#[test]
fn the_evaluator_reorders_the_best_eight_in_one_call() {
    let (scratch, mock) =
        (Scratch::new(), MockEvaluator::answering(|name| if name == "excerpt_7" { 0.9 } else { 0.2 }));
    mock.serve_for(&scratch);
    (0..10).for_each(|at| drop(scratch.capture(&format!("kiln {at}"))));
    let mut expected = scratch.found("kiln");
    expected[..8].rotate_right(1);
    let pack = scratch.memory(&["retrieve", "kiln", "--jev"]);
    assert_eq!((refs(&pack), &pack["backend"]), (expected, &json!("typesafe-rerank")));
    assert_eq!(mock.asked().iter().map(|asked| asked.names.len()).collect::<Vec<_>>(), [8]);
}

#[test]
fn a_failure_stops_enrich_and_leaves_the_local_order() {
    let (scratch, mock) = (Scratch::new(), MockEvaluator::start(|_| Conduct::Send(401, String::new())));
    mock.serve_for(&scratch);
    scratch.capture("kiln 1");
    scratch.capture("kiln 2");
    assert!(scratch.try_memory(&["enrich"]).error().starts_with("stopped with 0 enriched: the evaluator"));
    assert_eq!(mock.asked().len(), 1);
    let pack = scratch.memory(&["retrieve", "kiln", "--jev"]);
    assert_eq!(refs(&pack), scratch.found("kiln"));
    assert!(pack["warnings"][0].as_str().unwrap().starts_with("the local order stands"));
}

#[test]
fn nothing_else_calls_it_and_nothing_does_without_consent() {
    let (scratch, mock) = (Scratch::new(), MockEvaluator::answering(|_| 0.5));
    mock.serve_for(&scratch);
    let reference = scratch.capture("kiln");
    assert!(scratch.evidence("s", "why the kiln").contains(&reference));
    assert_eq!(Server::start(&scratch).post("retrieve", json!({"query": "kiln"})).0, 200);
    scratch.write("home/.env", "");
    for arguments in [&["enrich"][..], &["retrieve", "kiln", "--jev"]] {
        assert!(scratch.try_memory(arguments).error().contains("JEV_PRUNE_ALLOW_REMOTE=1"));
    }
    assert_eq!(mock.connections(), 0);
}
