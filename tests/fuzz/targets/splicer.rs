//! A line of JSON messages, then splices for them. The result must read as the same text with the
//! notes in place, and nothing but strings may have changed.

#![no_main]

use arbitrary::Unstructured;
use jev_engine::base::json::Json;
use jev_engine::contract::{Change, Edit, Span, Timing};
use jev_engine::outline::Outline;
use jev_engine::outline::format::Format;
use jev_engine::turn::outcome::Action;

fn outline(format: Format, messages: Json) -> Outline {
    let mut outline = Outline::new(format);
    outline.update(&outline.delta(&messages.elements()), &[]);
    outline
}

fn skeleton(json: Json) -> String {
    let members =
        json.fields().0.into_iter().map(|(key, value)| format!("{}:{}", key.raw(), skeleton(value)));
    match () {
        () if json.is_string() => "\"\"".into(),
        () if json.is_array() => format!("{:?}", Vec::from_iter(json.elements().into_iter().map(skeleton))),
        () if json.is_object() => format!("{{{}}}", Vec::from_iter(members).join(",")),
        () => json.raw().into(),
    }
}

/// In order, and apart.
fn splices(choices: &mut Unstructured, before: &Outline) -> arbitrary::Result<Vec<(Span, String)>> {
    let (item, mut splices, mut end) = (choices.choose_index(before.len() as usize)? as u32, Vec::new(), 0);
    let size = before.text(item).len() as u32;
    for _ in 0..choices.int_in_range(1..=3)? {
        let start = choices.int_in_range(end..=size)?;
        end = choices.int_in_range(start..=size)?;
        splices.push((Span { item, start, end }, format!("<{}>", choices.arbitrary::<&str>()?)));
    }
    Ok(splices)
}

fn check(text: &str, choices: &mut Unstructured) -> Option<()> {
    let (format, messages) = (*choices.choose(&Format::ALL).ok()?, Json::parse(text).ok()?);
    let before = outline(format, messages);
    let splices = splices(choices, &before).ok()?;
    let changes = splices.iter().cloned().map(|(at, note)| Change::Splice { at, note }).collect();
    let bus = jev_fuzz::bus(vec![Edit { changes, needs: Vec::new(), timing: Timing::Now }]);
    let (snapshot, mut out) = (format!(r#"{{"session":"s","cold":true,"messages":{text}}}"#), Vec::new());
    let outcome = bus.transform(&snapshot, Some(format), 0, &mut out).ok()?;

    let sent = Json::parse(str::from_utf8(&out).unwrap()).unwrap().fields().get("messages");
    assert_eq!(skeleton(sent), skeleton(messages));
    let is_applied = outcome.notes.0.iter().any(|said| said.action == Some(Action::Applied));
    let after = outline(format, sent);
    assert_eq!(after.len(), before.len());
    for item in 0..before.len() {
        let mut expected = before.text(item).to_owned();
        for (at, note) in splices.iter().rev().filter(|(at, _)| is_applied && at.item == item) {
            expected.replace_range(at.range(), note);
        }
        // A note can turn broken JSON into an envelope, which then reads as its strings.
        if expected.starts_with("{\"") {
            continue;
        }
        assert_eq!(after.text(item), expected, "{format} {splices:?}\n{text}\n{}", sent.raw());
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (text, choices) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    if let Ok(text) = str::from_utf8(text) {
        check(text, &mut Unstructured::new(choices.get(1..).unwrap_or_default()));
    }
});
