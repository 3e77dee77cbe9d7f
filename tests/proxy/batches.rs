//! Batches where the provider holds the history, and requests that must get none.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use jev_testing::chatter;

use super::*;

fn builds(count: usize) -> Talk {
    (0..count).fold(Talk::new("Build it."), |talk, step| {
        talk.call(Call::shell(&format!("make {step}"), &chatter(step, 100)))
    })
}

fn cuts(items: &Value) -> usize {
    items.to_string().matches("jev_recall ref").count()
}

/// What the provider held for each request of a client that only ever sends its new items, and whether
/// the request was whole. `reasoning` comes before each call.
fn continued(fields: Value, reasoning: Option<Value>) -> Vec<(Value, bool)> {
    let items = builds(60).render(Format::Responses);
    let calls: Vec<Value> = items.iter().skip(1).step_by(2).cloned().collect();
    let (stored, seen) = (Mutex::new(HashMap::<String, Vec<Value>>::new()), Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let url = serve(move |request, stream| {
        let (body, mut stored) = (request.json(), stored.lock().unwrap());
        let previous = body["previous_response_id"].as_str();
        let mut held = previous.map_or_else(Vec::new, |id| stored[id].clone());
        held.extend(body["input"].as_array().unwrap().clone());
        log.lock().unwrap().push((json!(held), previous.is_none()));
        let (id, output) = (
            format!("r{}", stored.len()),
            Vec::from_iter(reasoning.iter().chain(calls.get(stored.len())).cloned()),
        );
        stored.insert(id.clone(), [held, output.clone()].concat());
        respond(
            stream,
            200,
            "",
            json!({"id": id, "status": "completed", "output": output, "usage": {}}).to_string(),
        );
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &["--profile", "balanced"]);
    let mut body = json!({"model": "gpt-5", "tools": [{"name": "jev_recall"}]});
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    for item in items.iter().step_by(2) {
        body["input"] = json!([item]);
        body["previous_response_id"] =
            proxy.ask(route(Format::Responses), "", body.to_string()).json()["id"].take();
    }
    seen.lock().unwrap().clone()
}

#[test]
fn a_batch_takes_the_place_of_a_continuation_and_the_chain_goes_on() {
    let seen = continued(json!({}), None);
    for pair in seen.windows(2) {
        let [(before, _), (now, is_whole)] = pair else { unreachable!() };
        assert_eq!(now.as_array().unwrap().len(), before.as_array().unwrap().len() + 2);
        assert_eq!(*is_whole, cuts(now) > cuts(before));
    }
    assert!(cuts(&seen[60].0) > 10);
}

#[test]
fn reasoning_that_only_the_provider_holds_is_never_sent_back() {
    let fields = || json!({"type": "response.create", "store": false});
    let last = |reasoning| cuts(&continued(fields(), Some(reasoning))[60].0);
    assert_eq!(last(json!({"type": "reasoning", "id": "rs", "summary": []})), 0);
    assert!(last(json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "x"})) > 10);
}

#[test]
fn a_compaction_gets_the_edits_that_were_sent_and_no_batch() {
    let scratch = Scratch::new();
    // With no cache to lose, any other request would get a batch.
    scratch.configure(
        "deadline_ms = 60000\n[[models]]\nnames = ['*']\ncache_seconds = 0\nbinds_thinking = false",
    );
    let proxy = Proxy::start(&scratch, &echo(), &["--profile", "balanced"]);
    for (name, format, line, fields, last, is_cut) in [
        ("a", Format::Responses, "POST /v1/responses", json!({}), None, true),
        ("b", Format::Responses, "POST /v1/responses/compact", json!({}), None, false),
        (
            "c",
            Format::Responses,
            "POST /v1/responses",
            json!({}),
            Some(json!({"type": "compaction_trigger"})),
            false,
        ),
        (
            "d",
            Format::Anthropic,
            "POST /v1/messages",
            json!({"compaction": {"type": "summarize"}}),
            None,
            false,
        ),
    ] {
        let sent = proxy.send(format, &reread(name));
        let talk = Talk([reread(name).0, builds(30).0].concat());
        let mut asked: Value = serde_json::from_str(&body(format, &talk, fields)).unwrap();
        asked["tools"] = json!([{"name": "jev_recall"}]);
        asked[list(format)].as_array_mut().unwrap().extend(last);
        let got = proxy.ask(line, "", asked.to_string()).json();
        assert_eq!(cuts(&got[list(format)]) > 0, is_cut, "{name}");
        assert!(is_cut || results(format, &got).starts_with(&sent) && shortened(&sent) == [2], "{name}");
    }
}

#[test]
fn arguments_may_nest_as_deep_as_they_like() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    proxy.send(Format::Anthropic, &reread("a"));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let talk = reread("a").call(Call::new("plot", json!({"points": "DEEP"}), "ok"));
    let got = proxy
        .ask(
            route(Format::Anthropic),
            "",
            body(Format::Anthropic, &talk, json!({})).replace("\"DEEP\"", &deep),
        )
        .body;
    let got = String::from_utf8(got).unwrap();
    assert!(got.contains(&deep) && got.contains("[jev: "));
}
