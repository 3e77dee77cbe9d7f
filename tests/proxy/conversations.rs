//! What was sent is sent again, with no session id to go by.

use super::*;
use jev_testing::{chatter, recall_key};

fn read_again(talk: Talk, name: &str) -> Talk {
    talk.busy(1).call(Call::read("a.rs", &listing(name, 60)))
}

#[test]
fn subagents_retries_and_rewinds_keep_their_edits_across_a_kill() {
    for format in APIS {
        let (scratch, url) = (Scratch::new(), echo());
        let mut proxy = Proxy::start(&scratch, &url, &[]);
        let talks = ["a", "b", "c"].map(|name| read_again(reread(name), name));
        let mut sent = [const { Vec::new() }; 3];
        for turn in 0..6 {
            if turn == 4 {
                proxy = Proxy::start(&scratch, &url, &[]);
            }
            std::thread::scope(|scope| {
                for (talk, sent) in talks.iter().zip(&mut sent) {
                    let (proxy, request) = (&proxy, talk.requests().nth(turn).unwrap());
                    scope.spawn(move || {
                        let results = proxy.send(format, &request);
                        assert!(results.starts_with(sent));
                        assert_eq!(proxy.send(format, &request), results, "a retry");
                        *sent = results;
                    });
                }
            });
        }
        assert!(sent.iter().all(|results| shortened(results) == [2, 4]));
        let rewound = proxy.send(format, &reread("b").user("No, do it another way.").busy(1));
        assert_eq!(rewound[..3], sent[1][..3]);
    }
}

#[test]
fn identical_requests_at_once_are_decided_once() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(shortened(&proxy.send(Format::Anthropic, &reread("a"))), [2]));
        }
    });
    let edits = |receipt: &Value| receipt["stages"]["dedup"]["edits"].as_u64().unwrap();
    assert_eq!(receipts(&scratch, 8).iter().map(edits).sum::<u64>(), 1);
}

#[test]
fn edits_follow_a_conversation_from_one_key_to_another_and_back() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let (talk, mut sent) = (read_again(read_again(reread("a"), "a"), "a"), Vec::new());
    for (turn, request) in talk.requests().enumerate() {
        let token = ["first", "sk-ant-oat01-old", "sk-ant-oat01-new", "first"][turn / 2];
        let results = proxy.send_with(
            Format::Anthropic,
            &request,
            &format!("authorization: Bearer {token}\r\n"),
            json!({}),
        );
        assert!(results.starts_with(&sent), "turn {turn}");
        sent = results;
    }
    assert_eq!(shortened(&sent), [2, 4, 6]);
}

#[test]
fn counting_tokens_sees_the_edits_and_records_nothing() {
    for (format, line) in [
        (Format::Anthropic, "POST /v1/messages/count_tokens"),
        (Format::Responses, "POST /v1/responses/input_tokens"),
    ] {
        let scratch = Scratch::new();
        let proxy = Proxy::start(&scratch, &echo(), &[]);
        let count = |talk: &Talk| results(format, &proxy.ask(line, "", body(format, talk, json!({}))).json());
        assert_eq!(shortened(&count(&reread("b"))), [2]);
        assert!(scratch.files("home/ledger").is_empty() && scratch.files("home/receipts").is_empty());
        assert!(shortened(&proxy.send(format, &reread("b").busy(1))).is_empty());

        proxy.send(format, &reread("a"));
        let next = read_again(reread("a"), "a");
        let counted = count(&next);
        assert_eq!(shortened(&counted), [2, 4]);
        assert_eq!(counted, proxy.send(format, &next));
    }
}

#[test]
fn trim_cuts_only_for_a_model_that_can_recall() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &["--profile", "lean"]);
    let namespace = json!({"type": "namespace", "name": "mcp__jev", "tools": [{"name": "jev_recall"}]});
    for (topic, (format, tool, is_cut)) in [
        (Format::Anthropic, json!({"name": "Bash", "description": "Unlike jev_recall"}), false),
        (Format::Anthropic, json!({"name": "mcp__jev__jev_recall"}), true),
        (Format::OpenAi, json!({"type": "function", "function": {"name": "jev_recall"}}), true),
        (Format::Responses, namespace, true),
    ]
    .into_iter()
    .enumerate()
    {
        let output = chatter(topic, 400);
        let talk = Talk::new("Build it.").call(Call::shell("make", &output));
        let sent = proxy.send_with(format, &talk, "", json!({"tools": [tool]})).remove(0);
        assert_eq!(sent != output, is_cut, "{tool}");
        if is_cut {
            assert_eq!(scratch.run(&["recall", &recall_key(&sent)]).ok(), output);
        }
    }
}

#[test]
fn no_new_pointer_is_made_where_the_provider_may_drop_its_target() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let managed = |kind: &str| json!({"context_management": {"edits": [{"type": kind}]}});
    for (name, format, fields, expected) in [
        ("a", Format::Anthropic, managed("clear_thinking_20251015"), &[2, 4][..]),
        ("b", Format::Anthropic, managed("clear_tool_uses_20250919"), &[2]),
        ("c", Format::Anthropic, json!({"thread": {"type": "continue"}}), &[2]),
        ("d", Format::Responses, json!({"context_management": [{"type": "compaction"}]}), &[2]),
        ("e", Format::Responses, json!({"truncation": "auto"}), &[2]),
        ("f", Format::Responses, json!({"conversation": "conv_1"}), &[2]),
        ("g", Format::Responses, json!({"previous_response_id": "resp_never_seen"}), &[2]),
    ] {
        proxy.send(format, &reread(name));
        assert_eq!(
            shortened(&proxy.send_with(format, &read_again(reread(name), name), "", fields)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_stored_response_is_continued_with_edits_that_a_full_resend_keeps() {
    let (talk, format) = (reread("a"), Format::Responses);
    let items = talk.render(format);
    let calls: Vec<Value> = items.iter().skip(1).step_by(2).cloned().collect();
    let url = serve(move |request, stream| {
        let step = request.json()["previous_response_id"].as_str().map_or(0, |id| id.parse().unwrap());
        let output = Vec::from_iter(calls.get(step));
        let id = (step + 1).to_string();
        let reply =
            json!({"id": id, "status": "completed", "output": output, "usage": {}, "got": request.json()});
        respond(stream, 200, "", reply.to_string());
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &[]);
    let ask = |key: &str, body: Value| {
        proxy.ask(route(format), &format!("x-api-key: {key}\r\n"), body.to_string()).json()["got"].take()
    };
    let next = |step: usize| json!({"previous_response_id": step.to_string(), "input": [items[2 * step]]});
    assert_eq!(ask("a", json!({"input": "Look at a.rs."})), json!({"input": "Look at a.rs."}));
    assert_eq!((ask("a", next(1)), ask("a", next(2))), (next(1), next(2)));
    assert_eq!(ask("another caller", next(3)), next(3));
    let pointer = ask("a", next(3))["input"][0]["output"].take();
    assert!(pointer.as_str().unwrap().contains("[jev: "), "{pointer}");
    assert_eq!(results(format, &ask("a", json!({"input": talk.busy(1).render(format)})))[2], pointer);
}

#[test]
fn a_dry_run_decides_but_forwards_and_records_nothing_else() {
    let (scratch, format) = (Scratch::new(), Format::Anthropic);
    let proxy = Proxy::start(&scratch, &echo(), &["--dry-run"]);
    for (count, talk) in [(1, reread("a")), (2, reread("a").busy(1))] {
        let body = body(format, &talk, json!({}));
        assert_eq!(proxy.ask(route(format), "", &body).body, body.as_bytes());
        assert!(receipts(&scratch, count)[count - 1]["stages"]["dedup"]["saved"].as_u64().unwrap() > 2000);
    }
    assert!(scratch.files("home/ledger").is_empty());
    let stats = scratch.run(&["stats", "--json"]).json();
    assert_eq!(
        (&stats["carriers"]["proxy-dry-run"]["requests"], &stats["total"]["requests"]),
        (&json!(2), &json!(0))
    );
}
