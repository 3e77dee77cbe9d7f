//! The real binary on what real harnesses sent.

use std::path::Path;

use serde_json::{Value, json};

use jev_testing::expand::assert_lossless;
use jev_testing::sent::assert_only_results_differ;
use jev_testing::{Format, Scratch, corpus, fixture, repository};

/// Returns the bytes saved.
fn check(file: &Path, original: &[Value]) -> u64 {
    println!("{}", file.display());
    let scratch = Scratch::new();
    let ran = scratch.run(&["run", file.to_str().unwrap()]);
    let (sent, stats) = (ran.messages(), ran.json()["stats"].take());
    let format: Format = ran.stderr.split(' ').nth(1).unwrap().parse().unwrap();
    assert!(!ran.stderr.contains("refused") && !ran.stderr.contains("failed"), "{}", ran.stderr);
    assert_eq!(scratch.files("home"), [scratch.path("home/config.toml")]);
    assert_only_results_differ(format, original, &sent);
    assert_lossless(format, original, &sent);
    // Dedup alone, since lines that tidy has spelled alike can be new repeats.
    let dedup =
        |messages: &[Value]| scratch.carrier(json!({"stages": ["dedup"]})).once(format, messages).messages;
    let once = dedup(original);
    assert!(dedup(&once) == once, "a second run changed it");
    stats["bytes_before"].as_u64().unwrap() - stats["bytes_after"].as_u64().unwrap()
}

#[test]
fn every_capture_comes_out_smaller_and_loses_nothing() {
    let captures: Vec<_> = std::fs::read_dir(fixture("captures")).unwrap().flatten().collect();
    assert_eq!(captures.len(), 9);
    for capture in captures {
        let snapshot: Value = serde_json::from_slice(&std::fs::read(capture.path()).unwrap()).unwrap();
        assert!(check(&capture.path(), snapshot["messages"].as_array().unwrap()) > 0);
    }
}

#[test]
#[ignore = "needs JEV_CORPUS"]
fn no_session_of_the_corpus_loses_anything() {
    for file in corpus() {
        // With no receipts this policy changes nothing, so it shows the messages as they were read.
        let dedup = repository("guest/dist/dedup.wasm");
        let (dedup, path) = (dedup.to_str().unwrap(), file.to_str().unwrap());
        let plain = Scratch::new().run(&["run", dedup, "--set", "dedup.policy=receipts", path]);
        check(&file, &plain.messages());
    }
}
