//! Stored state that was cut, garbled or deleted, and the limit on its size.

use std::fs;

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, Scratch, Talk, chatter, fixture, listing, recall_key};

const FORMAT: Format = Format::Pi;

fn talk() -> Talk {
    let text = listing("kiln", 20);
    let talk =
        Talk::new("Go").prose("Swept the floor.").user("And?").call(Call::shell("make", &chatter(0, 300)));
    talk.call(Call::read("kiln", &text)).call(Call::shell("cat kiln", &text)).user("Next").busy(20)
}

fn send(scratch: &Scratch, talk: &Talk, fields: Value) -> Vec<Value> {
    let carrier = scratch.carrier(json!({"profile": "balanced"}));
    let carrier = jev_testing::Carrier::new(carrier.bus.saving_copies());
    carrier.bus.log_usage("pi");
    carrier.send_with(FORMAT, &talk.render(FORMAT), fields).messages
}

/// Each of the file's bytes in turn would take too long.
fn damages(whole: &[u8]) -> Vec<Option<Vec<u8>>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut damaged = vec![None, Some(Vec::new()), Some(vec![0; whole.len()])];
    for _ in 0..4 {
        let (at, mut garbled) = (random.usize(..whole.len()), whole.to_vec());
        garbled[at] ^= 1 << random.u8(..8);
        damaged.extend([Some(whole[..at].to_vec()), Some(garbled)]);
    }
    damaged
}

#[test]
fn no_damage_to_any_file_breaks_a_request_or_falsifies_a_recall() {
    let scratch = Scratch::new();
    scratch.write("talk.json", talk().snapshot(FORMAT));
    for words in [
        &["prune", "plan", "talk.json"][..],
        &["prune", "apply", "talk.json"],
        &["stage", "add", &fixture("rogue.wasm")],
    ] {
        scratch.run(words).ok();
    }
    let first = send(&scratch, &talk(), json!({"cold": true, "tools": ["jev_recall"]}));
    let (key, next) = (recall_key(&outputs(FORMAT, &first)[0]), talk().busy(1));
    let original = next.render(FORMAT);
    let state: Vec<_> =
        scratch.files("home").into_iter().map(|path| (fs::read(&path).unwrap(), path)).collect();
    for folder in ["approvals", "ledger", "outputs/v1", "receipts", "runs", "stages"] {
        assert!(state.iter().any(|(_, path)| path.parent().unwrap().ends_with(folder)), "{folder}");
    }

    for (whole, path) in state.iter().filter(|(whole, _)| !whole.is_empty()) {
        for damage in damages(whole) {
            state.iter().for_each(|(whole, path)| fs::write(path, whole).unwrap());
            damage.map_or_else(|| fs::remove_file(path), |bytes| fs::write(path, bytes)).unwrap();
            let sent = send(&scratch, &next, json!({"tools": ["jev_recall"]}));
            if path.parent().unwrap().ends_with("ledger") {
                // Lost edits may be made again, in another way.
                let (results, originals) = (outputs(FORMAT, &sent), outputs(FORMAT, &original));
                assert_eq!(results.len(), originals.len());
                for (result, original) in results.iter().zip(&originals) {
                    let is_sound = |line: &str| line.starts_with("[jev: ") || original.contains(line);
                    assert!(
                        result == original || result.contains("[jev: ") && result.lines().all(is_sound),
                        "{result}"
                    );
                }
            } else if !path.parent().unwrap().ends_with("approvals") {
                assert_eq!(sent[..first.len()], first, "{}", path.display());
            } else {
                assert_eq!(outputs(FORMAT, &sent)[..23], outputs(FORMAT, &first));
            }
            if path.ends_with(format!("{key}.txt")) {
                let error = scratch.run(&["recall", &key]).error().to_owned();
                assert!(error.contains("is damaged") || error.starts_with("no copy"), "{error}");
            }
        }
    }
}

#[test]
fn stored_state_stays_within_its_limit_and_the_newest_is_kept() {
    let scratch = Scratch::new();
    scratch.configure("deadline_ms = 60000\nstorage_mb = 1\n");
    let size = || -> u64 {
        let files = [scratch.files("home/ledger"), scratch.files("home/outputs")].concat();
        files.iter().map(|path| path.metadata().unwrap().len()).sum()
    };
    let mut largest = 0;
    for topic in 0..80 {
        let text = chatter(topic, 1000);
        let talk = Talk::new(&format!("Job {topic}")).call(Call::shell("make", &text)).user("Next").busy(20);
        let sent = send(&scratch, &talk, json!({"cold": true, "tools": ["jev_recall"]}));
        largest = largest.max(size());
        if topic == 79 {
            assert_eq!(scratch.run(&["recall", &recall_key(&outputs(FORMAT, &sent)[0])]).ok(), text);
        }
    }
    assert!((900_000..=1 << 20).contains(&largest), "{largest}");
    scratch.configure("storage_mb = 0");
    assert!(scratch.pipe(&["run", "-"], talk().snapshot(FORMAT)).error().contains("give 1 or more"));
}

#[test]
fn saved_copies_are_swept_before_a_ledger_and_a_swept_ledger_is_noticed() {
    let scratch = Scratch::new();
    scratch.configure("deadline_ms = 60000\nstorage_mb = 1\n");
    let fields = || json!({"cold": true, "tools": ["jev_recall"]});
    let first = send(&scratch, &talk(), fields());
    let flood = |topics: std::ops::Range<usize>| {
        for topic in topics {
            let other = Talk::new(&format!("Job {topic}")).call(Call::shell("make", &chatter(topic, 5000)));
            send(&scratch, &other.user("Next").busy(20), fields());
        }
    };
    let resume = || scratch.carrier(json!({"stages": []})).send(FORMAT, &talk().busy(1).render(FORMAT));
    flood(0..10);
    assert!(resume().messages.starts_with(&first));

    scratch.write("home/ledger/crowd.jsonl", vec![b' '; 2 << 20]);
    flood(10..11);
    let warnings = resume().outcome.warnings;
    assert!(matches!(&warnings[..], [one] if one.contains("the prompt cache is lost once")), "{warnings:?}");
}
