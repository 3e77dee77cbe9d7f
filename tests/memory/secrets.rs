use serde_json::json;

use super::Remembering;
use super::http::Server;
use super::shell;
use jev_testing::Scratch;

/// Every made-up credential holds this, and nothing else does.
const TRACE: &str = "Zq9";

fn planted() -> Vec<String> {
    let token = "sk-Zq9Zq9Zq9Zq9Zq9Zq9Zq9Zq9";
    let inner = json!({"password": "Zq9 \"Zq9\" Zq9", "log": format!("a\r{token}\nb")}).to_string();
    vec![
        "password = \"Zq9 and Zq9\"".into(),
        "api_key: 'Zq9 Zq9'".into(),
        format!("first line\n{token}"),
        "Authorization: Bearer Zq9.Zq9".into(),
        "postgres://me:Zq9@db/x".into(),
        "-----BEGIN RSA PRIVATE KEY-----\nZq9\n-----END RSA PRIVATE KEY-----".into(),
        r#"{"log": "\u0073k-Zq9Zq9Zq9Zq9Zq9Zq9Zq9Zq9"}"#.into(),
        json!({"body": json!({"body": inner}).to_string()}).to_string(),
        inner,
    ]
}

#[test]
fn planted_secrets_come_back_only_with_verbatim() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    for (at, secret) in planted().iter().enumerate() {
        let text = format!("{secret}\nkiln {at}");
        let reference =
            server.post("capture", json!({"content": text, "origin": secret, "session": secret})).1["ref"]
                .clone();
        let verbatim = scratch.memory(&["hydrate", reference.as_str().unwrap(), "--verbatim"]);
        assert_eq!((&verbatim["text"], &verbatim["redacted"]), (&json!(text), &json!(false)));

        scratch.hook("s", "PostToolUse", shell(&format!("{} {secret}", "x".repeat(283)), &text));
        scratch.hook(
            "s",
            "post_tool_call",
            json!({"extra": {"result": json!({"output": text}).to_string()}}),
        );
        scratch.evidence("s", &text);
    }
    let fields = json!({"note": "kiln", "password": "Zq9 \"Zq9\"\nZq9", "secret": ["Zq9", {"a": "Zq9"}]});
    scratch.hook("s", "PostToolUse", json!({"tool_name": "vault", "tool_response": fields}));

    scratch.configure("[memory]\nevidence_chars = 100000\n");
    let mut answers = vec![
        scratch.evidence("other", "kiln"),
        server.post("retrieve", json!({"max_chars": 100_000})).1.to_string(),
    ];
    assert!(answers.iter().all(|answer| answer.matches("[REDACTED]").count() > planted().len()));
    answers.push(server.post("status", json!({})).1.to_string());
    let database = scratch.database();
    let mut every = database.prepare("SELECT ref FROM sources").unwrap();
    for reference in every.query_map([], |row| row.get::<_, String>(0)).unwrap() {
        let (status, page) = server.post("hydrate", json!({"ref": reference.unwrap()}));
        assert_eq!(status, 200);
        answers.push(page.to_string());
    }
    for answer in answers {
        assert!(!answer.contains(TRACE) && !answer.contains("sk-"), "{answer}");
    }
    assert_eq!(scratch.found(TRACE).len(), 0, "a search can test guesses");
}
