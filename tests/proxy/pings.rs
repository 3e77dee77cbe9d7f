//! The pings that keep Anthropic's cache warm, with a cache that lives for two seconds.

use std::sync::mpsc::{self, Receiver};

use super::*;

/// Longer than one interval between pings.
const SILENCE: Duration = Duration::from_millis(2500);
const KEY: &str = "x-api-key: key\r\nanthropic-beta: some-beta\r\n";

struct Rig {
    scratch: Scratch,
    proxy: Proxy,
    pings: Receiver<Received>,
}

impl Rig {
    /// Its user has often come back after two pings. They are answered with this status and usage.
    fn new(toml: &str, status: u16, (read, written): (u64, u64)) -> Rig {
        let (scratch, (tell, pings)) = (Scratch::new(), mpsc::channel());
        scratch.configure(format!(
            "deadline_ms = 60000\n{toml}\n[[models]]\nnames = ['*']\ncache_seconds = 2\ncache_read = 0.01"
        ));
        scratch.write("home/pauses-v1", "4000\n".repeat(20));
        let url = serve(move |request, stream| {
            let is_ping = request.json()["max_tokens"] == 0;
            let (status, read, written) = if is_ping { (status, read, written) } else { (200, 0, 900) };
            let usage = json!({"input_tokens": 1, "cache_read_input_tokens": read, "cache_creation_input_tokens": written});
            respond(stream, status, "", json!({"usage": usage, "got": request.json()}).to_string());
            if is_ping {
                let _ = tell.send(request);
            }
        });
        Rig { proxy: Proxy::start(&scratch, &url, &[]), scratch, pings }
    }

    /// Returns the body as the provider got it.
    fn send(&self, headers: &str, fields: Value) -> Value {
        let mut asked = json!({"model": "claude-opus-5-6", "max_tokens": 900, "stream": true, "cache_control": {"type": "ephemeral"}});
        asked.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        // The first request waits for the stages to load, which would use up the cache's time.
        self.proxy.ask(route(Format::Anthropic), "", body(Format::Anthropic, &reread("other"), json!({})));
        self.proxy.ask(route(Format::Anthropic), headers, body(Format::Anthropic, &reread("a"), asked)).json()
            ["got"]
            .take()
    }

    fn ping(&self) -> Received {
        self.pings.recv_timeout(PATIENCE).expect("no ping came")
    }

    fn is_silent(&self) -> bool {
        self.pings.recv_timeout(SILENCE).is_err()
    }
}

#[test]
fn a_ping_is_the_last_request_as_it_was_sent_and_has_a_receipt() {
    let rig = Rig::new("", 200, (900, 0));
    let mut expected = rig.send(KEY, json!({"thinking": {"type": "adaptive"}}));
    assert!(expected.to_string().contains("[jev: "));
    expected["max_tokens"] = 0.into();
    expected.as_object_mut().unwrap().remove("stream");
    for ping in [rig.ping(), rig.ping()] {
        assert_eq!(ping.json(), expected);
        assert_eq!(
            (ping.header("x-api-key"), ping.header("anthropic-beta")),
            (Some("key"), Some("some-beta"))
        );
    }
    assert!(rig.is_silent());
    let receipt = &receipts(&rig.scratch, 4)[3];
    assert_eq!((&receipt["pings"], &receipt["usage"]["cache_read"]), (&json!(1), &json!(900)));
    assert!(std::fs::read_to_string(rig.scratch.path("log")).unwrap().contains("keep_warm = false"));
}

#[test]
fn pings_end_with_a_refusal_or_a_write() {
    let rigs = [Rig::new("", 400, (900, 0)), Rig::new("", 200, (100, 800))];
    rigs.iter().for_each(|rig| drop(rig.send(KEY, json!({}))));
    rigs.iter().for_each(|rig| drop(rig.ping()));
    assert!(rigs[0].is_silent() && rigs[1].pings.try_recv().is_err());
}

#[test]
fn there_is_none_with_a_subscription_or_where_it_would_be_refused_or_the_client_sends_its_own() {
    let cases = [
        ("", "authorization: Bearer sk-ant-oat01-token\r\n", json!({})),
        ("", "x-api-key: sk-ant-oat01-token\r\n", json!({})),
        ("", KEY, json!({"thinking": {"type": "enabled"}})),
        ("", KEY, json!({"tool_choice": {"type": "any"}})),
        ("keep_warm = false", KEY, json!({})),
        ("", KEY, json!({})),
    ];
    let rigs = cases.map(|(toml, headers, fields)| {
        let rig = Rig::new(toml, 200, (900, 0));
        if (toml, headers, &fields) == ("", KEY, &json!({})) {
            rig.send(KEY, json!({"max_tokens": 1}));
        }
        rig.send(headers, fields);
        rig
    });
    assert!(rigs[5].is_silent());
    assert!(rigs.iter().all(|rig| rig.pings.try_recv().is_err()));
}
