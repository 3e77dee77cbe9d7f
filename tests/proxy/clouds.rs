//! Gemini's API, and Claude at the addresses of Vertex and Bedrock.

use std::io::Write;

use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, chatter};

use super::upstream::{begin_stream, respond, send_chunk, serve};
use super::{Proxy, echo, list, receipts, reread, results, shortened};

const GEMINI: &str = "POST /v1beta/models/gemini-3-pro";
const VERTEX: &str = "POST /v1/projects/p/locations/us-east5/publishers/anthropic/models";
const BEDROCK: &str = "POST /bedrock/eu-west-1/model";
/// `{"message":{"usage":{"input_tokens":40,"cache_read_input_tokens":60}}}`
const START: &str =
    "eyJtZXNzYWdlIjp7InVzYWdlIjp7ImlucHV0X3Rva2VucyI6NDAsImNhY2hlX3JlYWRfaW5wdXRfdG9rZW5zIjo2MH19fQ==";
/// `{"usage":{"output_tokens":7}}`
const DELTA: &str = "eyJ1c2FnZSI6eyJvdXRwdXRfdG9rZW5zIjo3fX0=";

fn request(format: Format, talk: &Talk) -> Value {
    json!({list(format): talk.render(format), "unknown": 1.5})
}

#[test]
fn each_route_is_edited_and_a_turn_has_the_model_of_its_path() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let arn = "arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Ainference-profile%2Feu.anthropic.claude-opus-5-5-v1%3A0";
    let mut turns = 0;
    for (line, envelope, model) in [
        (format!("{GEMINI}:generateContent"), None, Some("gemini-3-pro")),
        (format!("{GEMINI}:streamGenerateContent?alt=sse"), None, Some("gemini-3-pro")),
        (format!("{GEMINI}:countTokens"), None, None),
        (format!("{GEMINI}:countTokens"), Some("generateContentRequest"), None),
        ("POST /v1internal:streamGenerateContent?alt=sse".into(), Some("request"), Some("outer")),
        ("POST /v1internal:countTokens".into(), Some("request"), None),
        (format!("{VERTEX}/claude-opus-4-5@20251101:rawPredict"), None, Some("claude-opus-4-5@20251101")),
        (format!("{VERTEX}/claude-opus-5-5:streamRawPredict"), None, Some("claude-opus-5-5")),
        (format!("{VERTEX}/count-tokens:rawPredict"), None, None),
        (format!("{BEDROCK}/{arn}/invoke"), None, Some("eu.anthropic.claude-opus-5-5-v1:0")),
        (
            "POST /model/anthropic.claude-x/invoke-with-response-stream".into(),
            None,
            Some("anthropic.claude-x"),
        ),
    ] {
        let is_gemini = line.starts_with(GEMINI) || envelope.is_some();
        let format = if is_gemini { Format::Gemini } else { Format::Anthropic };
        let wrapped = |talk: &Talk| {
            let inner = request(format, talk);
            envelope.map_or(inner.clone(), |key| json!({"model": "outer", key: inner, "project": "p"}))
        };
        let talk = reread(&format!("name{}", line.len() + envelope.map_or(0, str::len)));
        let sent = proxy.ask(&line, "", wrapped(&talk).to_string()).json();
        let outputs = results(format, envelope.map_or(&sent, |key| &sent[key]));
        assert_eq!(shortened(&outputs), [2], "{line}");
        let edited = Talk(talk.0[..3].to_vec()).call(Call::read("a.rs", &outputs[2]));
        assert_eq!(sent.to_string(), wrapped(&edited).to_string());
        if let Some(model) = model {
            turns += 1;
            assert_eq!(receipts(&scratch, turns)[turns - 1]["model"], model);
        }
    }
}

#[test]
fn cached_content_and_a_signed_body_pass_as_they_came() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let mut cached = request(Format::Gemini, &reread("a"));
    cached["cachedContent"] = "cachedContents/1".into();
    let signed = "authorization: AWS4-HMAC-SHA256 Credential=a, Signature=b\r\n";
    for (line, headers, body) in [
        (format!("{GEMINI}:generateContent"), "", cached.to_string()),
        ("POST /v1internal:generateContent".into(), "", json!({"request": cached}).to_string()),
        ("POST /v1internal:generateContent".into(), "", json!({"request": "{"}).to_string()),
        (format!("{BEDROCK}/m/invoke"), signed, request(Format::Anthropic, &reread("a")).to_string()),
    ] {
        assert_eq!(proxy.ask(&line, headers, &body).body, body.as_bytes());
    }
}

#[test]
fn gemini_is_cut_only_where_it_has_the_recall_tool() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &["--profile", "lean"]);
    for (topic, (tool, cut)) in [("glob", &[][..]), ("mcp_jev-wasm_jev_recall", &[0])].into_iter().enumerate()
    {
        let mut body =
            request(Format::Gemini, &Talk::new("Go").call(Call::shell("make", &chatter(topic, 900))));
        body["tools"] = json!([{"functionDeclarations": [{"name": "read_file"}, {"name": tool}]}]);
        let sent = proxy.ask(&format!("{GEMINI}:generateContent"), "", body.to_string()).json();
        assert_eq!(shortened(&results(Format::Gemini, &sent)), cut);
    }
}

/// `bytes` is an event in Base64. The proxy does not check the checksums.
fn aws_message(bytes: &str) -> Vec<u8> {
    let (headers, payload) =
        (b"\x0b:event-type\x07\x00\x05chunk", json!({"bytes": bytes, "p": "abc"}).to_string());
    let lengths =
        [16 + headers.len() + payload.len(), headers.len(), 0].map(|size| (size as u32).to_be_bytes());
    [lengths.as_flattened(), headers, payload.as_bytes(), b"\n\n\n\n"].concat()
}

#[test]
fn usage_is_read_from_each_kind_of_reply() {
    let upstream = serve(|request, stream| {
        let counts = json!({"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3});
        let reply = json!({"usageMetadata": counts});
        match request.line.rsplit([':', '/']).next().unwrap() {
            "generateContent" => respond(stream, 200, "", format!("{reply:#}")),
            "streamGenerateContent" => respond(stream, 200, "", format!("{:#}", json!([{}, reply]))),
            "streamGenerateContent?alt=sse" => {
                respond(stream, 200, "", format!("data: {}\r\n\r\n", json!({"response": reply})));
            }
            _ => {
                assert_eq!(request.line, "POST /model/m/invoke-with-response-stream");
                let events = [START, "!", DELTA].map(aws_message).concat();
                begin_stream(stream);
                for piece in events.chunks(7) {
                    stream
                        .write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())
                        .unwrap();
                }
                send_chunk(stream, "");
            }
        }
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &upstream, &[]);
    let lines = [
        format!("{GEMINI}:generateContent"),
        format!("{GEMINI}:streamGenerateContent"),
        "POST /v1internal:streamGenerateContent?alt=sse".into(),
        format!("{BEDROCK}/m/invoke-with-response-stream"),
    ];
    for (at, line) in lines.iter().enumerate() {
        let _reply = proxy.begin(line, "", r#"{"contents": [], "messages": []}"#);
        let usage = &receipts(&scratch, at + 1)[at]["usage"];
        assert_eq!([&usage["input"], &usage["cache_read"], &usage["output"]], [100, 60, 7], "{line}");
    }
}
