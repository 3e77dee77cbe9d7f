//! Receipts, and `jev-wasm stats`.

use super::*;

#[test]
fn a_receipt_has_the_providers_own_counts_and_no_text() {
    let anthropic = json!({"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15, "output_tokens": 1});
    let details = json!({"cached_tokens": 80, "cache_write_tokens": 15});
    let chat =
        json!({"usage": {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details}});
    let responses =
        json!({"usage": {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": details}});
    let (start, delta) = (json!({"message": {"usage": anthropic}}), json!({"usage": {"output_tokens": 7}}));
    let events = format!("event: message_start\r\ndata: {start}\r\n\r\ndata:{delta}\n\n");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(events.as_bytes()).unwrap();
    // Brotli's form for bytes that it leaves uncompressed: a length, the bytes, and an empty last block.
    let header = ((events.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
    let replies = [
        ("identity", events.clone().into_bytes()),
        ("gzip", gzip.finish().unwrap()),
        ("br", [&header[..3], events.as_bytes(), &[3]].concat()),
        ("zstd", zstd::encode_all(format!("{responses:#}").as_bytes(), 1).unwrap()),
        ("identity", chat.to_string().into()),
        ("identity", format!("data: {{\"usage\":null}}\n\ndata: {chat}\n\ndata: [DONE]\n\n").into()),
        (
            "identity",
            format!("data: {}\n\n", json!({"type": "response.completed", "response": responses})).into(),
        ),
    ];
    let served = replies.clone();
    let url = serve(move |request, stream| {
        let (coding, body) = &served[request.json()["reply"].as_u64().unwrap() as usize];
        respond(stream, 200, &format!("content-encoding: {coding}\r\n"), body);
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &[]);
    for (at, (_, expected)) in replies.iter().enumerate() {
        let body = body(Format::Anthropic, &reread("private"), json!({"reply": at}));
        assert_eq!(&proxy.ask("POST /v1/messages", "x-api-key: hunter2\r\n", body).body, expected);
        let receipt = &receipts(&scratch, at + 1)[at];
        assert_eq!(
            receipt["usage"],
            json!({"input": 100, "cache_read": 80, "cache_write": 15, "output": 7}),
            "{at}"
        );
        let saved = receipt["bytes_before"].as_i64().unwrap() - receipt["bytes_after"].as_i64().unwrap();
        assert_eq!(receipt["stages"], json!({"dedup": {"edits": u8::from(at == 0), "saved": saved}}));
        assert_eq!((&receipt["status"], &receipt["model"]), (&json!(200), &json!("some-model")));
    }
    for file in scratch.files("") {
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(!text.contains("hunter2") && !text.contains("private"), "{}", file.display());
    }
    assert!(
        scratch
            .run(&["stats"])
            .ok()
            .contains("700 input tokens (80.0% read from the cache, 15.0% written to it)")
    );
}

#[test]
fn stats_adds_up_every_carrier() {
    let scratch = Scratch::new();
    assert!(scratch.run(&["stats"]).ok().starts_with("No requests yet."));
    let snapshot = reread("a").snapshot(Format::Pi);
    scratch.pipe(&["run", "-"], &snapshot).ok();
    let peek = snapshot.replacen('{', "{\"peek\":true,", 1);
    let result = scratch.pipe(&["run", "--stream"], &snapshot).json();
    scratch.pipe(&["run", "--stream"], peek).ok();
    Proxy::start(&scratch, &echo(), &[]).send(Format::OpenAi, &reread("b"));
    receipts(&scratch, 2);

    let stats = scratch.run(&["stats", "--json"]).json();
    assert_eq!(stats["carriers"]["stream"]["bytes_after"], result["stats"]["bytes_after"]);
    assert_eq!(
        (&stats["total"]["requests"], &stats["total"]["stages"]["dedup"]["edits"]),
        (&json!(2), &json!(2))
    );
    let table = scratch.run(&["stats"]);
    let names: Vec<_> =
        table.ok().lines().skip(2).take(4).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(names, ["harness", "proxy", "stream", "all"]);
}

#[test]
fn a_receipt_names_the_harness_project_and_tools_and_is_priced() {
    let cache = json!({"ephemeral_1h_input_tokens": 1000});
    let usage = json!({"usage": {"cache_creation_input_tokens": 3000, "cache_creation": cache, "output_tokens": 100}});
    let (scratch, url) =
        (Scratch::new(), serve(move |_, stream| respond(stream, 200, "", usage.to_string())));
    let tools =
        json!([{"name": "read"}, {"name": "mcp__kiln__fire"}, {"name": "later", "defer_loading": true}]);
    let fields = json!({"model": "claude-opus-5-6", "tools": tools, "system": "# Environment\n - Primary working directory: /src/mill\n - More"});
    let headers = "user-agent: claude-cli/2.1.358 (external, cli)\r\nx-claude-code-session-id: s-1\r\nauthorization: Bearer sk-ant-oat01\r\n";
    let talk = Talk::new("Go").call(Call::read("a.rs", "<cwd>/private</cwd>"));
    let proxy = Proxy::start(&scratch, &url, &[]);
    proxy.ask("POST /v1/messages", headers, body(Format::Anthropic, &talk, fields));
    proxy.ask("POST /v1/messages", "", body(Format::Anthropic, &talk, json!({})));
    let found = receipts(&scratch, 2);
    let own = found.iter().find(|receipt| receipt["harness"] == "claude-code").unwrap();
    assert_eq!((&own["project"], &own["called"]), (&json!("mill"), &json!(["read"])));
    assert_eq!(own["tools"], json!({"mcp__kiln__fire": 26, "read": 15}));
    assert!(!json!(found).to_string().contains("private"));

    let line = scratch.pipe(&["statusline"], r#"{"session_id": "s-1"}"#);
    assert!(line.ok().starts_with("jev: $0.020 at API prices"), "{}", line.stdout);
    let stats = scratch.run(&["stats"]);
    assert!(
        stats.ok().contains("MCP server kiln") && stats.stderr.contains("No price is known for some-model"),
        "{stats:?}"
    );
}
