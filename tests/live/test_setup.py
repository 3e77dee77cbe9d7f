"""`wrap`, `install`, `doctor` and `uninstall` with the real Claude Code and Codex.

The user's own base URL is strict.py, so every request that is answered has reached it.
"""

import json
import re
import time

import model
import pytest
import strict
from checks import MARKER
from proxied import ClaudeCode, Codex
from started import WRAP, Started, assert_recalls


class Claude(Started, ClaudeCode):
    name = "claude-code"
    settings = (".claude/settings.json",)
    no_hooks = ('"env"', '"disableAllHooks": true, "env"')
    no_recall = ('"allow"', '"deny": ["mcp__jev-wasm"], "allow"')

    def set_up(self):
        permissions = {"allow": ["Read", "Bash"], "defaultMode": "default"}
        self.write(self.settings[0], {"env": {"ANTHROPIC_BASE_URL": self.url}, "permissions": permissions})

    def prompt(self, text, *flags):
        flags += ("--continue",) if self.resumes else ()
        return self.run(*self.wrapper, self.executable, "--model", strict.BOUND_MODEL, *flags, "-p", text)

    def bypass(self):
        self.prompt("Go on.", "--settings", json.dumps({"env": {"ANTHROPIC_BASE_URL": self.url}}))


class CodexCli(Started, Codex):
    name = "codex"
    settings = (".codex/config.toml", ".codex/hooks.json")
    no_hooks = ("# Mine.", "features.hooks = false")
    no_recall = ('"deferred", ', "")

    def set_up(self):
        file = self.home / self.settings[0]
        file.write_text(f'# Mine.\nopenai_base_url = "{self.url}/v1"  # here\n{file.read_text()}')

    def prompt(self, text, *flags):
        resume = ["resume", "--last"] if self.resumes else []
        return self.run(*self.wrapper, self.executable, *flags, "exec", *self.flags, *resume, text)

    def bypass(self):
        self.prompt("Go on.", "-c", f"openai_base_url={self.url}/v1")


@pytest.fixture(params=[Claude, CodexCli])
def client(request, tmp_path, tools, node24, cli, home):
    with request.param(tmp_path, tools, node24, cli).prepared(home / "cache") as client:
        yield client


WRAP_LEAN = (*WRAP, "--profile", "lean")


def size(turn):
    """Without the digits of times and ids, which differ from run to run."""
    return sum(len(re.sub(r"[\d.a-f]+", "0", json.dumps(request.body))) for request in turn.requests)


def our_tools(turn):
    return sum("jev_" in name for name in strict.tools_of(turn.requests[-1].body))


def test_it_sends_less_with_repeats_and_no_more_without(client):
    def sizes(*wrapper):
        turns = [client.play(script, *wrapper) for script in ["look", "glance"]]
        return [*map(size, turns), turns[0].output]

    # The first start has more to say than later ones.
    client.play("glance")
    files, (repeating, plain, _) = client.settings_files(), sizes()
    wrapped = sizes(*WRAP)
    assert client.settings_files() == files
    assert (
        len(
            re.findall(
                r"^jev-wasm: .* and saved .* balanced.* would have saved (no|\S+) more",
                wrapped[2],
                re.MULTILINE,
            )
        )
        == 1
    )
    client.install()
    for with_repeats, without, _ in [wrapped, sizes()]:
        assert with_repeats < repeating
        assert without <= plain

    client.jev("uninstall", "--apply")
    assert client.settings_files() == files
    client.jev("proxy", "status", status=1)


def test_wrap_gives_recall_and_a_resumed_conversation_keeps_its_tools(client):
    first = client.play("flood", *WRAP_LEAN)
    assert_recalls(first)
    assert our_tools(first) == 1
    *_, recalled = client.play("flood", *WRAP, resumes=True).requests[-1].results
    assert model.RECALLED in recalled

    assert not our_tools(client.play("glance", *WRAP))
    assert not our_tools(client.play("glance", *WRAP_LEAN, resumes=True))


def test_the_installed_proxy_recalls_and_comes_back_after_a_kill(client):
    def resume():
        start = time.time()
        turn = client.play("look", resumes=True)
        return turn, turn.requests[0].at - start

    assert "permission" in client.install("--profile", "lean")
    assert_recalls(client.play("flood"))
    before, usual_wait = resume()
    client.kill_installed_proxy()
    after, wait = resume()
    assert wait < usual_wait + 5
    results = before.requests[-1].results
    assert MARKER in results[-1]
    assert after.requests[0].results == results


def test_doctor_names_each_cause(client):
    assert "do not go through jev-wasm" in client.diagnose()
    client.install("--profile", "lean")
    client.play("look")
    assert re.search(r"reaches +installed proxy.*profile lean\n.*visible and allowed", client.diagnose(0))

    for old, new, cause in [
        (*client.no_hooks, "switches off the hooks"),
        (*client.no_recall, "cannot freely call jev_recall"),
        ("/jev/", "/other/", "leads past the proxy"),
    ]:
        sound = client.settings_files()[0]
        client.replace(old, new)
        assert cause in client.diagnose()
        (client.home / client.settings[0]).write_bytes(sound)

    client.kill_installed_proxy()
    assert "the proxy is not running" in client.diagnose()
    client.bypass()
    assert "went on without the proxy" in client.diagnose()
    client.play("look")
    client.diagnose(0)
