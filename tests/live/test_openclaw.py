"""The packed tarball inside the real OpenClaw, as `install` puts it there. It starts slowly: one test."""

import json

import checks
import model
import strict
from harnesses import NpmHarness
from proxied import StrictRequest


class OpenClaw(NpmHarness):
    model_file = strict.__file__
    package = "openclaw@2026.9.6"
    program = ".bin/openclaw"

    def set_up(self):
        self.environment |= {"OPENCLAW_NO_RESPAWN": "1", "OPENCLAW_NO_AUTO_UPDATE": "1"}
        self.environment["NODE_COMPILE_CACHE"] = str(self.executable.parents[2] / "compiled")
        self.environment["PATH"] += f":{self.executable.parent}"
        models = [{"id": "mock-1", "name": "Mock", "contextWindow": 200000, "maxTokens": 4096}]
        provider = {
            "baseUrl": f"{self.url}/v1",
            "apiKey": "unused",
            "api": "openai-completions",
            "models": models,
        }
        agent = {"model": {"primary": "mock/mock-1"}, "workspace": str(self.project), "skipBootstrap": True}
        config = {
            "update": {"checkOnStart": False},
            "models": {"providers": {"mock": provider}},
            "agents": {"defaults": agent},
            "plugins": {"slots": {"memory": "none"}},
        }
        self.write(".openclaw/openclaw.json", config)

    def prompt(self, text):
        return self.run(self.executable, "agent", "--local", "--session-id", "s1", "--message", text)

    def requests(self):
        return [StrictRequest(**json.loads(line)) for line in self.log.read_text().splitlines()]


def test_repeats_are_shortened_and_a_cut_is_recalled_after_a_restart(
    tmp_path, tools, node24, tarball, cli, home
):
    with OpenClaw(tmp_path, tools, node24, tarball) as harness:
        (harness.jev_home / "cache").symlink_to(home / "cache")
        harness.configure('profile = "lean"\ndeadline_ms = 60000\n')
        harness.run(cli, "install", "--target", "openclaw", "--apply")
        requests = harness.turn("survey").requests + harness.turn("recall").requests

        first, beside, again, cut, recalled = requests[-1].results
        assert checks.FILE_LINE in first
        assert all(checks.MARKER in result and checks.FILE_LINE not in result for result in (beside, again))
        assert model.RECALLED not in cut
        assert model.RECALLED in recalled
        for request in requests:
            # It ends each request with a note that the next one lacks.
            request.body["messages"] = [
                item for item in request.history if "INTERNAL_CONTEXT>>>" not in str(item)
            ]
        checks.assert_each_extends_the_last(requests)

        assert not any(request.refusal for request in requests)
        # The second process found the full text in the transcript, and shortened it again.
        lines = (harness.jev_home / "receipts/v2.jsonl").read_text().split("\n")
        receipts = [receipt for receipt in map(json.loads, filter(None, lines)) if receipt.get("requests")]
        assert len(receipts) == len(requests)
        assert receipts[-1]["stages"]["dedup"]["saved"] == receipts[-3]["stages"]["dedup"]["saved"] > 0
        [found] = json.loads(harness.run(cli, "doctor", "--target", "openclaw", "--json"))["harnesses"]
        assert found["problems"] == []
