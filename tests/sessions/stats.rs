//! `jev-wasm stats` and `statusline`, on made-up receipts.

use jev_engine::bus::usage_log::{DAY_MS, UsageEntry, UsageLog, session_key};
use serde_json::{Value, json};

use super::rows::{DAY, assert_near, lines, with};
use jev_testing::{Call, Format, Scratch, Talk, listing};

const FILE: &str = "home/receipts/v2.jsonl";

/// It costs $4 for a million tokens of input, $0.20 for reading them, $5 for writing them, and $20 for output.
fn receipt(second: u64, [read, written, output]: [u64; 3], more: Value) -> Value {
    let usage =
        json!({"input": read + written, "cache_read": read, "cache_write": written, "output": output});
    let labels = json!({"v": 2, "carrier": "proxy", "harness": "claude-code", "model": "claude-opus-5-6", "session": session_key("s"), "history": "h"});
    with(
        with(labels, json!({"at": DAY + 1000 * second, "requests": 1, "cache_ms": 300_000, "usage": usage})),
        more,
    )
}

fn sizes(arrived: u64, before: u64, after: u64) -> Value {
    json!({"arrived_bytes": arrived, "bytes_before": before, "bytes_after": after})
}

/// Its replies show a token to be three bytes. It has 13,000 tokens, all of which it would have had anyway.
fn opening() -> Vec<Value> {
    vec![
        receipt(0, [0, 10_000, 0], sizes(30, 30, 30)),
        receipt(1, [10_000, 2_990, 0], sizes(8_970, 9_000, 9_000)),
        receipt(2, [12_990, 10, 0], sizes(30, 9_030, 9_030)),
    ]
}

fn stats(receipts: &[Value]) -> Value {
    let scratch = Scratch::new();
    scratch.write(FILE, lines(receipts));
    scratch.run(&["stats", "--json"]).json()
}

/// In millionths of a dollar.
#[track_caller]
fn assert_saves(later: &[Value], expected: f64) {
    assert_near(&stats(&[&opening(), later].concat())["total"]["dollars"]["saved"], expected / 1e6);
}

#[test]
fn what_is_left_out_saves_a_write_and_then_a_read_or_a_write_again_after_a_miss() {
    let shortened = receipt(3, [13_000, 10, 0], sizes(6_030, 15_060, 9_060));
    let (hit, missed) = (
        receipt(4, [13_010, 10, 0], sizes(30, 15_090, 9_090)),
        receipt(900, [0, 13_030, 0], sizes(30, 15_120, 9_120)),
    );
    assert_saves(&[shortened, hit, missed], 2000.0 * (5.0 + 0.2 + 5.0));
}

#[test]
fn a_rewrite_is_charged_with_the_cache_that_it_lost_also_when_it_is_retried() {
    let batch = with(sizes(30, 9_060, 3_060), json!({"rewrites": 1}));
    let expected = 13_000.0 * 0.2 + 10.0 * 5.0 - 11_010.0 * 5.0;
    assert_saves(&[receipt(3, [0, 11_010, 0], batch.clone())], expected);
    let refused = receipt(3, [0, 0, 0], with(batch.clone(), json!({"status": 529})));
    assert_saves(&[refused, receipt(4, [0, 11_010, 0], sizes(30, 9_060, 3_060))], expected);
    // After the cache has expired, 1,000 tokens of thinking go too, which only the provider's count shows.
    assert_saves(&[receipt(900, [0, 10_010, 0], with(batch, json!({"thinking_bytes": 9})))], 3000.0 * 5.0);
}

#[test]
fn pings_cost_a_read_each_and_earn_the_miss_that_they_prevent() {
    let ping = receipt(282, [13_000, 0, 0], json!({"requests": 0, "pings": 1}));
    let next = |second| receipt(second, [13_000, 10, 0], sizes(30, 9_060, 9_060));
    assert_saves(&[ping.clone(), next(290)], -13_000.0 * 0.2);
    assert_saves(&[ping, next(500)], 13_000.0 * (5.0 - 0.2 - 0.2));
}

#[test]
fn a_recall_and_memorys_evidence_are_costs() {
    let recall =
        with(sizes(300, 9_330, 9_330), json!({"steps": {"recalls": 1, "detours": 1, "recalled_bytes": 300}}));
    let next = receipt(4, [13_100, 10, 0], sizes(30, 9_360, 9_360));
    assert_saves(&[receipt(3, [13_000, 100, 0], recall), next], -13_000.0 * 0.2 - 100.0 * (5.0 + 0.2));
    let evidence = with(sizes(300, 9_330, 9_330), json!({"steps": {"evidence_bytes": 300}}));
    assert_saves(&[receipt(3, [13_000, 100, 0], evidence)], -100.0 * 5.0);
}

#[test]
fn a_plugins_reply_is_joined_to_its_request() {
    let mut request = receipt(0, [0, 1_000_000, 0], json!({"carrier": "pi", "harness": ""}));
    let reply = json!({"v": 2, "at": DAY, "carrier": "pi", "session": request["session"], "usage": request["usage"].take()});
    request["usage"] = json!({});
    let group = stats(&[request, reply.clone(), reply])["groups"][0].take();
    assert_eq!(
        (&group["name"], &group["requests"], &group["dollars"]["paid"]),
        (&json!("pi"), &json!(1), &json!(5.0))
    );
}

#[test]
fn replies_that_come_after_the_next_request_still_find_their_own() {
    let request = |model| receipt(0, [0; 3], json!({"model": model}));
    let reply = |input| receipt(0, [0, input, 0], json!({"requests": 0}));
    let receipts = [request("a"), request("b"), reply(1), request("c"), reply(2), reply(3)];
    let scratch = Scratch::new();
    scratch.write(FILE, lines(&receipts));
    let groups = scratch.run(&["stats", "--json", "--by", "model"]).json()["groups"].take();
    assert_eq!([0, 1, 2].map(|at| &groups[at]["usage"]["input"]), [1, 2, 3]);
}

#[test]
fn a_receipt_counts_the_agents_steps() {
    let (scratch, text) = (Scratch::new(), listing("kiln", 30));
    let failed = Call { failed: true, ..Call::write("b.rs", "x") };
    let talk = Talk::new("Go [JEV_CONTEXT_EVIDENCE_V1] old")
        .call(Call::read("a.rs", &text))
        .call(failed)
        .call(Call::read("a.rs", &text));
    let talk = talk.call(Call::write("a.rs", "y")).call(Call::read("a.rs", "y")).call(Call::new(
        "jev_recall",
        json!({"ref": "0a"}),
        "12345",
    ));
    for format in [Format::Pi, Format::OpenCode, Format::Anthropic] {
        let carrier = scratch.carrier(json!({}));
        carrier.bus.log_usage(format.name());
        carrier.play(format, &talk.clone().prose("Done").user("Next").prose("Done"), &json!({}));
        let expected = json!({"prompts": 2, "recalls": 1, "detours": 1, "repeated_reads": 1, "failed_edits": 1, "recalled_bytes": 5, "evidence_bytes": 29});
        assert_eq!(
            scratch.run(&["stats", "--json"]).json()["carriers"][format.name()]["steps"],
            expected,
            "{format}"
        );
    }
}

#[test]
fn a_server_is_unused_only_if_none_of_its_tools_is_called() {
    let tools = json!({"Read": 350, "Draw": 700, "mcp__kiln__fire": 3500, "mcp__kiln__cool": 3500, "mcp__mill__grind": 35, "mcp__mill__sift": 35});
    let first = receipt(0, [0, 9000, 0], json!({"toolset": "t", "tools": tools}));
    let found = stats(&[
        first,
        receipt(1, [9000, 10, 0], json!({"toolset": "t", "called": ["Read", "mcp__mill__sift"]})),
    ]);
    let unused = found["unused_tools"].as_array().unwrap();
    assert_eq!(Vec::from_iter(unused.iter().map(|tool| &tool["name"])), ["MCP server kiln", "Draw"]);
    assert_near(&unused[0]["dollars"], 2000.0 * (5.0 + 0.2) / 1e6);
}

#[test]
fn the_status_line_has_one_sessions_cost_saving_and_cache() {
    let (scratch, mut receipts) = (Scratch::new(), opening());
    let line = || scratch.pipe(&["statusline"], r#"{"session_id": "s", "model": {}}"#).ok().to_owned();
    assert_eq!(line(), "jev: no requests yet\n");
    receipts.push(receipt(3, [13_000, 10, 0], sizes(6_030, 15_060, 9_060)));
    receipts.push(receipt(4, [0, 900_000, 0], json!({"session": session_key("other")})));
    scratch.write(FILE, lines(&receipts));
    assert_eq!(line(), "jev: $0.072 · saved $0.010 (12.2%) · cache expired\n");
    receipts.push(receipt(
        0,
        [13_010, 0, 0],
        json!({"at": jev_native::now(), "requests": 0, "pings": 1, "cache_ms": 3_599_000}),
    ));
    scratch.write(FILE, lines(&receipts));
    assert!(line().ends_with(" · cache 59 min\n"), "{}", line());
    assert!(scratch.pipe(&["statusline"], "{}").error().contains("session_id"));
}

#[test]
fn no_receipt_is_lost_to_a_fold_on_another_thread() {
    let (scratch, log, note) = (Scratch::new(), UsageLog::new("proxy"), "x".repeat(1000));
    let home = jev_native::Home::new(scratch.path("home"));
    let write = |_| log.write(&home, UsageEntry::unseen(jev_native::now(), &note)).unwrap();
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(|| (0..2000).for_each(write))));
    assert!(scratch.path(FILE).metadata().unwrap().len() < 5 << 20);
    assert_eq!(scratch.run(&["stats", "--json"]).json()["total"]["requests"], 16_000);
}

#[test]
fn folding_keeps_every_figure_and_the_old_file_is_still_counted() {
    let (scratch, now) = (Scratch::new(), jev_native::now());
    let made = |number: u64| {
        let (session, step) = (number / 10, number % 10);
        let labels = json!({
            "at": now - (1400 - session) / 20 * DAY_MS,
            "session": session_key(&session.to_string()),
            "model": (["claude-sonnet-4-5", "gpt-5"][session as usize % 2]),
            "project": (["kiln", "mill", "loom"][session as usize % 3]),
        });
        // It grows past the size from which the first model costs more.
        receipt(
            0,
            [30_000 * step, 30_000, 50],
            with(labels, sizes(99_000, 99_000 * (step + 1), 90_000 * (step + 1))),
        )
    };
    scratch.write(
        FILE,
        format!("\u{feff}{}{{\"v\":2,", lines(&Vec::from_iter((0..14_000).map(made))).replace('\n', "\r\n")),
    );
    scratch.write(
        "home/receipts/v1.jsonl",
        json!({"v": 1, "at": now, "carrier": "pi", "requests": 7, "bytes_before": 9, "bytes_after": 6})
            .to_string(),
    );
    assert!(scratch.path(FILE).metadata().unwrap().len() > 4 << 20);
    let figures = |by| {
        let groups = scratch.run(&["stats", "--json", "--days", "50", "--by", by]).json()["groups"].take();
        let figure = |group: &Value| {
            format!(
                "{} {} {:.6} {:.6}",
                group["name"],
                group["billed"],
                group["dollars"]["paid"].as_f64().unwrap(),
                group["dollars"]["saved"].as_f64().unwrap()
            )
        };
        Vec::from_iter(groups.as_array().unwrap().iter().map(figure))
    };
    let before = ["model", "project", "day"].map(figures);
    assert!(scratch.run(&["stats"]).stderr.contains("1 damaged line"));
    scratch.pipe(&["run", "--stream"], Talk::new("Go").snapshot(Format::Pi)).ok();
    assert!(scratch.path(FILE).metadata().unwrap().len() < 2 << 20);
    assert_eq!(["model", "project", "day"].map(figures), before);
    assert_eq!(scratch.run(&["stats", "--json"]).json()["total"]["requests"], 14_008);
}

#[test]
fn names_in_receipts_stay_text_in_the_page() {
    let scratch = Scratch::new();
    scratch.write(
        FILE,
        lines(&[receipt(
            0,
            [0, 9000, 9],
            json!({"project": "<script>", "toolset": "t", "tools": {"<img>": 9}}),
        )]),
    );
    scratch.run(&["stats", "--by", "project", "--html", "page.html"]).ok();
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap();
    assert!(page.contains("&#60;script&#62;") && page.contains("<polyline"), "{page}");
    assert!(!page.contains("<script") && !page.contains("<img"), "{page}");
}
