//! `wrap`, around stand-ins for the harnesses. Every route leads to a gateway of the test's own.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::client::{Gateway, post};
use super::user::User;

/// Prints what it was given, and ends with the line that it reads.
const STAND_IN: &str =
    r#"echo "$ANTHROPIC_BASE_URL $OPENAI_BASE_URL $NO_PROXY"; echo "$@"; read line; eval "$line""#;

struct Run {
    process: Child,
    variables: Vec<String>,
    arguments: String,
}

fn start(user: &User, gateway: &Gateway, line: &str) -> Run {
    for name in ["claude", "codex", "agent"] {
        user.add_program(name, STAND_IN);
    }
    let mut command = user.command(line);
    command.env("ANTHROPIC_BASE_URL", format!("{}/shell", gateway.url)).env("OPENAI_BASE_URL", &gateway.url);
    // SAFETY: `signal` may be called after a fork. A shell's background job inherits SIGINT as ignored.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        });
    }
    let mut process =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let (variables, arguments) =
        (lines.next().unwrap().split(' ').map(String::from).collect(), lines.next().unwrap());
    Run { process, variables, arguments }
}

impl Run {
    fn end(mut self, line: &str) -> std::process::Output {
        std::io::Write::write_all(self.process.stdin.as_mut().unwrap(), format!("{line}\n").as_bytes())
            .unwrap();
        self.process.wait_with_output().unwrap()
    }

    fn settings(&self) -> Value {
        let path = self.arguments.split(' ').find_map(|word| word.strip_prefix("--settings=")).unwrap();
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
    }
}

#[test]
fn several_run_at_once_and_each_ends_as_its_program_does() {
    let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
    let [one, two, three] =
        ["wrap -- agent -x", "wrap agent --help", "wrap agent"].map(|line| start(&user, &gateway, line));
    assert_eq!([&one.arguments, &two.arguments], ["-x", "--help"]);
    assert!(post(&one.variables[0]).contains("[jev: "));
    assert_eq!(gateway.paths(), ["POST /shell/v1/messages"]);
    assert_eq!(user.run("proxy status --json").json()["proxies"].as_array().unwrap().len(), 3);

    let ended = jev_testing::Ran::from(one.end("exit 7"));
    assert_eq!((ended.code, ended.stderr.lines().count()), (Some(7), 2), "{}", ended.stderr);
    assert!(ended.stderr.contains("1 request"), "{}", ended.stderr);
    for (mut run, signal) in [(two, 15), (three, 2)] {
        let _open = run.process.stdin.take();
        user.shell(&format!("kill -{signal} {}", run.process.id())).ok();
        let ended = run.process.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), Some(signal));
        assert!(String::from_utf8(ended.stderr).unwrap().contains("no request"));
    }
    let missing = user.run(&format!("wrap --upstream {} nowhere", gateway.url));
    assert!(missing.code == Some(1) && missing.stderr.contains("cannot run nowhere"), "{missing:?}");
}

#[test]
fn claude_codes_own_settings_choose_the_upstream_and_stay() {
    let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
    let pointing =
        |path: &str| json!({"env": {"ANTHROPIC_BASE_URL": format!("{}/{path}", gateway.url)}, "model": path});
    user.write(".claude/settings.json", pointing("user").to_string());
    user.scratch.write(".claude/settings.json", pointing("project").to_string());
    user.scratch.write("given.json", pointing("given").to_string());
    let before = user.tree();
    for line in
        ["wrap claude --setting-sources user", "wrap claude -p", "wrap claude --settings given.json -p"]
    {
        let run = start(&user, &gateway, line);
        assert_eq!(run.arguments.matches("--settings").count(), 1);
        assert_eq!(run.settings()["model"].is_string(), line.contains("given"));
        post(run.settings()["env"]["ANTHROPIC_BASE_URL"].as_str().unwrap());
        assert!(!run.arguments.contains("mcp") && run.end("").status.success());
    }
    assert_eq!(gateway.paths(), ["user", "project", "given"].map(|path| format!("POST /{path}/v1/messages")));
    assert_eq!(user.tree(), before);

    let untrusted = start(&user, &gateway, "wrap claude");
    assert_eq!(untrusted.arguments, "");
    assert!(String::from_utf8(untrusted.end("").stderr).unwrap().contains("trust that folder"));
}

#[test]
fn it_looks_through_the_installed_proxy() {
    let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
    user.write(".claude/settings.json", json!({"env": {"ANTHROPIC_BASE_URL": gateway.url}}).to_string());
    user.run("install --target claude-code --apply").ok();
    let run = start(&user, &gateway, "wrap claude");
    post(&run.variables[0]);
    run.end("");
    assert_eq!(gateway.paths(), ["POST /v1/messages"]);
}

#[test]
fn codex_gets_its_own_providers_base_url_after_the_users_overrides() {
    let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
    user.write(".codex/work.config.toml", "model_provider = 'mine'\n[model_providers.mine]\nname = 'Mine'");
    let line =
        format!("wrap codex -p work exec -c model_providers.mine.base_url={}/given hello", gateway.url);
    let run = start(&user, &gateway, &line);
    let (_, ours) = run.arguments.split_once("/given -c model_providers.mine.base_url=").unwrap();
    post(ours.strip_suffix(" hello").unwrap().trim_matches('"'));
    run.end("");
    assert_eq!(gateway.paths(), ["POST /given/v1/messages"]);
}

#[test]
fn doctor_passes_a_harness_that_is_not_installed_only_if_it_is_run_under_wrap() {
    let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
    let receipt = json!({"v": 2, "at": 1, "carrier": "proxy", "harness": "claude-code", "requests": 1});
    user.write(".jev/wasm/receipts/v2.jsonl", receipt.to_string());
    assert_eq!(user.run("doctor --target claude-code").code, Some(1));
    start(&user, &gateway, "wrap claude").end("exit 0");
    user.run("doctor --target claude-code").ok();
}
