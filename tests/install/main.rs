//! `install`, `uninstall` and `doctor`.
#![cfg(unix)]

mod client;
mod doctor;
mod layout;
mod proxy;
mod recall_offer;
mod refusals;
#[expect(dead_code, reason = "the proxy's tests use the rest")]
#[path = "../proxy/upstream.rs"]
mod upstream;
mod user;
mod wrap;

use std::fs;

use serde_json::json;
use user::{PI, User};

/// As the command sees its own path, also where the target directory is a link.
fn program() -> String {
    fs::canonicalize(jev_testing::binary()).unwrap().display().to_string()
}

#[test]
fn a_plan_writes_nothing_and_a_second_install_changes_nothing() {
    let user = User::new();
    user.add_program("pi", PI);
    let (empty, stamps) = (user.tree(), user.stamps());
    let plan = user.run("install --all --memory --json").json();
    assert_eq!((plan["harnesses"].as_array().unwrap().len(), user.stamps()), (11, stamps));

    assert_eq!(user.run("install --all --memory --json --apply").json()["harnesses"], plan["harnesses"]);
    let stamps = user.stamps();
    assert!(user.run("install --all --apply").ok().ends_with("Nothing to change.\n"));
    assert!(user.run("uninstall").ok().contains("Nothing was written"));
    assert_eq!(user.stamps(), stamps);

    assert!(user.run("uninstall --apply").ok().contains("binds its thinking to the prefix"));
    assert_eq!(user.tree(), empty);
    assert!(!user.home.join(".jev/bus/v1/registry.json").exists());
}

#[test]
fn only_harnesses_that_are_found_are_chosen() {
    let user = User::new();
    user.write(".cursor/argv.json", "{}");
    user.add_program("codex", "exit 1");
    let plan = user.run("install --json").json();
    let names: Vec<_> =
        plan["harnesses"].as_array().unwrap().iter().map(|section| &section["harness"]).collect();
    assert_eq!(names, ["codex", "cursor"]);
}

#[test]
fn entries_start_this_command_with_its_home_and_workspace() {
    let user = User::new();
    user.run("install --all --memory --workspace dist --apply").ok();
    let (home, workspace) = (user.home.join(".jev/wasm"), user.scratch.path("dist"));
    let arguments = json!(["mcp", "--home", home, "--workspace", workspace]);
    for file in [
        ".claude.json",
        ".gemini/settings.json",
        ".cursor/mcp.json",
        ".copilot/mcp-config.json",
        ".pi/agent/mcp.json",
        ".jev/wasm/generic-mcp.json",
    ] {
        let server = &user.json(file)["mcpServers"]["jev-wasm"];
        assert_eq!((&server["command"], &server["args"]), (&json!(program()), &arguments), "{file}");
    }
    let hook = &user.json(".codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["command"];
    assert_eq!(
        shlex::split(hook.as_str().unwrap()).unwrap(),
        [
            program().as_str(),
            "hook",
            "--harness",
            "codex",
            "--event",
            "Stop",
            "--home",
            home.to_str().unwrap()
        ]
    );

    user.change(".claude.json", |config| config["mcpServers"]["jev-wasm"]["env"] = json!({"A": "1"}));
    assert!(user.run("install --target claude-code --apply").ok().contains("update  MCP server"));
    let server = &user.json(".claude.json")["mcpServers"]["jev-wasm"];
    assert_eq!((&server["args"], &server["env"]), (&json!(["mcp", "--home", home]), &json!({"A": "1"})));
}

#[test]
fn each_home_variable_is_honoured_unless_a_flag_outranks_it() {
    for (variable, target, file) in [
        ("PI_CODING_AGENT_DIR", "pi", "mcp.json"),
        ("XDG_CONFIG_HOME", "opencode", "opencode/opencode.json"),
        ("HERMES_HOME", "hermes", "config.yaml"),
        ("CLAUDE_CONFIG_DIR", "claude-code", ".claude.json"),
        ("CODEX_HOME", "codex", "config.toml"),
        ("OPENCLAW_STATE_DIR", "openclaw", "openclaw.json"),
        ("OPENCLAW_HOME", "openclaw", ".openclaw/openclaw.json"),
        ("GEMINI_CLI_HOME", "gemini", ".gemini/settings.json"),
        ("COPILOT_HOME", "copilot", "mcp-config.json"),
    ] {
        let (user, moved) = (User::new(), [(variable, "moved")]);
        let empty = user.tree();
        user.run_with(&format!("install --memory --target {target} --home dist --apply"), &moved).ok();
        assert_eq!(user.tree(), empty);
        user.run_with(&format!("install --memory --target {target} --root {target}=~/named --apply"), &moved)
            .ok();
        assert!(user.tree().keys().all(|name| name.is_empty() || name.starts_with("named")), "{variable}");
        user.run_with(&format!("install --memory --target {target} --apply"), &moved).ok();
        assert!(user.read(&format!("moved/{file}")).contains(&program()), "{variable}");

        user.run(&format!("uninstall --root {target}=~/named --apply")).ok();
        assert!(user.home.join("moved").exists() && !user.home.join("named").exists());
        user.run("uninstall --apply").ok();
        assert_eq!(user.tree(), empty);
    }
}

#[test]
fn uninstall_keeps_what_the_user_changed_later() {
    let user = User::new();
    user.run("install --target claude-code,cursor --memory --apply").ok();
    let theirs = json!({"type": "command", "command": "notify-send done"});
    user.change(".claude/settings.json", |settings| {
        settings["model"] = json!("opus");
        settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
        settings["hooks"]["PostToolUse"][0]["hooks"][0]["timeout"] = json!(60);
    });
    user.change(".claude.json", |config| config["mcpServers"]["other"] = json!({"command": "other"}));
    user.change(".cursor/mcp.json", |config| config["mcpServers"]["jev-wasm"]["command"] = json!("wrapper"));
    user.write(".cursor/skills/jev-wasm-cursor/SKILL.md", "mine");
    let edited = user.tree();
    user.run("install --target claude-code,cursor --apply").ok();
    assert_eq!(user.tree(), edited);

    assert_eq!(user.run("uninstall --apply").ok().matches("so that stays").count(), 2);
    assert_eq!(
        user.json(".claude/settings.json"),
        json!({"hooks": {"Stop": [{"hooks": [theirs]}]}, "model": "opus"})
    );
    assert_eq!(user.json(".claude.json"), json!({"mcpServers": {"other": {"command": "other"}}}));
    assert_eq!(user.json(".cursor/mcp.json")["mcpServers"]["jev-wasm"]["command"], "wrapper");
    assert_eq!(user.read(".cursor/skills/jev-wasm-cursor/SKILL.md"), "mine");
    assert!(!user.home.join(".claude/skills").exists());
}

#[test]
fn the_plugin_is_added_by_the_harness_and_upgraded_in_place() {
    let user = User::new();
    user.add_program("pi", PI);
    user.pack(&[("dist/index.js", "one"), ("dist/old.js", "old")]);
    user.write(".pi/agent/settings.json", "{\n\t\"theme\": \"dark\"\n}\n");
    user.run("install --target pi --apply").ok();
    assert_eq!(
        user.read(".pi/agent/settings.json"),
        "{\n\t\"theme\": \"dark\",\n\t\"packages\": [\"jev/jev-wasm\"]\n}\n"
    );

    user.add_program("pi", "exit 1");
    user.pack(&[("dist/index.js", "two")]);
    assert!(user.run("install --target pi --packages bin --apply").ok().contains("not updated"));
    assert_eq!(user.read(".pi/agent/jev/jev-wasm/dist/old.js"), "old");
    user.run("install --target pi --apply").ok();
    assert_eq!(user.read(".pi/agent/jev/jev-wasm/dist/index.js"), "two");
    assert!(!user.home.join(".pi/agent/jev/jev-wasm/dist/old.js").exists());
}

#[test]
fn a_skill_promises_only_what_is_installed() {
    let user = User::new();
    user.add_program("pi", PI);
    user.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    user.run("install --all --memory --apply").ok();
    for (root, name, has_plugin, has_hooks) in [
        (".pi/agent", "pi", true, false),
        (".config/opencode", "opencode", false, false),
        (".hermes", "hermes", false, true),
        (".claude", "claude-code", false, false),
        (".codex", "codex", false, true),
        (".cursor", "cursor", false, false),
    ] {
        let skill = user.read(&format!("{root}/skills/jev-wasm-{name}/SKILL.md"));
        assert_eq!(
            (skill.contains("plugin shortens"), skill.contains("hooks also")),
            (has_plugin, has_hooks),
            "{name}"
        );
    }
}

#[test]
fn the_carrier_slot_is_negotiated() {
    let user = User::new();
    user.add_program("pi", PI);
    let file = ".jev/bus/v1/registry.json";
    let hold = |rank: u32| {
        let hosts =
            json!({"pi": {"carrier": "other", "rank": rank}, "hermes": {"carrier": "other", "rank": 1}});
        user.write(file, json!({"schema": "jev-bus.v1", "hosts": hosts, "stages": []}).to_string());
    };
    for (rank, flag, holder) in [
        (100, " --no-bus", "other"),
        (100, "", "jev-wasm"),
        (200, "", "other"),
        (200, " --force-carrier", "jev-wasm"),
    ] {
        hold(rank);
        user.run(&format!("install --target pi,hermes --apply{flag}")).ok();
        let hosts = &user.json(file)["hosts"];
        assert_eq!([&hosts["pi"]["carrier"], &hosts["hermes"]["carrier"]], [holder, "other"], "{rank}{flag}");
    }
    user.run("uninstall --apply").ok();
    assert_eq!(user.json(file)["hosts"], json!({"hermes": {"carrier": "other", "rank": 1}}));

    user.write(file, "{");
    assert!(user.run("install --target pi --apply").error().ends_with("with --no-bus"));
    user.run("install --target pi --no-bus --apply").ok();
}

#[test]
fn a_lost_record_is_made_again() {
    let user = User::new();
    user.add_program("pi", PI);
    user.run("install --all --memory --apply").ok();
    let installed = user.tree();
    user.write(".jev/wasm/install/receipt.json", "{\"v\":");
    assert!(user.run("uninstall --apply").error().contains("delete the file"));
    fs::remove_file(user.home.join(".jev/wasm/install/receipt.json")).unwrap();
    user.run("install --all --memory --apply").ok();
    assert_eq!(user.tree(), installed);
    user.run("uninstall --apply").ok();
    assert!(user.tree().values().all(|text| !text.contains("jev-wasm")), "{:#?}", user.tree());
}

#[test]
fn entries_follow_a_command_that_was_renamed() {
    let user = User::new();
    user.run("install --target codex --memory --apply").ok();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let renamed = folder.path().join("jw");
    fs::hard_link(program(), &renamed).unwrap();
    let mut command = std::process::Command::new(&renamed);
    command.args(["install", "--target", "codex", "--apply", "--home"]).arg(&user.home);
    assert!(command.output().unwrap().status.success());
    for file in [".codex/config.toml", ".codex/hooks.json"] {
        assert!(
            user.read(file).contains("/jw") && !user.read(file).contains(&program()),
            "{}",
            user.read(file)
        );
    }
}

#[test]
fn our_server_that_was_added_by_hand_is_no_clash_and_stays() {
    let (user, config) =
        (User::new(), r#"{"mcpServers": {"jev-wasm": {"command": "jev-wasm", "args": ["mcp"]}}}"#);
    user.write(".claude.json", config);
    assert!(user.run("install --target claude-code --memory --apply").ok().contains("is as you wrote it"));
    assert!(user.read(".claude/settings.json").contains(" hook --harness"));
    user.run("uninstall --apply").ok();
    assert_eq!(user.read(".claude.json"), config);
}

#[test]
fn memory_comes_only_when_asked_for_and_then_stays() {
    let user = User::new();
    user.add_program("pi", PI);
    let has_memory =
        || user.tree().values().any(|text| text.contains("\"mcp\"") || text.contains(" hook --harness"));
    assert!(!user.run("install --all --apply").ok().contains("Memory's hooks store"));
    let without = user.tree();
    assert!(!has_memory() && without.keys().all(|name| !name.contains("skills")));

    let told = user.run("install --all --memory --apply");
    assert!(told.ok().contains("store your prompts") && told.ok().contains("makes requests larger"));
    assert!(user.json(".claude/settings.json")["hooks"]["PostToolUseFailure"].is_array());
    assert_eq!(user.json(".pi/agent/mcp.json")["mcpServers"]["jev-wasm"]["exposure"], "direct");
    assert_eq!(user.json(".config/opencode/opencode.json")["mcp"]["jev-wasm"]["codemode"], false);
    assert!(user.run("install --all --apply").ok().ends_with("Nothing to change.\n") && has_memory());

    user.run("install --all --no-memory --apply").ok();
    assert!(!has_memory() && user.tree().keys().eq(without.keys()));
}
