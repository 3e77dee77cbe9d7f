//! The installed proxy, with a client and an upstream that are ours. tests/live has the real harnesses.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::client::{Gateway, post, post_in, post_with};
use super::user::User;

const SETTINGS: &str = ".claude/settings.json";

/// Claude Code, whose own base URL is a gateway.
struct Installed {
    user: User,
    gateway: Gateway,
    original: String,
}

impl Installed {
    fn new(flags: &str) -> Installed {
        let (user, gateway) = (User::new().with_compiled_stages(), Gateway::new());
        let original =
            format!("{{\n\t\"env\": {{ \"ANTHROPIC_BASE_URL\": \"{}/mine\" }} // why\n}}", gateway.url);
        user.write(SETTINGS, &original);
        user.run(&format!("install --target claude-code --apply{flags}")).ok();
        Installed { user, gateway, original }
    }

    fn settings(&self) -> Value {
        serde_json::from_str(&self.user.read(SETTINGS).replace("// why", "")).unwrap()
    }

    fn base_url(&self) -> String {
        self.settings()["env"]["ANTHROPIC_BASE_URL"].as_str().unwrap().into()
    }

    fn hook(&self) -> jev_testing::Ran {
        self.user
            .shell(self.settings()["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap())
    }

    fn pid(&self) -> String {
        self.user.run("proxy status --json").json()["proxies"][0]["pid"].to_string()
    }

    #[track_caller]
    fn assert_diagnosis(&self, cause: &str) {
        let ran = self.user.run("doctor");
        assert!(ran.code == Some(1) && ran.stdout.contains(cause), "{cause}: {}", ran.stdout);
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        self.user.run("proxy stop");
    }
}

#[test]
fn the_hook_brings_the_proxy_back_and_uninstall_ends_it() {
    let installed = Installed::new("");
    let (user, url) = (&installed.user, installed.base_url());
    assert!(user.run("proxy status").error().contains("jev-wasm proxy start"));
    installed.assert_diagnosis("the proxy is not running");

    assert_eq!(installed.hook().ok(), "");
    assert!(post(&url).contains("[jev: "));
    assert!(user.run("doctor").ok().contains("installed proxy on 127.0.0.1"));
    let first = installed.pid();
    installed.hook().ok();
    assert_eq!(installed.pid(), first);

    user.shell(&format!("kill -9 {first}")).ok();
    installed.hook().ok();
    assert_ne!(installed.pid(), first);
    assert!(post(&url).contains("[jev: "));
    assert_eq!(installed.gateway.paths(), ["POST /mine/v1/messages"; 2]);

    assert!(user.run("uninstall --apply").ok().contains("Close the harnesses that are open"));
    assert_eq!(user.read(SETTINGS), installed.original);
    assert_eq!(user.run("proxy status").code, Some(1));
}

#[test]
fn a_request_without_a_known_route_goes_nowhere() {
    let installed = Installed::new("");
    installed.hook().ok();
    let url = installed.base_url();
    for url in [url.split("/jev/").next().unwrap(), &format!("{url}0")] {
        assert!(post(url).contains("none that it was set up for"), "{url}");
    }
    assert!(installed.gateway.paths().is_empty());
}

#[test]
fn a_bad_config_or_a_lost_file_does_not_strand_the_harness() {
    let installed = Installed::new("");
    let user = &installed.user;
    for lost in ["proxy.json", "receipt.json"] {
        fs::remove_file(user.home.join(".jev/wasm/install").join(lost)).unwrap();
        user.run("install --target claude-code --apply").ok();
    }
    user.write(".jev/wasm/config.toml", "profile = ");
    installed.hook().ok();
    post(&installed.base_url());
    assert_eq!(installed.gateway.paths(), ["POST /mine/v1/messages"]);
    user.run("uninstall --apply").ok();
    assert_eq!(installed.settings()["env"]["ANTHROPIC_BASE_URL"], format!("{}/mine", installed.gateway.url));
}

#[test]
fn an_upstream_that_is_no_longer_known_is_not_guessed() {
    let installed = Installed::new("");
    fs::remove_dir_all(installed.user.home.join(".jev/wasm/install")).unwrap();
    assert!(installed.user.run("install --target claude-code --apply").error().contains("no longer known"));
}

#[test]
fn a_taken_port_holds_the_prompt_back_until_install_moves_it() {
    let installed = Installed::new("");
    let old = installed.base_url();
    let _squatter = TcpListener::bind(old.split('/').nth(2).unwrap()).unwrap();
    let refused = installed.hook();
    assert!(refused.code == Some(2) && refused.stderr.contains("another program has"), "{refused:?}");
    installed.assert_diagnosis("another program has");

    installed.user.run("install --target cursor --apply").ok();
    assert_ne!(installed.base_url(), old);
    installed.hook().ok();
    assert!(post(&installed.base_url()).contains("[jev: "));
}

#[test]
fn an_upgraded_command_replaces_its_proxy() {
    let installed = Installed::new("");
    let user = &installed.user;
    let upgrade =
        |padding| user.add_program("jev-wasm", &format!("exec '{}' \"$@\" {padding}", super::program()));
    upgrade("");
    user.change(".jev/wasm/install/proxy.json", |service| {
        service["program"] = json!(user.scratch.path("bin/jev-wasm"))
    });
    installed.hook().ok();
    let old = installed.pid();
    upgrade("# newer");
    installed.assert_diagnosis("from before an upgrade");
    installed.hook().ok();
    assert_ne!(installed.pid(), old);
}

#[test]
fn doctor_names_what_keeps_it_from_saving() {
    let installed = Installed::new(" --profile lean");
    let (user, sound) = (&installed.user, installed.settings());
    installed.hook().ok();
    assert!(user.run("doctor").ok().contains("visible and allowed"));
    for (key, value, cause) in [
        ("disableAllHooks", json!(true), "disableAllHooks switches off"),
        ("permissions", json!({}), "permissions.allow lacks"),
        ("permissions", json!({"deny": ["mcp__jev-wasm"]}), "permissions.deny names"),
        ("env", json!({}), "ANTHROPIC_BASE_URL is not set"),
        ("env", json!({"CLAUDE_CODE_USE_VERTEX": "1"}), "ANTHROPIC_VERTEX_BASE_URL is not set"),
        ("env", json!({"CLAUDE_CODE_USE_BEDROCK": "1"}), "SigV4"),
    ] {
        let mut broken = sound.clone();
        broken[key] = value;
        user.write(SETTINGS, broken.to_string());
        installed.assert_diagnosis(cause);
    }
    user.write(SETTINGS, sound.to_string());
    user.scratch.write(SETTINGS, json!({"env": {"ANTHROPIC_BASE_URL": installed.gateway.url}}).to_string());
    installed.assert_diagnosis("leads past the proxy; remove it there");
    user.scratch.write(SETTINGS, "{}");
    user.write(".jev/wasm/config.toml", "enabled = false");
    installed.assert_diagnosis("switched off");
}

#[test]
fn only_a_profile_that_cuts_gives_the_model_anything() {
    let user = User::new();
    let has = |name| user.tree().values().filter(|text| text.contains(name)).count();
    user.run("install --target claude-code,codex,gemini --apply").ok();
    let lossless = user.tree();
    assert_eq!((has("mcp"), has(" hook --harness"), has("# jev-wasm in")), (0, 0, 0));

    let plan = user.run("install --target claude-code,codex,gemini --profile balanced --apply");
    assert_eq!(plan.ok().matches("add     permission").count(), 3);
    assert_eq!((has("--recall-only"), has(" hook --harness"), has("# jev-wasm in")), (3, 0, 0));
    assert_eq!(user.json(SETTINGS)["permissions"], json!({"allow": ["mcp__jev-wasm__jev_recall"]}));

    assert!(
        user.run("install --target claude-code,codex,gemini --profile lossless --apply")
            .ok()
            .contains("no longer recall")
    );
    assert_eq!(user.tree(), lossless);
}

#[test]
fn each_kind_of_base_url_becomes_the_upstream_and_comes_back() {
    let own = "https://gateway.example/v1";
    let mode = |name: &str, more: &str| {
        format!(r#"{{"env": {{"CLAUDE_CODE_USE_{name}": "1", {more}"ANTHROPIC_{name}_BASE_URL": "{own}"}}}}"#)
    };
    for (target, file, text) in [
        ("codex", ".codex/config.toml", format!("# above\nopenai_base_url = '{own}' # beside\n")),
        (
            "codex",
            ".codex/config.toml",
            format!("model_provider = 'a.b'\n[model_providers.'a.b']\nbase_url = '{own}' # beside\n"),
        ),
        ("gemini", ".gemini/.env", format!("export GOOGLE_GEMINI_BASE_URL=\"{own}\" # beside\r\nA=1")),
        ("claude-code", SETTINGS, mode("VERTEX", "")),
        ("claude-code", SETTINGS, mode("BEDROCK", r#""AWS_BEARER_TOKEN_BEDROCK": "k", "#)),
    ] {
        let user = User::new();
        user.write(file, &text);
        for _ in 0..2 {
            assert!(user.run(&format!("install --target {target} --apply")).ok().contains(own), "{text}");
        }
        let written = user.read(file);
        assert!(
            !written.contains(own) && written.matches('#').count() == text.matches('#').count(),
            "{written}"
        );
        user.run("uninstall --apply").ok();
        assert_eq!(user.read(file), text);
    }
}

#[test]
fn a_base_url_from_the_environment_is_kept_and_follows_it() {
    let user = User::new();
    let install = |variables: &[(&str, &str)]| {
        user.run_in("install --target claude-code --apply", variables).ok().to_owned()
    };
    assert!(install(&[("ANTHROPIC_BASE_URL", "https://one.example")]).contains("one.example"));
    assert!(install(&[]).contains("one.example"));
    let later = [("ANTHROPIC_BASE_URL", "https://two.example")];
    assert!(user.run_in("doctor", &later).stdout.contains("outranks the one that you set later"));
    assert!(install(&later).contains("two.example"));
    user.run("uninstall --apply").ok();
    assert!(!user.home.join(SETTINGS).exists());
}

#[test]
fn a_harness_that_the_proxy_would_strand_is_left_alone() {
    for (settings, variable, cause) in [
        (json!({"disableAllHooks": true}), "NONE", "nothing would start the proxy"),
        (json!({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}), "NONE", "SigV4"),
        (json!({"env": {"ANTHROPIC_BASE_URL": "https://me:key@a.example"}}), "NONE", "is no upstream"),
        (json!({}), "HTTPS_PROXY", "add 127.0.0.1 to NO_PROXY"),
    ] {
        let user = User::new();
        user.write(SETTINGS, settings.to_string());
        let ran = user.run_in("install --target claude-code --apply", &[(variable, "https://proxy.example")]);
        assert!(ran.error().contains(cause), "{}", ran.stderr);
        assert_eq!(user.json(SETTINGS), settings);
    }
}

#[test]
fn codexs_trust_follows_the_hooks_position() {
    let user = User::new().with_compiled_stages();
    let trusted = |position| {
        user.read(".codex/config.toml").contains(&format!("hooks.json:session_start:{position}:0"))
    };
    user.run("install --target codex --memory --apply").ok();
    assert!(trusted(1) && !trusted(0));
    user.run("install --target codex --no-memory --apply").ok();
    assert!(trusted(0) && !trusted(1));
    assert!(!user.run("doctor").stdout.contains("does not trust"));

    let theirs = json!({"hooks": [{"type": "command", "command": "true"}]});
    user.change(".codex/hooks.json", |file| {
        file["hooks"]["SessionStart"].as_array_mut().unwrap().insert(0, theirs)
    });
    assert!(user.run("doctor").stdout.contains("does not trust"));
    user.run("install --target codex --apply").ok();
    assert!(trusted(1) && !trusted(0));
}

#[test]
fn a_sessions_pings_end_when_its_user_leaves() {
    let installed = Installed::new("");
    let cache = "deadline_ms = 60000\n[[models]]\nnames = ['*']\ncache_seconds = 5\ncache_read = 0.01";
    installed.user.write(".jev/wasm/config.toml", cache);
    installed.user.write(".jev/wasm/pauses-v1", "10000\n".repeat(20));
    installed.hook().ok();
    let (url, hook) =
        (installed.base_url(), installed.settings()["hooks"]["SessionEnd"][0]["hooks"][0]["command"].take());
    post(&url);
    post_in(&url, "leaves");
    let event = json!({"hook_event_name": "SessionEnd", "session_id": "leaves"});
    installed.user.shell(&format!("echo '{event}' | {}", hook.as_str().unwrap())).ok();
    post_in(&url, "stays");
    assert_eq!(installed.gateway.next_ping(), "stays");
}

#[test]
fn doctor_tells_of_a_signed_request() {
    let installed = Installed::new("");
    installed.hook().ok();
    post_with(&installed.base_url(), "authorization: AWS4-HMAC-SHA256 Credential=unused\r\n", json!({}));
    // Its receipt is written by then.
    installed.user.run("proxy stop").ok();
    installed.assert_diagnosis("SigV4");
}
