//! `jev-wasm replay` in dollars: prices, savings, and where the money went.

use serde_json::{Value, json};

use super::rows::{Claude, DAY, assert_near, total};
use jev_testing::{Scratch, listing};

fn report(session: &Claude, flags: &[&str]) -> Value {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", session.text());
    scratch.run(&[&["replay", "--json", "--quick", "a.jsonl"], flags].concat()).json()
}

/// One request of 30,000 written tokens and 100 of output.
fn one_request(model: &'static str) -> Claude {
    let mut session = Claude::new("a");
    session.model = model;
    session.prompt("Go").answer()
}

#[test]
fn a_request_is_priced_by_its_model_tier_day_speed_and_cache() {
    let dollars = |session: &Claude| report(session, &[])["total"]["dollars"]["recorded"].take();
    let changed = |model, place: &str, value: Value| {
        let mut session = one_request(model);
        *session.rows[1].pointer_mut(place).unwrap() = value;
        dollars(&session)
    };
    for name in [
        "claude-opus-5-6",
        "anthropic/Claude-Opus-5.6",
        "us.anthropic.claude-opus-5-6-20261101-v1:0",
        "claude-opus-5-6@20261101",
        "claude-opus-5-6[1m]",
    ] {
        assert_near(&dollars(&one_request(name)), 0.03 * 5.0 + 0.0001 * 20.0);
    }
    assert_near(
        &changed("claude-opus-5-6", "/message/usage/cache_creation/ephemeral_1h_input_tokens", json!(30_000)),
        0.03 * 8.0 + 0.002,
    );
    assert_near(
        &changed("claude-opus-5-6", "/message/usage", json!({"input_tokens": 1_000_000, "speed": "fast"})),
        8.0,
    );
    assert_near(&changed("claude-sonnet-4-5", "/message/usage", json!({"input_tokens": 200_000})), 0.2 * 3.0);
    assert_near(
        &changed("claude-sonnet-4-5", "/message/usage", json!({"input_tokens": 201_000})),
        0.201 * 6.0,
    );
    assert_near(&changed("gpt-5.6-sol", "/timestamp", json!(DAY)), 0.03 * 6.25 + 0.003);
    assert_near(&changed("gpt-5.6-sol", "/timestamp", json!(DAY - 1)), 0.03 * 5.0 + 0.002);
}

#[test]
fn a_misspelt_model_is_named_and_not_priced_until_the_user_prices_it() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", one_request("claude-opsu-5-6").text());
    let ran = scratch.run(&["replay", "a.jsonl"]);
    assert!(
        ran.stderr.contains("No price is known for claude-opsu-5-6 (the table has claude-opus-5-6)"),
        "{}",
        ran.stderr
    );
    assert!(ran.ok().contains("no price") && !ran.ok().contains('$'), "{}", ran.stdout);
    assert_eq!(total(&scratch, "a.jsonl")["unpriced"], json!(["claude-opsu-5-6"]));

    scratch.configure("[[prices]]\nnames = [\"claude-opsu*\"]\ninput = 2\noutput = 1000\ncache_write = 10\n");
    assert_near(&total(&scratch, "a.jsonl")["dollars"]["recorded"], 0.3 + 0.1);
    // The table's ratio of a write to the input price stays.
    scratch.write("a.jsonl", one_request("claude-opus-5-6").text());
    scratch.configure("[[prices]]\nnames = [\"claude-opus-5-6\"]\ninput = 2\noutput = 0\n");
    assert_near(&total(&scratch, "a.jsonl")["dollars"]["recorded"], 0.03 * 2.5);
    scratch.configure("[[prices]]\nnames = []\ninput = -2\noutput = 0\n");
    assert!(scratch.run(&["replay", "a.jsonl"]).error().contains("line 3: -2 is no price"));
}

#[test]
fn the_saving_is_what_the_same_session_is_billed_with_its_results_as_sent() {
    let session = |second: &str| {
        let mut session = Claude::new("a");
        session.has_long_cache = true;
        let read = |session: Claude, path, text| session.call("Read", json!({"file_path": path}), text);
        let kiln = listing("kiln", 300);
        read(read(session.prompt("Go"), "a", &kiln), "b", second)
            .answer()
            .turns(3)
            .losing_the_cache_after(90)
            .turns(3)
    };
    let whole = session(&listing("kiln", 300));
    let sent = Scratch::new().pipe(&["run", "-"], whole.text()).messages();
    let shortened = session(sent[4]["content"][0]["content"].as_str().unwrap());
    let (dollars, real) =
        (report(&whole, &[])["total"]["dollars"].take(), report(&shortened, &[])["total"]["dollars"].take());
    assert_eq!(dollars["plain"], dollars["recorded"]);
    assert!(real["recorded"].as_f64().unwrap() < 0.95 * dollars["plain"].as_f64().unwrap());
    assert_near(&dollars["pruned"], real["recorded"].as_f64().unwrap());
}

fn with_pauses() -> Claude {
    (0..6).fold(Claude::new("a").turns(10), |session, _| session.losing_the_cache_after(7).turns(3))
}

#[test]
fn pings_are_credited_only_where_the_carrier_can_send_them() {
    let pinged = report(&with_pauses(), &[])["total"].take();
    assert!(pinged["pings"].as_u64().unwrap() >= 6, "{pinged}");
    assert!(
        pinged["dollars"]["pruned"].as_f64().unwrap() < 0.6 * pinged["dollars"]["plain"].as_f64().unwrap()
    );

    // The subagent of a session with an hour's cache runs on a subscription.
    let (scratch, mut parent) = (Scratch::new(), Claude::new("parent"));
    parent.has_long_cache = true;
    scratch.write("p/parent.jsonl", parent.turns(1).text());
    scratch.write(
        "p/parent/agent.jsonl",
        with_pauses().text().replace("\"sessionId\":\"a\"", "\"sessionId\":\"parent\""),
    );
    assert_eq!(total(&scratch, "p")["pings"], 0);
    let text = scratch.run(&["replay", "p"]);
    assert!(
        text.ok().contains("In claude-code, lean saves nothing: the results hold too little"),
        "{}",
        text.stdout
    );
}

#[test]
fn the_causes_add_up_to_the_bill_and_the_advice_is_worth_what_it_says() {
    let mut session =
        with_pauses().prompt("Build").call("Bash", json!({"command": "make"}), &listing("kiln", 90)).answer();
    session.model = "claude-sonnet-5-6";
    let session = session.losing_the_cache_after(0).turns(1);
    let found = report(&session, &[]);
    let causes = found["causes"].as_object().unwrap();
    assert_near(
        &found["total"]["dollars"]["plain"],
        causes.values().map(|dollars| dollars.as_f64().unwrap()).sum(),
    );
    assert_near(&causes["output, with thinking"], 30.0 * 0.002 + 0.001);
    for (cause, least) in [
        ("cache misses after a pause", 0.85),
        ("cache misses after a change of model", 0.07),
        ("results of Bash", 0.003),
        ("carried thinking", 0.01),
    ] {
        assert!(causes[cause].as_f64().unwrap() > least, "{cause}: {causes:?}");
    }
    let advice = found["advice"].as_array().unwrap();
    let longer =
        advice.iter().find(|advice| advice["change"].as_str().unwrap().contains("one hour")).unwrap();
    let cost = |flags| report(&session, flags)["total"]["dollars"]["plain"].as_f64().unwrap();
    assert_eq!(advice.len(), 3);
    assert_near(&longer["dollars"], cost(&[]) - cost(&["--ttl", "1h"]));
}

#[test]
fn the_answer_is_split_and_limited_to_days() {
    let (scratch, mut today) = (Scratch::new(), Claude::new("kiln"));
    (today.at, today.model) = (jev_native::now(), "claude-haiku-5-5");
    let mut old = Claude::new("mill");
    old.at = DAY - 400 * 24 * 3_600_000;
    scratch.write("p/old.jsonl", old.turns(2).text());
    scratch.write("p/new.jsonl", today.turns(1).text());
    let names = |flags: &[&str]| {
        let report = scratch.run(&[&["replay", "--json", "--quick", "p"], flags].concat()).json();
        Vec::from_iter(
            report["groups"]
                .as_array()
                .unwrap()
                .iter()
                .map(|group| format!("{} {}", group["name"].as_str().unwrap(), group["requests"])),
        )
    };
    assert_eq!(names(&[]), ["claude-code 3"]);
    assert_eq!(names(&["--by", "project"]), ["mill 2", "kiln 1"]);
    assert_eq!(names(&["--by", "session"]), ["old.jsonl 2", "new.jsonl 1"]);
    assert_eq!(names(&["--by", "day"])[0], "2025-10-27 2");
    assert_eq!(names(&["--by", "model", "--days", "2"]), ["claude-haiku-5-5 1"]);
}

#[test]
fn another_model_leaves_what_was_paid_and_scales_each_reply_by_its_own_model() {
    let mut session = one_request("claude-sonnet-4-5").losing_the_cache_after(10);
    session.model = "claude-opus-5-6";
    let session = session.prompt("Go").answer();
    let [own, assumed] =
        [&[][..], &["--model", "gpt-6.3-astra"]].map(|flags| report(&session, flags)["total"].take());
    assert_eq!(assumed["dollars"]["recorded"], own["dollars"]["recorded"]);
    assert_near(&assumed["plain"]["tokens"], (30_000.0 * 3.1 + 30_100.0 * 2.3) / 3.7);
}
