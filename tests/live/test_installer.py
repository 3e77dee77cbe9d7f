"""`jev-wasm install`, `doctor` and `uninstall`, with the real harnesses and their own plugin commands."""

import hashlib
import json
import os
import subprocess
import time

import checks
import hermes
import pytest
from harnesses import OpenCodeV1, OpenCodeV2, Pi
from proxied import ClaudeCode

SETTINGS = {
    "pi": (".pi/agent/settings.json", "\n\n"),
    "opencode": (".config/opencode/opencode.json", "// Mine.\n"),
    "hermes": (".hermes/config.yaml", "# Mine.\n"),
}


def bare(kind):
    return type(kind.__name__, (kind,), {"install": lambda _: None})


def check(harness, name, cli, root):
    def ask_doctor():
        [found] = json.loads(harness.run(cli, "doctor", "--target", name, "--json"))["harnesses"]
        return found

    file, comment = harness.home / SETTINGS[name][0], SETTINGS[name][1]
    file.write_text(comment + file.read_text())
    harness.run(cli, "install", "--target", name, "--apply")
    assert file.read_text().startswith(comment)
    found = ask_doctor()
    assert (found["installed"], found["plugin"]) == (["plugin"], None)

    start = time.time()
    last = harness.turn("edit").requests[-1]
    assert any(checks.MARKER in result for result in last.results)
    ran = ask_doctor()["plugin"]
    assert start <= ran["at"] / 1000 <= time.time()
    assert {stage["name"]: stage["sha256"] for stage in ran["stages"]} == {
        stage: hashlib.sha256((root / f"guest/dist/{stage}.wasm").read_bytes()).hexdigest()
        for stage in ["tidy", "dedup", "view"]
    }
    assert "Nothing to change" in harness.run(cli, "install", "--target", name, "--apply")

    harness.run(cli, "uninstall", "--apply")
    assert not list(file.parent.rglob("jev*"))
    assert "jev-wasm" not in file.read_text()
    assert file.read_text().startswith(comment)


@pytest.fixture
def compiled(new_home):
    return new_home() / "cache"


@pytest.mark.parametrize(("kind", "name"), [(Pi, "pi"), (OpenCodeV1, "opencode"), (OpenCodeV2, "opencode")])
def test_the_npm_plugin(kind, name, tmp_path, tools, node24, tarball, cli, root, compiled):
    with bare(kind)(tmp_path, tools, node24, tarball) as harness:
        (harness.jev_home / "cache").symlink_to(compiled)
        harness.environment["PATH"] = f"{harness.executable.parent}{os.pathsep}{harness.environment['PATH']}"
        check(harness, name, cli, root)


def test_hermes_needs_no_pip(tmp_path, tools, wheel, cli, root, compiled):
    with hermes.without_wheel(hermes.install(tools, wheel)) as programs:
        assert subprocess.run([programs / "python", "-Ic", "import jev_wasm"], check=False).returncode == 1
        with bare(hermes.Hermes)(tmp_path, programs) as harness:
            (harness.jev_home / "cache").symlink_to(compiled)
            harness.configure("[memory]\nplugin_capture = true\n")
            check(harness, "hermes", cli, root)
            assert "shelf_5" in harness.run(cli, "memory", "retrieve", "shelf_5")


def test_claude_code_runs_the_hooks_and_the_server(tmp_path, tools, node24, cli, compiled):
    with ClaudeCode(tmp_path, tools, node24, cli) as client:
        (client.jev_home / "cache").symlink_to(compiled)
        client.environment["ANTHROPIC_BASE_URL"] = client.url
        client.run(cli, "install", "--target", "claude-code", "--memory", "--apply")
        last = client.turn("look").requests[-1]
        assert "mcp__jev-wasm__jev_retrieve" in json.dumps(last.body)
        assert "jev-wasm-claude-code" in json.dumps(last.body)
        assert checks.FILE_LINE in client.run(cli, "memory", "retrieve", "shelf_5")
        report = json.loads(client.run(cli, "doctor", "--target", "claude-code", "--json"))
        client.run(cli, "proxy", "stop")
        assert report["harnesses"][0]["hooks"]
        assert [stage["name"] for stage in report["proxy"]["stages"]] == ["tidy", "dedup", "view"]
