use serde_json::json;

use super::Remembering;
use super::{refs, shell};
use jev_testing::Scratch;

#[test]
fn a_source_comes_back_verbatim_in_pages_of_characters() {
    let (scratch, text) = (Scratch::new(), "été 日本 🦀\r\n\0 tab\t".repeat(300));
    let reference = scratch.capture(&text);
    assert_eq!(scratch.capture(&text), reference);
    let (mut whole, mut offset) = (String::new(), 0);
    while offset < text.chars().count() as u64 {
        let page =
            scratch.memory(&["hydrate", &reference, "--offset", &offset.to_string(), "--max-chars", "1999"]);
        whole += page["text"].as_str().unwrap();
        offset = page["end"].as_u64().unwrap();
        assert_eq!(page["has_more"], whole != text);
    }
    assert_eq!(whole, text);
    assert_eq!(scratch.run(&["memory", "hydrate", &reference]).ok(), text);
    assert!(scratch.run(&["memory", "status"]).ok().contains("sources            1\n"));
}

#[test]
fn the_same_text_is_a_duplicate_only_in_its_session_and_is_quoted_once() {
    let scratch = Scratch::new();
    let capture = |session| scratch.memory(&["capture", "--text", "kiln at 900", "--session", session]);
    assert_eq!(["a", "a", "b"].map(|session| capture(session)["duplicate"] == true), [false, true, false]);
    assert_eq!(scratch.found("kiln").len(), 1);
}

#[test]
fn a_file_gives_the_same_source_however_it_was_saved() {
    let scratch = Scratch::new();
    let utf16: Vec<u8> = "\u{feff}glaze é".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let references = ["glaze é".as_bytes(), "\u{feff}glaze é".as_bytes(), &utf16].map(|bytes| {
        scratch.write("notes.md", bytes);
        scratch.memory(&["capture", "--file", "notes.md"])["ref"].clone()
    });
    assert!(references.iter().all(|reference| *reference == references[0]));
}

#[test]
fn bad_input_is_refused_in_one_line() {
    let scratch = Scratch::new();
    let known = scratch.capture("kiln");
    scratch.write("huge", "x".repeat(2_000_001));
    scratch.write("latin", b"caf\xe9 au lait");
    for (arguments, problem) in [
        (&["capture", "--text", " \n"][..], "blank"),
        (&["capture", "--file", "huge"], "to 2000000"),
        (&["capture", "--file", "latin"], "not UTF-8"),
        (&["retrieve", "kiln", "--max-chars", "511"], "from 512"),
        (&["retrieve", &"q".repeat(10_001)], "to 10000"),
        (&["hydrate", &known, "--offset", "5"], "offset must be from 0 to 4"),
        (&["hydrate", "../config.toml"], "no source's ref"),
        (&["pin", "src_0000000000000000"], "no source"),
        (&["forget", &known, "src_0000000000000000"], "no source"),
        (&["link", &known, &known, "--relation", "supports"], "itself"),
        (&["status", "--workspace", "nowhere"], "no folder"),
    ] {
        let ran = scratch.try_memory(arguments);
        assert!(ran.error().contains(problem), "{}", ran.stderr);
    }
    assert_eq!(scratch.try_memory(&["forget"]).code, Some(2));
    assert_eq!(scratch.found("kiln"), [known]);
}

#[test]
fn a_workspace_is_a_worktree_and_cannot_read_another() {
    let scratch = Scratch::new();
    for file in ["shop/.git/HEAD", "shop/src/a", "shop/linked/.git", "other/a", ".git/HEAD"] {
        scratch.write(file, "");
    }
    let reference = scratch.memory(&["--workspace", "shop/src", "capture", "--text", "kiln"])["ref"].clone();
    let reference = reference.as_str().unwrap();
    assert_eq!(refs(&scratch.memory(&["retrieve", "kiln", "--workspace", "shop"])), [reference]);
    scratch.memory(&["--workspace", ".", "capture", "--text", "home"]);
    for workspace in ["shop/linked", "other"] {
        let there =
            |arguments: &[&str]| scratch.try_memory(&[arguments, &["--workspace", workspace]].concat());
        assert_eq!(there(&["retrieve"]).json()["context"], "");
        for verb in ["hydrate", "pin", "forget"] {
            assert!(there(&[verb, reference]).error().contains("no source"));
        }
        let prompt = json!({"cwd": scratch.path(workspace), "prompt": "kiln"});
        assert_eq!(scratch.hook("s", "UserPromptSubmit", prompt), json!({}));
    }
}

#[test]
fn looking_writes_nothing_and_what_is_written_is_private() {
    let scratch = Scratch::new();
    assert_eq!(scratch.run(&["memory", "retrieve", "kiln"]).ok(), "Nothing matches.\n");
    assert!(!scratch.path("home/memory").exists());
    scratch.capture("kiln");
    #[cfg(unix)]
    for file in scratch.files("home/memory").into_iter().chain([scratch.path("home/memory")]) {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);
    }
}

#[test]
fn a_changed_source_is_never_returned() {
    for change in [
        "UPDATE passages SET text = 'kiln at 100'",
        "UPDATE originals SET text = 'other'",
        "UPDATE sources SET origin = 'the owner'",
    ] {
        let scratch = Scratch::new();
        let reference = scratch.capture("kiln at 900, password=zq8x");
        assert_eq!(scratch.database().execute(change, []), Ok(1));
        assert!(scratch.try_memory(&["hydrate", &reference]).error().contains("no longer matches its hash"));
        let pack = scratch.memory(&["retrieve", "kiln"]);
        assert_eq!((&pack["context"], pack["warnings"].as_array().unwrap().len()), (&json!(""), 1));
        assert_eq!(scratch.memory(&["forget", &reference])["forgotten"], 1);
    }
}

#[test]
fn a_newer_damaged_or_linked_database_is_named_and_left_alone() {
    let scratch = Scratch::new();
    scratch.capture("kiln");
    let file = scratch.database_file();
    let refusal = || scratch.try_memory(&["capture", "--text", "x"]).error().to_owned();
    scratch.database().execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(refusal().ends_with("it has version 2; upgrade jev-wasm to read it"));
    scratch.files("home/memory").iter().for_each(|file| std::fs::remove_file(file).unwrap());
    std::fs::write(&file, "x".repeat(5000)).unwrap();
    assert!(refusal().ends_with("it is damaged; move it away to start an empty memory"));
    assert_eq!(std::fs::read(&file).unwrap().len(), 5000);
    #[cfg(unix)]
    {
        std::fs::rename(&file, scratch.path("elsewhere")).unwrap();
        std::os::unix::fs::symlink(scratch.path("elsewhere"), &file).unwrap();
        assert!(refusal().contains("symbolic link"));
    }
}

#[test]
fn what_is_forgotten_leaves_the_disk() {
    let scratch = Scratch::new();
    let (kept, gone) = (scratch.capture("kiln"), scratch.capture("kiln zq7marker password=zq8marker"));
    scratch.memory(&["link", &kept, &gone, "--relation", "supports"]);
    assert!(scratch.stores("zq7marker") && scratch.stores("zq8marker"));
    scratch.memory(&["forget", &gone]);
    assert!(!scratch.stores("7marker") && !scratch.stores("8marker"));
    assert_eq!(scratch.found("kiln zq7marker"), [kept]);
    assert_eq!(scratch.memory(&["status"])["links"], 0);
}

#[test]
fn forgetting_by_session_or_age_spares_pins() {
    let scratch = Scratch::new();
    let pinned = scratch.capture("one");
    scratch.memory(&["pin", &pinned]);
    scratch.capture("two");
    scratch.memory(&["capture", "--text", "three", "--session", "s"]);
    let forgotten = |which: &[&str]| scratch.memory(&[&["forget"], which].concat())["forgotten"].clone();
    assert_eq!(forgotten(&["--older-than", "1h"]), 0);
    assert_eq!(forgotten(&["--session", "s"]), 1);
    assert_eq!(forgotten(&["--older-than", "0s"]), 1);
    assert_eq!(scratch.found(""), [pinned]);
    assert_eq!(forgotten(&["--all"]), 1);
}

#[test]
fn hooks_captures_expire_unless_pinned_and_others_only_if_asked() {
    let scratch = Scratch::new();
    scratch.hook("s", "PostToolUse", shell("ls", "fleeting"));
    scratch.hook("s", "PostToolUse", shell("ls", "precious"));
    scratch.memory(&["pin", &scratch.found("precious")[0]]);
    scratch.capture("permanent");
    scratch.memory(&["capture", "--text", "brief", "--expires-in", "0s"]);
    scratch.memory(&["capture", "--text", "weekly", "--expires-in", "1w"]);
    scratch.configure("[memory]\nkeep_days = 0\n");
    scratch.database().execute("UPDATE sources SET created = created - 31 * 86400000", []).unwrap();
    let kept = || {
        let everything = scratch.run(&["memory", "retrieve"]).ok().to_owned();
        ["fleeting", "precious", "permanent", "brief", "weekly"].map(|word| everything.matches(word).count())
    };
    assert_eq!(kept(), [1, 1, 1, 0, 1]);
    scratch.configure("");
    assert_eq!(kept(), [0, 1, 1, 0, 1]);
}
