//! What `install` will not do.

use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::user::{PI, User};

/// The harness whose folder `place` is in is left as it is, and the others go on.
#[track_caller]
fn assert_skipped(user: &User, place: &str, cause: &str) {
    let its_own = || {
        let folder = place.split(['/', '.']).nth(1).unwrap();
        Vec::from_iter(user.tree().into_iter().filter(|(name, _)| name.starts_with(&format!(".{folder}"))))
    };
    let (before, report) = (its_own(), user.run("install --all --memory --apply --json").json());
    let sections = report["harnesses"].as_array().unwrap();
    let [skipped] = Vec::from_iter(sections.iter().filter(|section| section["skipped"].is_string()))[..]
    else {
        panic!("{cause}: {report}");
    };
    assert!(skipped["skipped"].as_str().unwrap().contains(cause), "{skipped}");
    assert!(user.read(".copilot/mcp-config.json").contains("jev-wasm"));
    let named =
        user.run(&format!("install --memory --apply --target {}", skipped["harness"].as_str().unwrap()));
    assert!(named.error().contains(cause));
    assert_eq!(its_own(), before);
}

#[track_caller]
fn assert_refused(user: &User, cause: &str) {
    let before = user.tree();
    let ran = user.run("install --all --memory --apply");
    assert!(ran.error().contains(cause), "{}", ran.stderr);
    assert_eq!(user.tree(), before);
    assert!(!user.home.join(".jev/wasm/install/receipt.json").exists());
}

#[test]
fn a_malformed_file_or_a_name_clash_skips_that_harness() {
    let utf16: Vec<u8> = "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let cases: [(&str, &[u8], &str); 15] = [
        (".cursor/mcp.json", b"{\n\"a\": 1\n\"b\": 2}", "line 2"),
        (".cursor/mcp.json", b"[]", "not a table of settings"),
        (".cursor/mcp.json", &utf16, "save it as UTF-8"),
        (".cursor/mcp.json", br#"{"mcpServers": []}"#, "mcpServers is not a table"),
        (".cursor/mcp.json", br#"{"mcpServers": {}, "mcpServers": {"a": {}}}"#, "cannot be changed safely"),
        (
            ".cursor/mcp.json",
            br#"{"mcpServers": {"jev-wasm": {"command": "x"}}}"#,
            "mcpServers.jev-wasm is taken",
        ),
        (".cursor/skills/jev-wasm-cursor/SKILL.md", b"mine", "it is not ours"),
        (".claude/settings.json", br#"{"hooks": {"Stop": {}}}"#, "hooks.Stop is not a list"),
        (".codex/config.toml", b"a = 1\nb = \n", "config.toml: line 2"),
        (".hermes/config.yaml", b"a: [1\nb: 2\n", "config.yaml"),
        (".hermes/config.yaml", b"model:\n\tdefault: x\n", "indented with a tab"),
        (".hermes/config.yaml", b"a: 1\n---\nb: 2\n", "config.yaml"),
        (".hermes/config.yaml", b"mcp_servers: &all\n  a: {}\nother: *all\n", "cannot be changed safely"),
        (".pi/agent/settings.json", br#"{"packages": ["npm:jev-wasm@0.1.0"]}"#, "another copy"),
        (".config/opencode/opencode.json", br#"{"plugin": ["/x/node_modules/jev-wasm/"]}"#, "another copy"),
    ];
    for (file, content, cause) in cases {
        let user = User::new();
        user.write(file, content);
        assert_skipped(&user, file, cause);
    }
}

#[test]
fn links_and_read_only_files_are_refused() {
    for (link, to) in
        [(".claude.json", "real/a.json"), (".claude.json", "gone"), (".codex", "real"), (".agents", "real")]
    {
        let user = User::new();
        user.write("real/a.json", "{}");
        symlink(user.home.join(to), user.home.join(link)).unwrap();
        assert_skipped(&user, link, &format!("{link}: it is a symbolic link"));
    }
    let user = User::new();
    user.write(".claude.json", "{}");
    std::fs::set_permissions(user.home.join(".claude.json"), PermissionsExt::from_mode(0o444)).unwrap();
    assert_skipped(&user, ".claude.json", "read-only");
}

#[test]
fn a_failure_part_way_is_rolled_back() {
    for (script, cause) in [
        (&*format!("{PI}; echo no licence; exit 3"), "no licence. Nothing was changed"),
        ("true", "did not add the plugin"),
    ] {
        let user = User::new();
        user.write(".pi/agent/settings.json", "{ }");
        user.write(".codex/config.toml", "# mine\n");
        user.add_program("pi", script);
        assert_refused(&user, cause);
    }
    let user = User::new();
    user.add_program("pi", PI);
    user.write(".jev/bus/v1/registry.lock", std::process::id().to_string());
    assert_refused(&user, "another process is writing it");
}

#[test]
fn a_missing_or_damaged_package_is_named() {
    let user = User::new();
    user.add_program("pi", PI);
    assert!(user.run("install --packages bin").ok().contains("has no npm tarball"));
    user.pack(&[("README.md", "")]);
    assert_skipped(&user, ".pi", "it has no dist/index.js");
    user.scratch.write(&format!("dist/jev-wasm-{}.tgz", env!("CARGO_PKG_VERSION")), "<html>");
    assert_skipped(&user, ".pi", "cannot unpack it");
}

#[test]
fn what_the_user_switched_off_stays_off() {
    let user = User::new();
    user.add_program("hermes", "exit 1");
    user.add_program("openclaw", "exit 1");
    let claude = r#"{"disableAllHooks": true, "permissions": {"deny": ["mcp__jev-wasm"]}}"#;
    user.write(".claude/settings.json", claude);
    user.write(".codex/config.toml", "[features]\nhooks = false\n");
    user.write(".hermes/config.yaml", "plugins:\n  disabled: [jev-wasm]\n");
    for plugins in [json!({"deny": ["jev-wasm"]}), json!({"allow": ["other"]}), json!({"enabled": false})] {
        user.write(".openclaw/openclaw.json", json!({ "plugins": plugins }).to_string());
        user.run("install --all --memory --apply").ok();
        assert_eq!(user.json(".openclaw/openclaw.json")["plugins"], plugins);
    }
    assert_eq!(user.read(".claude/settings.json"), claude);
    assert!(!user.home.join(".codex/hooks.json").exists());
    let hermes = user.read(".hermes/config.yaml");
    assert!(
        hermes.starts_with("plugins:\n  disabled: [jev-wasm]\nmcp_servers:") && !hermes.contains("hook"),
        "{hermes}"
    );
}

#[test]
fn bad_usage_exits_2() {
    let user = User::new();
    for line in ["--target vim", "--root pi", "--root vim=x", "--all --target pi", "--no-bus --force-carrier"]
    {
        assert_eq!(user.run(&format!("install {line}")).code, Some(2), "{line}");
    }
    assert!(user.run("install --home nowhere").error().contains("no such folder"));
    assert!(user.run("install --all --root pi=x --root codex=x").error().contains("cannot both"));
}

#[test]
fn openclaw_gets_its_context_engine_unless_it_has_another() {
    let (user, file) = (User::new(), ".openclaw/openclaw.json");
    user.add_program("openclaw", "exit 1");
    let other = json!({"plugins": {"slots": {"contextEngine": "mine"}}});
    user.write(file, other.to_string());
    assert!(user.run("install --target openclaw --apply").ok().contains("names another engine"));
    assert_eq!(user.json(file), other);

    let own = json!({"plugins": {"slots": {"contextEngine": "legacy"}}});
    user.write(file, own.to_string());
    user.run("install --target openclaw --memory --apply").ok();
    let plugins = &user.json(file)["plugins"];
    assert_eq!(plugins["slots"]["contextEngine"], "jev-wasm-context");
    assert_eq!(plugins["load"]["paths"].as_array().unwrap().len(), 2);
    assert!(user.run("install --target openclaw --apply").ok().contains("Nothing to change"));
    user.run("uninstall --apply").ok();
    assert_eq!(user.json(file), own);
}
