//! A home that version 0.1.0 wrote. It is never written again: every later version must open it.

use std::fs;

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Format, Scratch, fixture, recall_key};

/// The receipt and the entries name the user's home directory, which was this.
const OLD_USER: &str = "/tmp/user";

fn restored() -> Scratch {
    let (scratch, root) = (Scratch::new(), fixture("home-0.1.0"));
    let user = scratch.path("user").display().to_string();
    for entry in
        walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let (name, bytes) = (entry.path().strip_prefix(&root).unwrap(), fs::read(entry.path()).unwrap());
        let moved = (name.ends_with("receipt.json") || name.starts_with("user")).then(|| {
            String::from_utf8_lossy(&bytes)
                .replace(&format!("\"{OLD_USER}"), &format!("\"{user}"))
                .into_bytes()
        });
        scratch.write(name.to_str().unwrap(), moved.unwrap_or(bytes));
    }
    scratch
}

#[test]
fn the_ledger_replays_and_its_cut_can_be_recalled() {
    let scratch = restored();
    let snapshot: Value = serde_json::from_slice(&fs::read(scratch.path("snapshot.json")).unwrap()).unwrap();
    let original = snapshot["messages"].as_array().unwrap();
    let sent = scratch.carrier(json!({"stages": []})).send(Format::OpenAi, original).messages;
    let expected: Vec<Value> = serde_json::from_slice(&fs::read(scratch.path("sent.json")).unwrap()).unwrap();
    assert_eq!(sent, expected);
    assert_eq!(sent.len(), original.len() - 1);
    let key = recall_key(&outputs(Format::OpenAi, &sent)[0]);
    assert_eq!(scratch.run(&["recall", &key]).ok(), outputs(Format::OpenAi, original)[0]);
}

#[test]
fn settings_approvals_and_the_installed_stage_hold() {
    let result = restored().run(&["run", "snapshot.json"]).json();
    let stages: Vec<_> =
        result["stats"]["stages"].as_array().unwrap().iter().map(|stage| &stage["name"]).collect();
    assert_eq!(stages, ["tidy", "dedup", "rogue", "trim", "view"]);
    assert!(!result["messages"].to_string().contains("Swept the floor."));
}

#[test]
fn receipts_and_memory_are_read() {
    let scratch = restored();
    let stats = scratch.run(&["stats", "--json"]).json();
    assert_eq!(stats["total"]["requests"], 1, "{stats}");
    let found = scratch.run(&["memory", "--workspace", "/", "retrieve", "deploying"]);
    assert!(found.ok().contains("Deploys must wait for the Friday backup"));
}

#[test]
fn what_it_installed_and_ran_is_known_and_can_be_uninstalled() {
    let scratch = restored();
    let report: Value =
        serde_json::from_str(&scratch.run(&["doctor", "--target", "codex", "--json"]).stdout).unwrap();
    let codex = &report["harnesses"][0];
    assert_eq!(
        (&codex["installed"], &codex["hooks"]["version"]),
        (&json!(["mcp", "hooks", "skill"]), &json!("0.1.0"))
    );
    scratch.run(&["uninstall", "--apply"]).ok();
    assert_eq!(scratch.files("user"), [scratch.path("user/codex/config.toml")]);
    assert_eq!(fs::read_to_string(scratch.path("user/codex/config.toml")).unwrap(), "model = \"mine\"\n");
}
