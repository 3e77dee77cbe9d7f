use jev_engine::base::canonical::{canonical, sha256};
use jev_engine::base::json::{Fields, Json};
use serde_json::json;

use super::{Verdict, cases, check};
use jev_testing::{Call, Format, Scratch, Talk, rogue};

/// The command line takes a byte-order mark off when it decodes a file, before any JSON is read.
fn input(case: &Fields) -> String {
    case.string("input").trim_start_matches('\u{feff}').into()
}

#[test]
fn the_engine_writes_canonical_json() {
    let expected = |case: &Fields| {
        let expect = case.object("expect");
        Verdict { summary: expect.string("sha256").into(), details: vec![expect.string("canonical").into()] }
    };
    let observed = |case: &Fields| match Json::parse(&input(case)).map(canonical) {
        Ok(Ok(text)) => Verdict { summary: sha256(&text), details: vec![text] },
        Ok(Err(error)) => Verdict::error(&error.to_string()),
        Err(_) => Verdict::error("invalid_json"),
    };
    check("canonical", &cases("canonical"), expected, observed);
}

#[test]
fn a_component_is_given_canonical_json() {
    let rest = json!(Talk::default().call(Call::read("a", "text")).render(Format::OpenAi)).to_string();
    for case in cases("canonical") {
        let first = format!(r#"{{"x":{},"role":"user","content":"Go"}}"#, input(&case));
        let snapshot = format!(r#"{{"format":"openai","session":"s1","messages":[{first},{}}}"#, &rest[1..]);
        let scratch = Scratch::new();
        let result = scratch.carrier(rogue(json!({"act": "native"}))).transform(&snapshot);
        let Ok((result, outcome)) = result else {
            assert_eq!(case.string("error"), "invalid_json");
            continue;
        };
        let messages = Json::parse(&result).unwrap().fields().get("messages").elements();
        assert_eq!(messages[0].raw(), first);
        let written = messages[2].fields().string("content");
        if case.has("error") {
            assert_eq!(outcome.notes.0[0].to_string(), "rogue: failed (no canonical form)");
        } else {
            let expected = case.object("expect").string("canonical");
            assert_eq!(written, format!(r#"{{"content":"Go","role":"user","x":{expected}}}"#));
        }
    }
}
