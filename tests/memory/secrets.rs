use jev_engine::base::canonical::sha256;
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

const ENV_FILE: &str = "PORT=8080\nDB_PASS=Zq9swordfish\nGITHUB_TOKEN=Zq90123456789abcdef\nkiln";

#[test]
fn no_field_of_an_event_is_stored_with_its_credential() {
    let scratch = Scratch::new();
    let session = "sk-Zq9Zq9Zq9Zq9Zq9Zq9Zq9Zq9";
    for (name, event) in [
        ("PostToolUse", shell("cat .env", ENV_FILE)),
        ("PostToolUse", shell("DB_PASS=Zq9swordfish make", "done")),
        ("PostToolUse", shell("echo \"$DB_PASSWORD\"", "Zq9swordfish\n")),
        (
            "PostToolUseFailure",
            json!({"tool_name": "Bash", "error": "no route to redis://:Zq9swordfish@cache"}),
        ),
        ("UserPromptSubmit", json!({"prompt": ENV_FILE, "transcript_path": format!("/logs/{session}")})),
        ("Stop", json!({"last_assistant_message": ENV_FILE})),
    ] {
        scratch.hook(session, name, event);
    }
    assert_eq!(scratch.memory(&["status"])["sources"], 6);
    assert!(scratch.stores("PORT=8080") && !scratch.stores("Zq9") && !scratch.stores("swordfish"));
}

#[test]
fn ordinary_code_is_stored_as_it_is() {
    let scratch = Scratch::new();
    let code = "def login(password: str):\n    api_key = os.environ[\"API_KEY\"]\n    fail(\"missing bearer token\\n\")\n";
    scratch.hook("s", "PostToolUse", shell("cat auth.py", code));
    assert_eq!(scratch.memory(&["hydrate", &scratch.found("login")[0]])["text"], code);
}

/// As release 0.1.0 stored a text in which it saw no credential. Returns the ref.
fn store_in_clear(scratch: &Scratch, origin: &str, automatic: bool) -> String {
    let identity = json!([scratch.memory(&["status"])["workspace"], "s", "codex", origin, sha256(ENV_FILE)]);
    let (reference, database) = (format!("src_{}", &sha256(identity.to_string())[..16]), scratch.database());
    let source =
        "INSERT INTO sources (ref, session, harness, origin, masked_sha256, characters, created, automatic)
                  VALUES (?, 's', 'codex', ?, ?, 1, unixepoch() * 1000, ?)";
    database.execute(source, (&reference, origin, sha256(ENV_FILE), automatic)).unwrap();
    database
        .execute("INSERT INTO passages (source, start, text) VALUES (last_insert_rowid(), 0, ?)", [ENV_FILE])
        .unwrap();
    database
        .execute("INSERT INTO words (rowid, terms) VALUES (last_insert_rowid(), 'kiln zq9swordfish')", [])
        .unwrap();
    reference
}

#[test]
fn what_the_first_release_stored_in_clear_is_masked_and_keeps_its_ref() {
    let scratch = Scratch::new();
    scratch.capture("clay");
    let database = scratch.database();
    let hooked = store_in_clear(&scratch, "Bash: DB_PASS=Zq9swordfish env", true);
    database.execute_batch("DROP INDEX sources_unsealed; ALTER TABLE sources DROP COLUMN seal").unwrap();
    assert!(scratch.stores("Zq9swordfish"));

    let masked = "PORT=8080\nDB_PASS=[REDACTED]\nGITHUB_TOKEN=[REDACTED]\nkiln";
    assert!(scratch.evidence("other", "the kiln port").contains(masked));
    assert_eq!(scratch.memory(&["hydrate", &hooked, "--verbatim"])["text"], masked);
    assert!(!scratch.stores("swordfish"));
    assert_eq!(scratch.found("clay").len(), 1);

    let by_hand = store_in_clear(&scratch, "manual", false);
    assert_eq!(scratch.memory(&["hydrate", &by_hand])["text"], masked);
    assert_eq!(scratch.memory(&["hydrate", &by_hand, "--verbatim"])["text"], ENV_FILE);
}
