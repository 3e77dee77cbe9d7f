"""Capture and evidence inside the real harnesses. Each turn is a new process."""

import json
import time

import hermes
import model
import pytest
from harnesses import OpenCodeV1, OpenCodeV2, Pi
from rig import LIMIT_SECONDS

RULE = "Never round the counts in inventory.py."


@pytest.fixture
def start(request, tmp_path_factory, tools, node24, tarball):
    def start(kind):
        root = tmp_path_factory.mktemp("harness")
        if kind is hermes.Hermes:
            return kind(root, hermes.install(tools, request.getfixturevalue("wheel")))
        return kind(root, tools, node24, tarball)

    return start


def wait_for_capture(harness, cli, *texts):
    """The harness does not wait for it, and so may end first."""
    limit = time.monotonic() + LIMIT_SECONDS
    for text in texts:
        while text not in (found := harness.run(cli, "memory", "retrieve", text)):
            assert time.monotonic() < limit, f"no {text} in {found}"
            time.sleep(0.2)


@pytest.mark.parametrize("kind", [Pi, OpenCodeV1, OpenCodeV2, hermes.Hermes])
def test_a_turn_is_captured_and_evidence_is_chosen_once(start, cli, kind):
    with start(kind) as harness:
        harness.configure("deadline_ms = 60000\n[memory]\nplugin_capture = true\nplugin_evidence = true\n")
        harness.environment["JEV_WASM_CLI"] = str(cli)
        harness.run(cli, "memory", "capture", "--text", RULE)
        requests = harness.turn("flood").requests
        wait_for_capture(harness, cli, "Please work on", model.RECALLED, "The flood script is done.")

        harness.run(cli, "memory", "capture", "--text", "A later word on inventory.py.")
        requests += harness.turn("chat").requests
        systems = [
            json.dumps([item for item in request.history if item["role"] == "system"]) for request in requests
        ]
        assert systems[0].count(RULE) == 1
        assert systems == systems[:1] * 3
        assert RULE not in harness.stored()


@pytest.mark.parametrize("kind", [OpenCodeV1, OpenCodeV2])
def test_a_subagents_brief_is_not_stored_as_the_users(start, cli, kind):
    with start(kind) as harness:
        harness.configure("deadline_ms = 60000\n[memory]\nplugin_capture = true\n")
        harness.environment["JEV_WASM_CLI"] = str(cli)
        harness.turn("delegate")
        wait_for_capture(harness, cli, "Please work on", "The delegate script is done.")
        assert harness.run(cli, "memory", "retrieve", "--max-chars=100000").count("| user prompt |") == 1


def test_opencode_retrieves_over_mcp_what_pi_captured(start, cli):
    with start(Pi) as pi, start(OpenCodeV1) as opencode:
        pi.configure("[memory]\nplugin_capture = true\n")
        pi.environment["JEV_WASM_CLI"] = str(cli)
        pi.turn("flood")
        wait_for_capture(pi, cli, model.RECALLED)

        opencode.project = pi.project
        opencode.amend(
            mcp={"jev-wasm": {"type": "local", "command": [str(cli), "mcp", f"--home={pi.jev_home}"]}}
        )
        first, last = opencode.turn("remember").requests
        assert "JEV_CONTEXT_EVIDENCE" not in json.dumps(first.history)
        assert model.RECALLED in last.results[-1]
        assert not (opencode.jev_home / "memory").exists()
