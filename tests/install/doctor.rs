//! `doctor`. tests/live has it report on the real plugins.

use serde_json::{Value, json};

use super::user::{PI, User};

fn installed() -> User {
    let user = User::new().with_compiled_stages();
    user.add_program("pi", PI);
    user.run("install --target pi,codex --memory --apply").ok();
    user
}

fn report(user: &User) -> Value {
    serde_json::from_str(&user.run("doctor --json").stdout).unwrap()
}

#[test]
fn it_tells_what_is_installed_from_what_has_run() {
    let user = installed();
    let found = report(&user);
    let [pi, codex] = [&found["harnesses"][0], &found["harnesses"][1]];
    assert_eq!((&pi["installed"], &pi["plugin"]), (&json!(["plugin", "mcp", "skill"]), &Value::Null));
    assert_eq!(
        (&codex["installed"], &codex["hooks"]),
        (&json!(["base-url", "start-hook", "hook-trust", "mcp", "hooks", "skill"]), &Value::Null)
    );
    assert_eq!(user.run("doctor").stdout.matches("never ran").count(), 2);

    let hook = user.json(".codex/hooks.json")["hooks"]["Stop"][0]["hooks"][0]["command"].take();
    let before = jev_native::now();
    user.shell(hook.as_str().unwrap()).ok();
    assert!(report(&user)["harnesses"][1]["hooks"]["at"].as_u64().unwrap() >= before);

    let stages = json!([{"name": "dedup", "sha256": "0123456789abcdef"}]);
    let mark = json!({"v": 1, "at": 1_800_000_000_000u64, "version": "0.0.1", "stages": stages});
    user.write(".jev/wasm/runs/pi.json", mark.to_string());
    let text = user.run("doctor --target pi").ok().to_owned();
    assert!(text.contains("last ran 2027-01-15 08:00 UTC, as 0.0.1"), "{text}");
    assert!(text.ends_with("dedup 0123456789ab (not the current one)\n"), "{text}");
}

#[test]
fn it_names_each_problem_and_exits_1() {
    let user = installed();
    user.write(".jev/wasm/config.toml", "profile = 'thin'");
    user.write(".codex/hooks.json", "{}");
    user.write(".codex/config.toml", "[");
    user.change(".jev/bus/v1/registry.json", |registry| registry["hosts"]["pi"]["carrier"] = json!("other"));
    user.change(".jev/wasm/install/receipt.json", |receipt| {
        receipt["installs"][0]["program"] = json!("/gone")
    });
    let ran = user.run("doctor");
    assert_eq!(ran.error(), "found 6 problems");
    for cause in [
        "unknown profile",
        "hooks.json lacks our hooks",
        "config.toml: line 1",
        "other holds",
        "/gone, which is gone",
    ] {
        assert!(ran.stdout.contains(cause), "{cause}: {}", ran.stdout);
    }
}
