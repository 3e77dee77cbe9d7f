//! `jev-wasm replay`: the bill, what was needed later, and the page.

use std::fs;

use jev_sessions::replay::{Assumptions, Replay};
use jev_sessions::sources::{self, Reader};
use jev_sessions::words::By;
use serde_json::{Value, json};

use super::rows::assert_near;
use jev_testing::{Call, Format, Scratch, Talk, chatter, corpora, listing};

fn replay(talk: &Talk, flags: &[&str]) -> Value {
    let scratch = Scratch::new();
    scratch.write("talk.json", talk.snapshot(Format::Pi));
    let report = scratch.run(&[&["replay", "--json", "talk.json"], flags].concat()).json();
    assert_eq!(scratch.files("home"), [scratch.path("home/config.toml")]);
    report
}

#[test]
fn the_first_request_is_written_to_the_cache_and_the_next_reads_it() {
    let talk = Talk::new(&"a".repeat(3700)).prose(&"b".repeat(370)).user(&"c".repeat(370)).prose("Done");
    let total = replay(&talk, &["--cache-read", "0.5", "--cache-write", "2"])["total"].take();
    let billed = 2.0 * 16_000.0 + 0.5 * 16_000.0 + 2.0 * 200.0;
    assert_eq!(
        total["plain"],
        json!({"bytes": 8140, "tokens": 32_200.0, "billed_tokens": billed, "dollars": 0.0})
    );
    assert_eq!(total["estimated_requests"], 2);
    assert_eq!((&total["requests"], &total["cost"]), (&json!(2), &json!(1.0)));
}

#[test]
fn another_model_counts_the_same_text_in_its_own_tokens() {
    let scratch = Scratch::new();
    let messages = Talk::new(&"a".repeat(3700)).prose("Done").render(Format::Pi);
    scratch.write("talk.json", json!({"format": "pi", "model": "gpt-5", "messages": messages}).to_string());
    let tokens = |model: &str| {
        let report = scratch.run(&["replay", "--json", "--quick", "talk.json", "--model", model]).json();
        report["total"]["plain"]["tokens"].as_f64().unwrap()
    };
    assert_eq!([tokens("gpt-6.3-astra"), tokens("claude-opus-5-6")], [16_000.0, 25_739.0]);
}

#[test]
fn a_saving_is_put_down_to_the_stage_that_made_it() {
    let read = || Call::read("kiln.rs", &listing("kiln", 200));
    let total = replay(&Talk::new("Go").call(read()).busy(1).call(read()).busy(3), &[])["total"].take();
    assert!(total["cost"].as_f64().unwrap() < 0.95, "{total}");
    assert_eq!(total["rewrites"], 0);
    assert_eq!(total["variants"]["without dedup"], total["plain"]);
    assert_eq!(total["variants"]["without view"], total["pruned"]);
}

#[test]
fn an_edit_that_quotes_a_cut_line_counts_as_blind() {
    let output = chatter(1, 400);
    let arguments = json!({"path": "notes.txt", "oldText": output.lines().nth(200), "newText": "Gone"});
    let talk = Talk::new("Go").call(Call::shell("make", &output)).call(Call::new("edit", arguments, "Done"));
    for (profile, blind) in [("lossless", 0), ("lean", 1)] {
        let total = replay(&talk, &["--profile", profile])["total"].take();
        assert_eq!((&total["edits"], &total["blind_edits"]), (&json!(1), &json!(blind)), "{profile}");
        assert_eq!(total["recalls"], blind, "{profile}");
    }
}

#[test]
fn transcript_text_stays_text_in_the_page() {
    let markup = "</pre><script>alert(1)</script><img src=x>";
    let read = || Call::read("<b>kiln</b>.rs", &format!("{markup}\n{}", listing("kiln", 200)));
    let scratch = Scratch::new();
    let talk = Talk::new("Go").call(read()).busy(1).call(read()).busy(1);
    scratch.write("talk.json", talk.snapshot(Format::Pi));
    scratch.run(&["replay", "talk.json", "--model", "<i>model", "--html", "page.html"]).ok();
    let page = fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(page.contains("&#60;script&#62;alert(1)") && page.contains("&#60;i&#62;model"), "{page}");
    assert!(["<script", "<img", "<b>", "<i>"].iter().all(|tag| !page.contains(tag)), "{page}");
}

#[test]
fn a_file_that_is_no_session_is_skipped_in_a_folder_and_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("sessions/deep/talk.json", Talk::new("Go").busy(2).snapshot(Format::Pi));
    scratch.write("sessions/settings.json", "{\"theme\": ");
    let ran = scratch.run(&["replay", "--json", "sessions"]);
    assert_eq!(ran.json()["sessions"].as_array().unwrap().len(), 1);
    assert!(ran.stderr.contains("skipped sessions/settings.json"), "{}", ran.stderr);
    assert!(scratch.run(&["replay", "sessions/settings.json"]).error().contains("settings.json"));
}

#[test]
fn on_a_large_input_the_other_profiles_are_scaled_from_a_sample() {
    let scratch = Scratch::new();
    let talk = Talk::new("Go").call(Call::shell("make", &chatter(1, 2000))).busy(3);
    (0..8).for_each(|number| scratch.write(&format!("s/{number}.json"), talk.snapshot(Format::Pi)));
    let total = |claimed_bytes| {
        let (carrier, mut sources) = (scratch.carrier(json!({})), sources::under(&[scratch.path("s")], 0));
        sources.iter_mut().for_each(|source| source.bytes = claimed_bytes);
        let mut replay =
            Replay::new(&carrier.bus, Assumptions { model: Some("gpt-5".into()), ..Assumptions::default() });
        replay.with_every_profile();
        let reader = Reader { format: None, warn: &|warning| panic!("{warning}"), advance: &|_| () };
        replay.run(&reader, &sources).unwrap().json(By::Harness)["total"].take()
    };
    let (whole, sampled) = (total(1000), total(100_000_000));
    let lean = whole["variants"]["profile lean"]["dollars"].as_f64().unwrap();
    assert!(lean < 0.9 * whole["pruned"]["dollars"].as_f64().unwrap(), "{whole}");
    assert_eq!((&whole["variants_sampled"], &sampled["variants_sampled"]), (&json!(1.0), &json!(0.25)));
    assert_near(&sampled["variants"]["profile lean"]["dollars"], lean);
}

#[test]
#[ignore = "needs JEV_CORPUS"]
fn each_profile_keeps_its_promise_on_each_corpus() {
    // The most of the whole bill that is left, and of recalls for each request.
    let promises = [("lossless", 0.98, 0.001), ("balanced", 0.96, 0.03), ("lean", 0.94, 0.05)];
    for (files, (profile, bill, recalls)) in
        corpora().iter().flat_map(|files| promises.map(|promise| (files, promise)))
    {
        let mut arguments = vec![
            "replay",
            "--quick",
            "--json",
            "--model",
            "claude-opus-5-6",
            "--ttl",
            "1h",
            "--profile",
            profile,
        ];
        arguments.extend(files.iter().map(|file| file.to_str().unwrap()));
        let total = Scratch::new().run(&arguments).json()["total"].take();
        let figure = |place: &str| total.pointer(place).unwrap().as_f64().unwrap();
        println!(
            "{profile}: {} {}",
            figure("/dollars/pruned") / figure("/dollars/plain"),
            figure("/recalls") / figure("/requests")
        );
        assert!(figure("/dollars/pruned") <= bill * figure("/dollars/plain"), "{profile}: {total}");
        assert!(figure("/recalls") <= recalls * figure("/requests"), "{profile}: {total}");
    }
}
