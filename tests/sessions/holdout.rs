//! The holdout: who is in it, and what `stats` concludes from simulated groups.

use serde_json::{Value, json};

use super::rows::{DAY, lines};
use jev_testing::{Call, Format, Scratch, Talk, listing};

const FORMAT: Format = Format::Pi;

fn rereading(prompt: &str) -> Talk {
    let text = listing("kiln", 30);
    Talk::new(prompt).call(Call::read("a.rs", &text)).call(Call::read("b.rs", &text))
}

fn configure(scratch: &Scratch, share: f64) {
    scratch.configure(format!("deadline_ms = 60000\nholdout = {share}\n"));
}

/// Whether the talk's last result goes out shortened, from a new process.
fn is_pruned(scratch: &Scratch, talk: &Talk, session: &str) -> bool {
    let carrier = scratch.carrier(json!({}));
    carrier.bus.log_usage("pi");
    let sent = carrier.send_with(FORMAT, &talk.render(FORMAT), json!({"session": session})).messages;
    sent.last().unwrap().to_string().contains("[jev: ")
}

#[test]
fn a_share_of_new_conversations_is_held_out_and_stays_so() {
    let scratch = Scratch::new();
    let names = Vec::from_iter((0..100).map(|number| format!("session {number}")));
    let longer = |name: &String| rereading(name).call(Call::read("c.rs", &listing("kiln", 30)));
    assert!(is_pruned(&scratch, &rereading("earlier"), "earlier"));
    configure(&scratch, 0.2);
    let pruned = Vec::from_iter(names.iter().map(|name| is_pruned(&scratch, &rereading(name), name)));
    let held_out = pruned.iter().filter(|&&is| !is).count();
    assert!((10..=30).contains(&held_out), "{held_out}");

    configure(&scratch, 1.0);
    assert_eq!(Vec::from_iter(names.iter().map(|name| is_pruned(&scratch, &longer(name), name))), pruned);
    assert!(is_pruned(&scratch, &longer(&"earlier".into()), "earlier"));
    assert!(!is_pruned(&scratch, &Talk::new("new"), "new"));
    assert_eq!(
        scratch.run(&["stats", "--json"]).json()["holdout"]["held_out"],
        1,
        "only that one has a prompt in its receipts"
    );
    configure(&scratch, 1.5);
    assert!(scratch.run(&["stats"]).error().contains("holdout"));
}

/// The verdicts on so many conversations in each group, of very different lengths and prices. Pruning
/// multiplies the bill by `cost`, and the chance of a failed edit by `harm`.
fn verdicts(scratch: &Scratch, seed: u64, count: usize, cost: f64, harm: f64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let conversation = |number: usize| {
        let (is_held_out, prompts) = (number.is_multiple_of(2), 1 + (20.0 * random.f64().powi(3)) as u64);
        let (cost, harm) = if is_held_out { (1.0, 1.0) } else { (cost, harm) };
        let requests = prompts * random.u64(2..20);
        let output = (cost * requests as f64 * 300.0 * (2.0 * random.f64()).exp()) as u64;
        let failed_edits = (0..requests).filter(|_| random.f64() < 0.02 * harm).count();
        json!({
            "v": 2, "at": DAY, "carrier": "proxy", "model": "gpt-5", "session": number.to_string(), "held_out": is_held_out,
            "requests": requests, "steps": {"prompts": prompts, "failed_edits": failed_edits}, "usage": {"input": 1, "output": output},
        })
    };
    scratch.write("home/receipts/v2.jsonl", lines(&Vec::from_iter((0..2 * count).map(conversation))));
    let measures = scratch.run(&["stats", "--json"]).json()["holdout"]["measures"].take();
    measures
        .as_array()
        .unwrap()
        .iter()
        .map(|measure: &Value| measure["verdict"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_real_difference_is_found_once_there_are_enough_conversations() {
    let scratch = Scratch::new();
    assert_eq!(verdicts(&scratch, 1, 19, 0.1, 9.0), ["too few to tell"; 5]);
    assert!(scratch.run(&["stats"]).ok().contains("too few to tell"));
    let same = "no clear difference";
    assert_eq!(
        verdicts(&scratch, 1, 400, 0.6, 2.0),
        ["less when pruned", same, same, same, "more when pruned"]
    );
}

#[test]
fn groups_that_do_not_differ_are_seldom_said_to() {
    let scratch = Scratch::new();
    let is_alarm = |&seed: &u64| verdicts(&scratch, seed, 25, 1.0, 1.0) != ["no clear difference"; 5];
    let alarms = (0..100).filter(is_alarm).count();
    assert!(alarms <= 6, "{alarms} of 100");
}
