//! Configuration files as people write them.

use std::os::unix::fs::PermissionsExt;

use super::user::User;

const JSONC: &str = r#"// Мои настройки
{
    "$schema": "https://opencode.ai/config.json", /* why */
    "limit": 1.50e3,
    "mcp": {
        // the tracker
        "tracker": { "type": "remote", "url": "http://localhost:1" },
    },
    "permission": {"bash": "ask"},
}
"#;

const JSON5: &str =
    "{\n  // 設定\n  gateway: { port: 0x10, bind: 'loopback' },\n  plugins: {\n    deny: ['x'],\n  },\n}\n";

const TOML: &str = r#"# Mine
model   = 'o9'  # aligned
approval_policy = "on-request"

[mcp_servers.tracker] # first
command = "tracker"
args = [
    "-v",  # loud
]

# ثقة
[projects."/home/é"]
trust_level = "trusted"
"#;

const YAML: &str = r#"# Mine
model: &usual
  default: "gpt"   # quoted
  context_length: 200_000
fallback: *usual
mcp_servers:
  # the tracker
  tracker:
    command: tracker
    args: [-v, 'x y']

hooks:
  post_tool_call:
  - command: 说明.sh
prompt: |
  Two
    lines.
approvals: {mode: manual}
"#;

const SAMPLES: [(&str, &str, &str); 11] = [
    ("opencode", ".config/opencode/opencode.jsonc", JSONC),
    ("openclaw", ".openclaw/openclaw.json", JSON5),
    ("codex", ".codex/config.toml", TOML),
    ("codex", ".codex/config.toml", "mcp_servers.tracker.command = 'tracker' # dotted\n"),
    ("codex", ".codex/config.toml", "# only a comment\n"),
    ("hermes", ".hermes/config.yaml", YAML),
    ("hermes", ".hermes/config.yaml", "---\nmcp_servers:\nhooks:\nmodel: x # bare keys\n"),
    ("hermes", ".hermes/config.yaml", "model:\n    default: x\n# last\n"),
    ("hermes", ".hermes/config.yaml", "# only a comment\n"),
    ("cursor", ".cursor/mcp.json", "// only a comment\n"),
    ("cursor", ".cursor/mcp.json", ""),
];

fn as_saved(text: &str) -> [String; 4] {
    [text.into(), format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text.trim_end().into()]
}

#[track_caller]
fn assert_keeps_lines(before: &str, after: &str) {
    let mut rest = after.trim_start_matches('\u{feff}').lines();
    for line in before.trim_start_matches('\u{feff}').lines() {
        assert!(rest.any(|kept| kept.starts_with(line)), "{line:?} is not in:\n{after}");
    }
    assert_eq!(after.starts_with('\u{feff}'), before.starts_with('\u{feff}'));
    let has_bare_newline = after.replace("\r\n", "").contains('\n');
    assert!(!before.contains("\r\n") || !has_bare_newline, "{after:?}");
}

#[test]
fn every_line_stays_and_uninstall_gives_back_the_very_bytes() {
    for (target, file, text) in SAMPLES {
        for text in as_saved(text) {
            let user = User::new();
            user.write(file, &text);
            user.run(&format!("install --target {target} --memory --apply")).ok();
            assert!(user.read(file).contains("jev-wasm"));
            assert_keeps_lines(&text, &user.read(file));
            user.run("uninstall --apply").ok();
            assert_eq!(user.read(file), text);
        }
    }
}

#[test]
fn comments_written_after_the_install_stay_too() {
    for (target, file, text) in [0, 1, 2, 5].map(|at| SAMPLES[at]) {
        let (user, comment) = (User::new(), if text.contains("//") { "// later\n" } else { "# later\n" });
        user.write(file, text);
        user.run(&format!("install --target {target} --memory --apply")).ok();
        user.write(file, format!("{comment}{}", user.read(file)));
        user.run("uninstall --apply").ok();
        assert_eq!(user.read(file), format!("{comment}{text}"));
    }
}

#[test]
fn a_file_is_backed_up_privately_and_keeps_its_mode() {
    let (user, file) = (User::new(), ".codex/config.toml");
    user.write(file, TOML);
    std::fs::set_permissions(user.home.join(file), PermissionsExt::from_mode(0o640)).unwrap();
    user.run("install --target codex --apply").ok();
    let [backup] = &user.scratch.files(user.home.join(".jev/wasm/install/backups").to_str().unwrap())[..]
    else {
        panic!("there is not one backup");
    };
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(std::fs::read_to_string(backup).unwrap(), TOML);
    assert_eq!((mode(backup), mode(&user.home.join(file))), (0o600, 0o640));
}
