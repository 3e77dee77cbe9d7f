//! config.toml, and what outranks it.

use serde_json::json;

use jev_testing::{Call, Format, Scratch, Talk, listing};

fn talk() -> Talk {
    let text = listing("kiln", 20);
    Talk::new("Go").call(Call::read("a", &text)).call(Call::read("b", &text))
}

/// The stages that run, and whether the repeat is shortened.
#[track_caller]
fn check(toml: &str, flags: &[&str], stages: &[&str], is_shortened: bool) {
    let scratch = Scratch::new();
    scratch.configure(toml);
    let result = scratch.pipe(&[&["run", "-"], flags].concat(), talk().snapshot(Format::Pi)).json();
    let names: Vec<_> =
        result["stats"]["stages"].as_array().unwrap().iter().map(|stage| &stage["name"]).collect();
    assert_eq!(names, stages);
    assert_eq!(result["messages"] != json!(talk().render(Format::Pi)), is_shortened);
}

#[track_caller]
fn check_error(toml: impl AsRef<[u8]>, expected: &str) {
    let scratch = Scratch::new();
    scratch.configure(toml);
    let ran = scratch.pipe(&["run", "-"], talk().snapshot(Format::Pi));
    let problem = ran.error().strip_prefix("config.toml in the jev-wasm home: ").unwrap();
    assert!(problem.starts_with(expected), "{problem}");
}

#[test]
fn flags_outrank_the_file_and_the_file_the_defaults() {
    let (lossless, lossy) = (["tidy", "dedup", "view"], ["tidy", "dedup", "trim", "view"]);
    check("", &[], &lossless, true);
    check("\u{feff}# Mine\r\nprofile = 'Balanced'\r\n", &[], &lossy, true);
    check("profile = 'lean'", &["--profile", "lossless"], &lossless, true);
    check("enabled = false", &[], &lossless, false);
    check("[stages.dedup]\npolicy = 'receipts'", &[], &lossless, false);
    check("[stages.dedup]\npolicy = 'receipts'", &["--set", "dedup.policy=pointers"], &lossless, true);
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    check_error("\nprofile = 'fast'", "line 2: unknown profile \"fast\"; use lossless, balanced or lean");
    check_error(
        "\n\nprofil = 'lean'",
        "line 3: unknown field `profil`, expected one of `version`, `enabled`",
    );
    check_error(
        "enabled = 'no'",
        "line 1: invalid type: string \"no\", expected a boolean; correct that line",
    );
    check_error("enabled = true\nprofile = lean", "line 2: ");
    check_error("version = 2", "it has version 2; upgrade jev-wasm to read it");
    check_error("version = 2\nnew_key = 1", "it has version 2; upgrade jev-wasm to read it");
    check_error("[[models]]\nnames = ['m']\ncache_read = -1", "-1 is no cache price; give a multiple");
    check_error(b"# caf\xe9", "it is not UTF-8; save it as UTF-8");
}

#[test]
fn a_bad_setting_costs_only_its_own_stage() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"settings": {"view": {"resent": 4}}}));
    let reply = carrier.once(Format::Pi, &talk().render(Format::Pi));
    assert_ne!(reply.messages, talk().render(Format::Pi));
    assert!(reply.notes()[1].starts_with("view: failed (bad settings: unknown field `resent`, expected "));
}

#[test]
fn with_a_bad_file_a_carrier_warns_replays_and_picks_up_the_correction() {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({}));
    let sent = carrier.play(Format::Pi, &talk(), &json!({})).pop().unwrap().messages;
    let repeat = |talk: Talk, path| talk.call(Call::read(path, &listing("kiln", 20)));

    scratch.configure("enabled = flase");
    let longer = repeat(talk(), "c").render(Format::Pi);
    let reply = carrier.send(Format::Pi, &longer);
    assert_eq!(reply.messages, [&sent[..], &longer[sent.len()..]].concat());
    assert!(reply.outcome.warnings[0].starts_with("jev-wasm: config.toml in the jev-wasm home: line 1: "));

    scratch.configure("enabled = true");
    let last = carrier.send(Format::Pi, &repeat(repeat(talk(), "c"), "d").render(Format::Pi)).messages;
    assert!(last.starts_with(&reply.messages) && last[8].to_string().contains("[jev: "));
}

#[test]
fn switching_keeps_the_files_comments_and_tables() {
    let scratch = Scratch::new();
    scratch.configure("# Mine\nprofile = \"lean\" # for now\n\n[stages.view]\nrecent = 4\n");
    let carrier = scratch.carrier(json!({}));
    carrier.prune("Balanced");
    carrier.prune("off");
    let expected = "# Mine\nprofile = \"balanced\" # for now\nversion = 1\nenabled = false\n\n[stages.view]\nrecent = 4\n";
    assert_eq!(std::fs::read_to_string(scratch.path("home/config.toml")).unwrap(), expected);
    assert!(carrier.prune("").starts_with("jev-wasm is off, with the profile balanced."));
}

#[test]
fn doctor_and_replay_name_settings_that_a_stage_refuses() {
    let scratch = Scratch::new();
    scratch.configure("[stages.dedup]\npolcy = 'receipts'\n[stages.dedupe]\n");
    let ran = scratch.command().env("PATH", "").args(["doctor", "--target", "generic"]).output().unwrap();
    let report = String::from_utf8(ran.stdout).unwrap();
    assert_eq!(ran.status.code(), Some(1));
    assert!(
        report.contains("unknown field `polcy`") && report.contains("settings for \"dedupe\""),
        "{report}"
    );

    let ran = scratch.pipe(&["replay", "-"], Talk::new("Go").busy(2).snapshot(Format::Pi));
    assert!(ran.stderr.contains("dedup: failed (bad settings: unknown field `polcy`"), "{}", ran.stderr);
}
