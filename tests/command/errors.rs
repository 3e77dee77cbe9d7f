//! Bad input gets one line with the cause, the place and the fix, and exit status 1.

use serde_json::json;

use jev_testing::{Call, Format, Scratch, Talk, fixture};

const FORMATS: &str = "pi, opencode, opencode-v2, openai, anthropic, responses, gemini";

fn talk() -> Talk {
    Talk::new("Go").call(Call::read("a", "text"))
}

#[track_caller]
fn check(file: impl AsRef<[u8]>, expected: &str) {
    let scratch = Scratch::new();
    scratch.write("in.json", file);
    let ran = scratch.run(&["run", "in.json"]);
    assert_eq!((ran.error(), &*ran.stdout), (&*format!("in.json: {expected}"), ""));
}

#[track_caller]
fn check_stage(bytes: &[u8], expected: &str) {
    let scratch = Scratch::new();
    scratch.write("x.wasm", bytes);
    let ran = scratch.pipe(&["run", "x.wasm", "-"], talk().snapshot(Format::Pi));
    assert_eq!(ran.error(), format!("x.wasm: {expected}"));
}

#[test]
fn broken_json() {
    let cut_off = |place| format!("the JSON is cut off at {place}; copy or export it again, whole");
    check("{\"messages\": [\n  {\"role\": \"żó", &cut_off("line 2, column 15"));
    check("[{\"role\": \"user\"},", &cut_off("line 1, column 19"));
    let fix = "correct it there, or export it again";
    check(
        "{\"messages\": [\n{},\n]}",
        &format!("not valid JSON at line 3, column 1 (expected value); {fix}"),
    );
    check("[{}] x", &format!("not valid JSON at line 1, column 6 (text follows the value); {fix}"));
    let rows = "{\"role\": \"user\"}\n{\"role\" 1}\n{\"role\": \"user\"}\n";
    check(rows, &format!("not valid JSON at line 2, column 9 (expected `:`); {fix}"));
    check(b"[\n\"caf\xe9\"]", "line 2 is not UTF-8; save the file as UTF-8");
}

#[test]
fn a_line_that_is_cut_short_in_the_middle_of_a_file() {
    let expected = "the JSON is cut off at line 2, column 13; copy or export it again, whole";
    check("{\"role\": \"user\"}\n{\"role\": \"us\n{\"role\": \"user\"}\n", expected);
}

#[test]
fn json_that_is_no_conversation() {
    let fix = "give a snapshot, a request body, a list of messages or a session file";
    check(" \n", &format!("it is empty; {fix}"));
    check("{\n\"name\": \"package\"\n}", &format!("it holds no messages; {fix}"));
    check("{\"level\": \"info\"}\n{\"level\": \"warn\"}", &format!("it holds no messages; {fix}"));
    check("{\"messages\": {}}", "\"messages\" is not a list; make it one");
    check(r#"{"format": "pi", "messages": [{}, 7]}"#, "message 2 is not a JSON object; remove or correct it");
    let stream = format!("{0}\n{0}\n", talk().snapshot(Format::Pi));
    check(stream, "it holds a snapshot on each line; pipe it to `jev-wasm run --stream`");
}

#[test]
fn a_format_that_is_unknown_unsettled_or_wrong() {
    check(
        r#"{"format": "cohere", "messages": []}"#,
        &format!("unknown format \"cohere\"; use one of {FORMATS}"),
    );
    let unsettled =
        format!("nothing in the messages settles their format; name it with --format ({FORMATS})");
    check(r#"[{"role": "user", "content": "Go"}]"#, &unsettled);
    for actual in Format::ALL {
        for stated in Format::ALL.into_iter().filter(|&stated| stated != actual) {
            let at =
                if matches!(actual, Format::OpenCode | Format::Responses | Format::Gemini) { 1 } else { 2 };
            check(
                json!({"format": stated.name(), "messages": talk().render(actual)}).to_string(),
                &format!(
                    "message {at} is in the {actual} format, not {stated}; give the format as {actual} (--format {actual})"
                ),
            );
        }
    }
}

#[test]
fn a_snapshot_field_of_the_wrong_kind() {
    for (field, value, expected) in [
        ("session", json!(7), "a string of 1 to 500 characters"),
        ("now", json!("today"), "Unix time in milliseconds"),
        ("now", json!(-1), "Unix time in milliseconds"),
        ("cold", json!("yes"), "true or false"),
        ("tools", json!("jev_recall"), "a list of tool names"),
        ("pinned", json!([-1]), "a list of message positions"),
    ] {
        let snapshot = json!({"format": "pi", field: value, "messages": []});
        check(snapshot.to_string(), &format!("the snapshot's \"{field}\" must be {expected}"));
    }
}

#[test]
fn input_that_is_too_deep_or_too_large() {
    let nested = |depth| {
        format!(r#"{{"format":"pi","messages":[{{"x":{}{}}}]}}"#, "[".repeat(depth), "]".repeat(depth))
    };
    Scratch::new().pipe(&["run", "-"], nested(253)).ok();
    for depth in [254, 1_000_000] {
        check(
            nested(depth),
            "the JSON is nested over 256 levels deep at line 1, column 286; flatten that value",
        );
    }
    let scratch = Scratch::new();
    std::fs::File::create(scratch.path("big")).unwrap().set_len((128 << 20) + 1).unwrap();
    let expected = "big: the input is over the limit of 128 MiB; split it, or give one session at a time";
    assert_eq!(scratch.run(&["run", "big"]).error(), expected);
}

#[test]
fn a_file_that_is_no_stage() {
    check_stage(b"hello", "this is not a WebAssembly file; give a stage's name or its .wasm component");
    let core = "this is a core wasm module, not a component; wrap it with `wasm-tools component new`";
    check_stage(b"\0asm\x01\0\0\0", core);
    let empty =
        "this component is not a stage: it does not export jev:bus/stage; build it against wit/bus.wit";
    check_stage(b"\0asm\x0d\0\x01\0", empty);
    let rogue = std::fs::read(fixture("rogue.wasm")).unwrap();
    let scratch = Scratch::new();
    scratch.write("x.wasm", &rogue[..5000]);
    let ran = scratch.pipe(&["run", "x.wasm", "-"], talk().snapshot(Format::Pi));
    assert!(ran.error().starts_with("x.wasm: this is not a valid component ("));
    assert!(ran.error().ends_with("); build or copy it again"));
}

#[test]
fn a_stage_for_a_newer_contract() {
    let mut newer = std::fs::read(fixture("rogue.wasm")).unwrap();
    let name = b"jev:bus/stage@2.0.0";
    while let Some(at) = newer.windows(name.len()).position(|window| window == name) {
        newer[at..at + name.len()].copy_from_slice(b"jev:bus/stage@2.1.0");
    }
    let fix = "upgrade jev-wasm, or rebuild the stage against 2.0.0";
    check_stage(
        &newer,
        &format!("this stage was built for jev:bus@2.1.0 and this jev-wasm has 2.0.0; {fix}"),
    );
}

#[test]
fn a_chain_or_a_path_that_cannot_be() {
    let scratch = Scratch::new();
    scratch.write("in.json", talk().snapshot(Format::Pi));
    let error = |line: &str| scratch.run(&line.split(' ').collect::<Vec<_>>()).error().to_owned();
    assert_eq!(error("run gone.json"), "gone.json: cannot read it (entity not found); check the path");
    assert_eq!(error("run home"), "home: cannot read it (is a directory); check the path");
    assert!(
        error("run dedupe in.json")
            .starts_with("dedupe: no such stage (entity not found); give tidy, dedup, ")
    );
    assert_eq!(
        error("run dedup dedup in.json"),
        "dedup: the chain already has a stage named dedup; leave one out"
    );
    let expected = "--set names the stage trim, which is not in the chain; use one of tidy, dedup, view";
    assert_eq!(error("run --set trim.level=lean in.json"), expected);
}

#[test]
fn bad_usage_exits_with_2() {
    let scratch = Scratch::new();
    for line in [
        "run",
        "shrink x",
        "run x.wasm",
        "run --profile fast x",
        "run --format xml x",
        "run --set policy x",
        "prune x",
        "recall",
    ] {
        let ran = scratch.run(&line.split(' ').collect::<Vec<_>>());
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{line}");
        assert!(ran.stderr.starts_with("error: "), "{line}");
    }
}

#[test]
fn a_stream_answers_a_bad_line_and_goes_on() {
    let good = talk().snapshot(Format::Pi);
    let lines = [
        format!("\u{feff}{good}\r"),
        good[..good.len() - 2].into(),
        String::new(),
        "[]".into(),
        r#"{"format":"pi","messages":[]}"#.into(),
        r#"{"session":"s1","messages":[]}"#.into(),
        r#"{"format":"pi","session":"s1"}"#.into(),
        r#"{"format":"pi","session":"s1","messages":[7]}"#.into(),
    ];
    let input = [lines.join("\n").as_bytes(), b"\n\xff\n", good.as_bytes()].concat();
    let ran = Scratch::new().pipe(&["run", "--stream"], input);
    let answers: Vec<serde_json::Value> =
        ran.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let errors: Vec<&str> = answers.iter().filter_map(|answer| answer["error"].as_str()).collect();
    let expected = [
        &format!(
            "input line 2: the JSON is cut off at line 1, column {}; copy or export it again, whole",
            good.len() - 1
        ),
        "input line 4: not valid JSON at line 1, column 1 (expected `{`); correct it there, or export it again",
        "input line 5: the snapshot's \"session\" must be a string of 1 to 500 characters",
        &format!("input line 6: the snapshot's \"format\" must be given: one of {FORMATS}"),
        "input line 7: the snapshot's \"messages\" must be a list",
        "input line 8: message 1 is not a JSON object; remove or correct it",
        "input line 9: it is not UTF-8; send it as UTF-8",
    ];
    assert_eq!(errors, expected);
    assert_eq!((answers.len(), &answers[8]["messages"]), (9, &json!(talk().render(Format::Pi))));
}
