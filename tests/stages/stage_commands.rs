//! `jev-wasm stage`, and what a running carrier makes of the registry.

use std::fs;

use jev_engine::base::canonical::sha256;
use serde_json::{Value, json};

use jev_testing::{Call, Carrier, Format, Scratch, Talk, fixture, repository};

fn talk() -> Talk {
    Talk::new("Go").call(Call::read("a.rs", "naïve"))
}

fn chain(carrier: &Carrier) -> Vec<String> {
    let reply = carrier.once(Format::Pi, &talk().render(Format::Pi));
    reply.outcome.stats.stages.into_iter().map(|stage| stage.name).collect()
}

fn installed_file() -> String {
    format!("home/stages/{}.wasm", sha256(fs::read(fixture("rogue.wasm")).unwrap()))
}

#[test]
fn a_running_carrier_follows_add_and_remove() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({}));
    fs::copy(fixture("rogue.wasm"), scratch.path("x.wasm")).unwrap();
    assert!(scratch.run(&["stage", "add", "--dry-run", "x.wasm"]).ok().contains("may read    your messages"));
    assert_eq!(chain(&carrier), ["tidy", "dedup", "view"]);

    scratch.run(&["stage", "add", "x.wasm"]).ok();
    assert!(scratch.run(&["stage", "add", "x.wasm"]).ok().contains("Replaced"));
    fs::remove_file(scratch.path("x.wasm")).unwrap();
    assert_eq!(chain(&carrier), ["tidy", "dedup", "rogue", "view"]);
    assert_eq!(chain(&scratch.carrier(json!({"stages": ["rogue"]}))), ["rogue"]);
    assert_eq!(chain(&scratch.carrier(json!({"stages": ["view"]}))), ["view"]);
    let listed = scratch.run(&["stage", "list", "--json"]).json();
    assert_eq!(listed["stages"].as_array().unwrap().len(), 1);
    assert!(installed_file().contains(listed["stages"][0]["sha256"].as_str().unwrap()));

    // Removing frees the compiled copy, which the other tests share.
    fs::remove_file(scratch.path("home/cache")).unwrap();
    scratch.run(&["stage", "remove", "rogue"]).ok();
    assert_eq!(chain(&carrier), ["tidy", "dedup", "view"]);
    assert!(!scratch.path(&installed_file()).exists());
    assert!(scratch.run(&["stage", "remove", "rogue"]).error().contains("no stage named \"rogue\""));
}

#[test]
fn a_changed_file_is_refused_until_it_is_added_again() {
    let scratch = Scratch::new();
    scratch.run(&["stage", "add", &fixture("rogue.wasm")]).ok();
    fs::copy(repository("guest/dist/trim.wasm"), scratch.path(&installed_file())).unwrap();
    let carrier = scratch.carrier(json!({}));
    let warnings = carrier.once(Format::Pi, &talk().render(Format::Pi)).outcome.warnings;
    assert!(warnings[0].contains("rogue: its installed file has changed"), "{warnings:?}");
    assert_eq!(chain(&carrier), ["tidy", "dedup", "view"]);
    assert!(scratch.pipe(&["run", "-"], talk().snapshot(Format::Pi)).error().contains("has changed"));
    assert!(scratch.run(&["stage", "list"]).ok().contains("REFUSED"));
    scratch.run(&["stage", "add", &fixture("rogue.wasm")]).ok();
    assert_eq!(chain(&carrier), ["tidy", "dedup", "rogue", "view"]);
}

#[test]
fn add_refuses_a_built_in_name_a_file_that_is_no_stage_and_a_newer_registry() {
    let scratch = Scratch::new();
    let add = |path: &str| scratch.run(&["stage", "add", path]).error().to_owned();
    assert!(add(repository("guest/dist/dedup.wasm").to_str().unwrap()).contains("jev-wasm's own"));
    assert!(add("home/config.toml").contains("not a WebAssembly file"));
    assert!(add("missing.wasm").contains("missing.wasm: cannot read it"));
    scratch.write("home/stages/registry.json", r#"{"v":2,"stages":[]}"#);
    assert!(add(&fixture("rogue.wasm")).contains("from a newer version"));
    assert_eq!(chain(&scratch.carrier(json!({}))), ["tidy", "dedup", "view"]);
}

fn check(settings: &[&str]) -> (Option<i32>, Value) {
    let (scratch, rogue) = (Scratch::new(), fixture("rogue.wasm"));
    scratch.write("talk.json", talk().snapshot(Format::Pi));
    let settings = Vec::from_iter(settings.iter().map(|setting| format!("--set=rogue.{setting}")));
    let mut arguments = vec!["stage", "check", "--json", &rogue, "talk.json"];
    arguments.extend(settings.iter().map(String::as_str));
    let ran = scratch.run(&arguments);
    (ran.code, serde_json::from_str(&ran.stdout).unwrap())
}

#[test]
fn check_runs_every_format_and_each_file() {
    let (code, report) = check(&[]);
    let inputs = Vec::from_iter(report["runs"].as_array().unwrap().iter().map(|run| &run["input"]));
    assert_eq!(
        json!(inputs),
        json!(["pi", "opencode", "opencode-v2", "openai", "anthropic", "responses", "gemini", "talk.json"])
    );
    assert_eq!((code, &report["contract"]), (Some(0), &json!("2.0.0")));
    assert!(report["runs"][0]["memory_bytes"].as_u64() > Some(1 << 16));

    let ran = Scratch::new().run(&[
        "stage",
        "check",
        "--json",
        repository("guest/dist/dedup.wasm").to_str().unwrap(),
    ]);
    assert!(ran.json()["runs"].as_array().unwrap().iter().all(|run| run["edits"] == 1), "{}", ran.stdout);
}

#[test]
fn check_vouches_only_for_a_stage_that_made_an_edit() {
    let said = |stage: &str| Scratch::new().run(&["stage", "check", stage]).ok().to_owned();
    let idle = said(&fixture("rogue.wasm"));
    assert!(idle.contains("made no edit") && !idle.contains("No problems"), "{idle}");
    assert!(said(repository("guest/dist/dedup.wasm").to_str().unwrap()).contains("No problems"));
}

#[test]
fn check_names_each_fault_with_its_fix() {
    for (act, problem, fix) in [
        ("overstep", "outside the stage's claims", "add the claim"),
        ("split", "splits a character", "count bytes"),
        ("trap", "it trapped", "see its log"),
        ("session", "nondeterministic", "the items and the settings alone"),
        ("count", "turn by turn", "what comes before it"),
    ] {
        let (code, report) = check(&[&format!("act={act}")]);
        let says = |found: &Value| {
            found["problem"].to_string().contains(problem) && found["fix"].to_string().contains(fix)
        };
        assert!(
            code == Some(1) && report["problems"].as_array().unwrap().iter().any(says),
            "{act}: {report}"
        );
        assert_eq!(report["log"].to_string().contains("as asked"), act == "trap");
    }
}

#[test]
fn new_writes_a_project_and_overwrites_nothing() {
    let scratch = Scratch::new();
    scratch.run(&["stage", "new", "in/my-stage", "--lang", "js"]).ok();
    assert!(fs::read_to_string(scratch.path("in/my-stage/stage.js")).unwrap().contains("name: \"my-stage\""));
    assert!(scratch.run(&["stage", "new", "in/my-stage"]).error().contains("not an empty folder"));
    assert!(scratch.run(&["stage", "new", "My \"Stage"]).error().contains("cannot name a stage"));
    assert!(scratch.run(&["stage", "new", "dedup"]).error().contains("jev-wasm's own"));
    assert!(scratch.run(&["stage", "build", "in"]).error().contains("has no Cargo.toml"));
}
