//! The conformance vectors, and the table in docs/compatibility.md of the cases that differ on purpose.

mod canonical;
mod dedup;
mod view;

use std::collections::BTreeMap;
use std::fs::read_to_string;

use jev_engine::base::json::{Fields, Json};
use serde_json::Value;

use jev_testing::{fixture, repository};

/// What a case comes to.
#[derive(Debug, PartialEq)]
struct Verdict {
    /// In the words of the table.
    summary: String,
    details: Vec<String>,
}

impl Verdict {
    fn error(code: &str) -> Verdict {
        Verdict { summary: code.into(), details: Vec::new() }
    }
}

/// Numbers are kept as they are spelled, which `Value` would not do.
fn cases(file: &str) -> Vec<Fields<'static>> {
    let text = read_to_string(fixture(&format!("vectors/{file}.jsonl"))).unwrap().leak();
    text.split_terminator('\n').map(|line| Json::parse(line).unwrap().fields()).collect()
}

fn value(json: Json) -> Value {
    serde_json::from_str(json.raw()).unwrap()
}

fn canonical_text(json: &str) -> String {
    jev_engine::base::canonical::canonical(Json::parse(json).unwrap()).unwrap()
}

fn words(items: impl IntoIterator<Item = impl ToString>) -> String {
    let all: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if all.is_empty() { "none".into() } else { all.join(" ") }
}

/// The reference's name for one of our errors.
fn error_code(message: &str) -> &str {
    let known = [
        ("unknown format", "bad_format"),
        ("\"session\" must be", "bad_session"),
        ("\"messages\" is not a list", "bad_messages"),
        ("is not a JSON object", "bad_messages"),
        ("at most 20000 messages", "bad_messages"),
        ("the plan is stale", "stale_plan"),
        ("(--format ", "wrong format"),
    ];
    let named = || {
        message.split([':', '(', ')']).map(str::trim).find(|part| part.contains('_') && !part.contains(' '))
    };
    known
        .iter()
        .find(|(words, _)| message.contains(words))
        .map(|known| known.1)
        .or_else(named)
        .unwrap_or(message)
}

/// Each row's case, less `file/`, and its result.
fn departures(file: &str) -> BTreeMap<String, String> {
    let page = read_to_string(repository("docs/compatibility.md")).unwrap();
    let row = |line: &str| {
        let cells: Vec<&str> = line.strip_prefix(&format!("| `{file}/"))?.split('|').collect();
        assert!(cells[2].trim().len() > 20, "{line} gives no reason");
        Some((cells[0].trim_matches([' ', '`']).into(), cells[1].trim_matches([' ', '`']).into()))
    };
    page.lines().filter_map(row).collect()
}

fn check(file: &str, cases: &[Fields], expected: fn(&Fields) -> Verdict, observed: fn(&Fields) -> Verdict) {
    let (mut listed, mut faults) = (departures(file), Vec::new());
    for case in cases {
        let name = case.string("name");
        let reference =
            if case.has("error") { Verdict::error(&case.string("error")) } else { expected(case) };
        let ours = observed(case);
        faults.extend(match listed.remove(&*name) {
            None if ours == reference => None,
            None if ours.summary == reference.summary => {
                Some(format!("{name}: {ours:?}\n  not {reference:?}"))
            }
            None => Some(format!("{name}: `{}`, not `{}`", ours.summary, reference.summary)),
            Some(_) if ours == reference => Some(format!("{name} is listed, but does not differ")),
            Some(stated) => {
                (stated != ours.summary).then(|| format!("{name}: `{}`, listed as `{stated}`", ours.summary))
            }
        });
    }
    faults.extend(listed.keys().map(|name| format!("{name} is listed, but is no case")));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
