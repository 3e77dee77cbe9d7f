//! The evaluator client: consent, keys, both wire formats, and every way in which a reply can be wrong.

use std::time::Duration;

use jev_engine::contract::{Inquiry, Question};
use jev_engine::evaluator::{Choice, Evaluator, Fault, Permit, Provider};
use jev_engine::store::Store;
use jev_engine::store::scratch::ScratchStore;
use jev_http::evaluator::Courier;
use jev_native::Home;
use jev_wasm::evaluator::EvaluatorFlags;
use serde_json::{Value, json};

use jev_testing::Scratch;
use jev_testing::evaluator::{Asked, Conduct, FLAWS, Given, MockEvaluator, letting_go};

const REMOTE: (&str, &str) = ("JEV_PRUNE_ALLOW_REMOTE", "1");
const THIRD_PARTY: (&str, &str) = ("JEV_PRUNE_ALLOW_THIRD_PARTY", "1");
const KEY: &str = "k3y-for-the-mock";

/// A permit only builds requests. No test hands one for a provider's own address to a courier.
fn permit(choice: Value, given: &[(&str, &str)], dotenv: &[u8]) -> Result<Permit, String> {
    let home = ScratchStore::default();
    home.replace(".env", dotenv).unwrap();
    let choice: Choice = serde_json::from_value(choice).map_err(|error| error.to_string())?;
    Evaluator::new(&choice)
        .and_then(|evaluator| evaluator.permit(&Given(given), &home))
        .map_err(|error| error.to_string())
}

fn inquiry(state: Value) -> Inquiry {
    let question = |name: &str| Question { name: name.into(), instructions: format!("Is it {name}?") };
    Inquiry { state: state.to_string(), questions: vec![question("warm"), question("dry")] }
}

fn key_of(permit: Result<Permit, String>) -> Result<String, String> {
    let headers = permit?.post(&inquiry(json!({}))).unwrap().headers;
    Ok(headers.into_iter().find(|(name, _)| *name == "authorization").unwrap_or_default().1)
}

fn ask(
    mock: &MockEvaluator,
    provider: &str,
    state: Value,
    timeout_ms: u64,
) -> Result<Vec<Option<f64>>, Fault> {
    let url = if provider == "luna" { mock.decisions_url() } else { mock.url() };
    let choice = json!({"provider": provider, "url": url, "timeout_ms": timeout_ms});
    let permit = permit(choice, &[REMOTE, THIRD_PARTY, ("JEV_EVALUATOR_API_KEY", KEY)], b"").unwrap();
    let inquiry = inquiry(state);
    let answers = permit.read(&inquiry, &Courier::default().carry(&permit.post(&inquiry)?))?;
    Ok(answers.into_iter().map(|answer| answer.probability).collect())
}

#[test]
fn both_wire_formats_fit_their_schemas() {
    let mock = MockEvaluator::answering(|name| if name == "warm" { 0.25 } else { 1.0 });
    for provider in ["typesafe", "openrouter", "vercel", "liquid", "solar", "luna", "custom"] {
        assert_eq!(ask(&mock, provider, json!({"kiln": 900}), 60_000).unwrap(), [Some(0.25), Some(1.0)]);
        let asked = mock.asked().pop().unwrap();
        assert_eq!((asked.state, asked.authorization), (json!({"kiln": 900}), Some(format!("Bearer {KEY}"))));
    }
    assert_eq!(mock.asked()[0].model, "jev-1.13.0");
}

#[test]
fn a_client_takes_its_evaluator_from_the_home_and_a_deadline_from_its_caller() {
    let (scratch, question) = (Scratch::new(), inquiry(json!({})));
    let ask = |mock: MockEvaluator, deadline| {
        mock.serve_for(&scratch);
        EvaluatorFlags::default().client(&Home::new(scratch.path("home"))).unwrap().ask(&question, deadline)
    };
    assert_eq!(ask(MockEvaluator::answering(letting_go), None).unwrap()[1].probability, Some(0.0));
    let late = MockEvaluator::start(|asked| {
        std::thread::sleep(Duration::from_secs(5));
        asked.reply(letting_go).into()
    });
    assert!(ask(late, Some(Duration::from_millis(100))).unwrap_err().message.contains("timed out"));
}

#[test]
fn a_refused_question_has_no_probability() {
    let mock = MockEvaluator::start(|asked| {
        let mut reply = asked.reply(|_| 0.5);
        reply["answers"][0] = json!({"type": "refusal"});
        reply.into()
    });
    assert_eq!(ask(&mock, "luna", json!({}), 60_000).unwrap(), [None, Some(0.5)]);
}

#[test]
fn an_error_names_its_status_and_quotes_nothing() {
    let causes = [
        (204, "holds no answers", false),
        (400, "refused the request", false),
        (401, "key is missing or wrong", false),
        (403, "may not use this model", false),
        (404, "no such path or model", false),
        (408, "gave up waiting", true),
        (413, "too large", false),
        (415, "schema", false),
        (422, "schema", false),
        (429, "rate limit", true),
        (500, "it failed", true),
        (524, "it failed", true),
        (529, "overloaded", true),
    ];
    for (status, cause, is_unreachable) in causes {
        let mock = MockEvaluator::start(move |asked| Conduct::Send(status, format!("{KEY} {}", asked.body)));
        let fault = ask(&mock, "custom", json!({"kiln": 900}), 60_000).unwrap_err();
        assert!(
            fault.message.contains(&format!("answered {status}: ")) && fault.message.contains(cause),
            "{fault}"
        );
        assert!(!fault.message.contains(KEY) && !fault.message.contains("kiln"), "{fault}");
        assert_eq!((fault.is_unreachable, mock.connections()), (is_unreachable, 1));
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = MockEvaluator::answering(|_| 1.0);
    let url = elsewhere.url();
    let mock = MockEvaluator::start(move |_| Conduct::Redirect(url.clone()));
    assert!(ask(&mock, "custom", json!({}), 60_000).unwrap_err().message.contains("307: a redirect"));
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
fn the_timeout_covers_the_whole_exchange() {
    let stall: fn(&Asked) -> Conduct = |_| Conduct::Stall;
    let cases = [
        (stall, 300, "timed out"),
        (|_| Conduct::Drip, 300, "timed out"),
        (|_| Conduct::HangUp, 60_000, "could not be reached"),
    ];
    for (conduct, timeout_ms, cause) in cases {
        let fault = ask(&MockEvaluator::start(conduct), "custom", json!({}), timeout_ms).unwrap_err();
        assert!(fault.is_unreachable && fault.message.contains(cause), "{fault}");
    }
}

#[test]
fn any_flaw_voids_the_whole_reply() {
    for (spoil, cause) in FLAWS {
        let mock = MockEvaluator::start(move |asked| Conduct::Send(200, spoil(asked.reply(|_| 0.0))));
        for provider in ["custom", "luna"] {
            let fault = ask(&mock, provider, json!({}), 60_000).unwrap_err();
            assert!(!fault.is_unreachable && fault.message.contains(cause), "{provider}, {cause}: {fault}");
        }
    }
}

#[test]
fn an_alias_may_be_answered_by_its_version_but_a_version_only_by_itself() {
    for (asked, answered, fits) in [
        ("jev-1.13.0", "jev-1.14.0", false),
        ("jev-1.13.0", "jev-1.13.0-beta", false),
        ("jev-latest", "jev-1.14.0", true),
        ("typesafe/jev-1.13", "jev-1.13.0", true),
        ("typesafe/jev-1.1", "jev-1.13.0", false),
        ("d1", "d10", false),
    ] {
        let permit = permit(json!({"url": "http://localhost/", "model": asked}), &[REMOTE], b"").unwrap();
        let answer = json!({"type": "noul", "noul": 1});
        let body = json!({"model": answered, "answers": {"warm": answer, "dry": answer}}).to_string().into();
        let reply = jev_engine::evaluator::Reply::Received { status: 200, body };
        assert_eq!(permit.read(&inquiry(json!({})), &reply).is_ok(), fits, "{asked} by {answered}");
    }
}

#[test]
fn credentials_are_masked_and_the_key_itself_stops_the_call() {
    let mock = MockEvaluator::answering(|_| 1.0);
    let token = format!("ghp_{}", "Ab1".repeat(12));
    let state = json!({"log": [format!("pushed with {token} at noon")], "password": "hunter2hunter2"});
    ask(&mock, "custom", state, 60_000).unwrap();
    assert_eq!(
        mock.asked()[0].state,
        json!({"log": ["pushed with [REDACTED] at noon"], "password": "[REDACTED]"})
    );

    let refusal = |state| ask(&mock, "custom", state, 60_000).unwrap_err().message;
    assert!(refusal(json!([format!("it is {KEY}")])).ends_with("holds the evaluator's own key"));
    assert!(refusal(json!(["x".repeat(300_000)])).ends_with("larger than 256000 bytes"));
    assert_eq!(mock.connections(), 1);
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    let variables = ["TYPESAFE", "OPENROUTER", "AI_GATEWAY", "LIQUID", "UPSTAGE", "OPENAI"]
        .map(|name| format!("{name}_API_KEY"));
    let mut given = vec![REMOTE, THIRD_PARTY];
    given.extend(variables.iter().map(|name| (&**name, &**name)));
    for (provider, variable) in Provider::ALL.iter().zip(&variables) {
        let provider = format!("{provider:?}");
        let at = |url: Option<&str>| key_of(permit(json!({"provider": provider, "url": url}), &given, b""));
        assert_eq!(at(None), Ok(format!("Bearer {variable}")));
        assert_eq!(at(Some("http://127.0.0.1:1/")), Ok(String::new()));
        assert!(
            at(Some("https://judge.invalid/"))
                .unwrap_err()
                .contains("needs a key; set JEV_EVALUATOR_API_KEY")
        );
    }
}

#[test]
fn a_third_party_takes_a_second_consent() {
    let lacks = |choice: Value, given: &[(&str, &str)]| permit(choice, given, b"").err().unwrap_or_default();
    for given in [&[][..], &[THIRD_PARTY], &[("JEV_PRUNE_ALLOW_REMOTE", "true")]] {
        assert!(lacks(json!({"url": "http://[::1]:1/"}), given).contains("set JEV_PRUNE_ALLOW_REMOTE=1"));
    }
    assert!(lacks(json!({}), &[REMOTE]).contains("set TYPESAFE_API_KEY"));
    for choice in [json!({"provider": "solar"}), json!({"url": "https://localhost.invalid/"})] {
        assert!(lacks(choice, &[REMOTE]).contains("set JEV_PRUNE_ALLOW_THIRD_PARTY=1"));
    }
    assert_eq!(lacks(json!({"provider": "custom", "url": "http://[::1]:1/"}), &[REMOTE]), "");
}

#[test]
fn a_doubtful_address_is_refused_unquoted() {
    for (url, cause) in [
        ("http://judge.invalid/", "only on loopback"),
        ("http://127.0.0.1.invalid/", "only on loopback"),
        ("http://localhost:1@judge.invalid/", "no credentials"),
        ("https://judge.invalid/?key=1", "no credentials"),
        ("http://judge.invalid\\.localhost/", "malformed"),
        ("https://judge.invalid:port/", "malformed"),
        ("judge.invalid", "must start with https://"),
    ] {
        let error = permit(json!({"url": url}), &[REMOTE], b"").err().unwrap();
        assert!(error.contains(cause) && !error.contains("judge"), "{url}: {error}");
    }
    assert!(permit(json!({"provider": "custom"}), &[], b"").err().unwrap().contains("has no address"));
}

#[test]
fn the_env_file_is_read_as_the_kit_read_it() {
    let key = |given: &[(&str, &str)], file: &[u8]| key_of(permit(json!({}), given, file));
    let saved = "\u{feff}# keys\r\nexport JEV_PRUNE_ALLOW_REMOTE = '1'\r\nOTHER=\"open\rTYPESAFE_API_KEY=old\u{2028}TYPESAFE_API_KEY=\"a=$b#c\"";
    assert_eq!(key(&[], saved.as_bytes()).unwrap(), "Bearer a=$b#c");
    assert_eq!(key(&[("TYPESAFE_API_KEY", "k3y")], saved.as_bytes()).unwrap(), "Bearer k3y");
    assert_eq!(key(&[("JEV_PRUNE_ENV_FILE", "keys"), ("keys", saved)], b"\xff").unwrap(), "Bearer a=$b#c");
    let cases: [(&[_], &[u8], _); 9] = [
        (&[("JEV_PRUNE_ALLOW_REMOTE", "")], saved.as_bytes(), "set JEV_PRUNE_ALLOW_REMOTE=1"),
        (&[("JEV_PRUNE_ENV_FILE", "keys")], b"", "cannot read the file that JEV_PRUNE_ENV_FILE names"),
        (&[], b"JEV_PRUNE_ALLOW_REMOTE=1 # yes", "set JEV_PRUNE_ALLOW_REMOTE=1"),
        (&[REMOTE], b"TYPESAFE_API_KEY", "has no value"),
        (&[REMOTE], b"TYPESAFE_API_KEY='s3cret", "no closing quote"),
        (&[REMOTE], b"TYPESAFE_API_KEY=s3cret\0", "NUL"),
        (&[REMOTE], b"TYPESAFE_API_KEY=' s3cret'", "holds a space"),
        (&[REMOTE], b"\xff\xfeT\0", "not UTF-8"),
        (&[REMOTE], &[b'#'; 65_537], "larger than 65536 bytes"),
    ];
    for (given, file, cause) in cases {
        let error = key(given, file).unwrap_err();
        assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
    }
}
