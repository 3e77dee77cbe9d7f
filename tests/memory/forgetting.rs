//! Forgotten and expired text is in no file of the home.

use jev_testing::{Scratch, recall_key};
use serde_json::{Value, json};

use super::{Remembering, shell};

fn stream(scratch: &Scratch, mut snapshot: Value) -> Value {
    snapshot["format"] = "openai".into();
    scratch.pipe(&["run", "--stream", "--profile=lean"], snapshot.to_string() + "\n").json()
}

fn send_evidence(scratch: &Scratch, query: &str) {
    let evidence = scratch.memory(&["retrieve", query])["context"].take();
    let snapshot =
        json!({"session": query, "messages": [{"role": "user", "content": query}], "evidence": evidence});
    assert_eq!(stream(scratch, snapshot)["system_append"], evidence);
}

fn output(word: &str) -> String {
    (0..2000).map(|unit| format!("compiling unit {unit} of the {word} controller\n")).collect()
}

/// Has trim cut a result, and returns its saved copy's ref.
fn save_copy(scratch: &Scratch, text: &str) -> String {
    let call = json!({"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{\"command\":\"make\"}"}});
    let messages = json!([
        {"role": "user", "content": "go"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
    ]);
    let sent = stream(scratch, json!({"session": "s", "tools": ["jev_recall"], "messages": messages}));
    recall_key(sent["messages"][2]["content"].as_str().unwrap())
}

fn age(scratch: &Scratch) {
    scratch.database().execute("UPDATE sources SET created = created - 31 * 86400000", []).unwrap();
}

#[test]
fn forgetting_reaches_evidence_and_saved_copies_and_spares_the_rest() {
    let scratch = Scratch::new();
    let note = scratch.capture("Deploys wait for the zq1backup");
    scratch.capture("Glazes dry in the zq2shed");
    send_evidence(&scratch, "deploys");
    send_evidence(&scratch, "glazes");
    scratch.hook("hooked", "PostToolUse", shell("make", &output("zq3kiln")));
    save_copy(&scratch, &output("zq3kiln"));
    save_copy(&scratch, &(output("wheel") + "NOTES: Deploys wait for the zq1backup!\n"));
    let unrelated = save_copy(&scratch, &output("zq4press"));

    scratch.memory(&["forget", &note]);
    assert!(!scratch.stores("q1backup") && scratch.stores("zq3kiln"));
    scratch.memory(&["forget", "--session", "hooked"]);
    assert!(!scratch.stores("q3kiln"));
    assert_eq!(scratch.run(&["recall", &unrelated]).ok(), output("zq4press"));
    std::fs::remove_dir_all(scratch.path("home/memory")).unwrap();
    assert!(scratch.stores("zq2shed"));

    // Its source is gone already, as after an expiry under release 0.1.0.
    scratch.memory(&["forget", "--all"]);
    assert!(!scratch.stores("zq2shed"));
}

#[test]
fn another_workspaces_evidence_stays() {
    let scratch = Scratch::new();
    scratch.capture("Deploys wait for the zq1backup");
    send_evidence(&scratch, "deploys");
    scratch.write("other/file", "");
    scratch.memory(&["--workspace", "other", "forget", "--all"]);
    std::fs::remove_dir_all(scratch.path("home/memory")).unwrap();
    assert!(scratch.stores("zq1backup"));
}

#[test]
fn expiry_reaches_them_too() {
    let scratch = Scratch::new();
    scratch.capture("clay");
    scratch.hook("s", "PostToolUse", shell("make", &output("zq3kiln")));
    send_evidence(&scratch, "controller");
    save_copy(&scratch, &output("zq3kiln"));
    age(&scratch);
    scratch.memory(&["capture", "--text", "the pin is zq5pin", "--expires-in", "0s"]);
    assert_eq!(scratch.memory(&["status"])["sources"], 1);
    assert!(!scratch.stores("q3kiln") && !scratch.stores("q5pin"));
}

#[test]
fn expiry_spares_the_copy_of_a_result_that_came_again() {
    let scratch = Scratch::new();
    scratch.hook("old", "PostToolUse", shell("make", &output("kiln")));
    scratch.configure("deadline_ms = 60000\n[memory]\nkeep_days = 0\n");
    age(&scratch);
    scratch.hook("new", "PostToolUse", shell("make", &output("kiln")));
    let key = save_copy(&scratch, &output("kiln"));
    scratch.configure("");
    assert_eq!(scratch.memory(&["status"])["sources"], 1);
    assert_eq!(scratch.run(&["recall", &key]).ok(), output("kiln"));
}
