"""The wheel, inside the real Hermes."""

import json
import shutil
import time
from pathlib import Path

import checks
import hermes
import model
import pytest
from rig import LIMIT_SECONDS

HERE = Path(__file__).parent
in_each_api_mode = pytest.mark.parametrize("harness", hermes.API_MODES, indirect=True)


@pytest.fixture(scope="module")
def programs(tools, wheel):
    return hermes.install(tools, wheel)


@pytest.fixture
def harness(request, tmp_path, programs, new_home):
    with hermes.Hermes(tmp_path, programs, getattr(request, "param", hermes.API_MODES[0])) as harness:
        (harness.jev_home / "cache").symlink_to(new_home() / "cache")
        yield harness


@in_each_api_mode
def test_repeats_are_shortened_across_a_restart(harness):
    checks.repeats_are_shortened(harness)


@in_each_api_mode
def test_cut_output_is_recalled_after_a_restart(harness):
    checks.cut_output_is_recalled_after_a_restart(harness)


@pytest.mark.parametrize("order", ["before", "after"])
def test_another_middleware_keeps_its_edit_and_ours(harness, order):
    harness.environment["NEIGHBOUR"] = order
    shutil.copytree(HERE / "hermes_neighbour", harness.home / ".hermes/plugins/neighbour")
    harness.run("hermes", "plugins", "enable", "neighbour")
    requests = harness.turn("look").requests
    assert checks.MARKER in requests[-1].results[-1]
    assert requests[-1].body["user"] == f"neighbour saw an edit: {order == 'after'}"
    checks.assert_each_extends_the_last(requests)


def test_a_subagent_has_its_own_conversation(harness):
    """Interactive, because a headless Hermes ends before its subagents do."""

    def child_results():
        histories = [(json.dumps(request.history), request.results) for request in harness.requests()]
        return max(
            (results for text, results in histories if "[[delegate]]" not in text), key=len, default=[]
        )

    with harness.terminal() as ask:
        ask("Please work on inventory.py. [[delegate]]", "The delegate script is done")
        limit = time.monotonic() + LIMIT_SECONDS
        while len(child_results()) < 3 and time.monotonic() < limit:
            time.sleep(0.2)
    first, *_, last = child_results()
    assert checks.FILE_LINE in first
    assert checks.MARKER in last


def test_prune_reports_on_a_resumed_session_and_switches_off(harness):
    harness.turn("look")
    before = len(harness.requests())
    with harness.terminal() as ask:
        assert ask("/prune", r"dedup: saved (\S+) ")[1] != "0"
        ask("/prune off", "jev-wasm is off")
    assert len(harness.requests()) == before

    earlier = harness.requests()[-1].results
    results = harness.turn("edit").requests[-1].results
    assert results[: len(earlier)] == earlier
    assert checks.MARKER in "".join(earlier)
    assert checks.MARKER not in "".join(results[len(earlier) :])


def test_a_broken_config_is_reported_once_and_the_turn_goes_on(harness):
    harness.configure("profile = ")
    assert harness.turn("look").output.count("config.toml in the jev-wasm home: line 1") == 1


def test_a_shared_gateway_keeps_people_apart(harness):
    harness.configure('profile = "lean"\n')
    *warnings, answers = harness.run("python", HERE / "hermes_gateway.py").splitlines()
    answers = json.loads(answers)
    assert "step 450 of first's" in answers["first"]
    assert "holds no result" in answers["second"]
    assert "JEV_PRUNE_HERMES_SINGLE_USER=1" in answers["shared"]
    assert "jev-wasm is on, with the profile lean" in answers["single"]
    assert answers["left alone"]
    assert sum("type bytes" in warning for warning in warnings) == 1
    assert sum("bedrock_converse" in warning for warning in warnings) == 1


def test_approved_text_goes_until_a_reset(harness):
    with harness.terminal() as ask:
        checks.approved_text_goes_until_a_reset(harness, ask)


def test_the_context_engine_cuts_stored_history_in_place_of_a_summary(harness):
    config = harness.home / ".hermes/config.yaml"
    config.write_text(config.read_text() + "\ncontext:\n  engine: jev-wasm\n")
    harness.consent("deadline_ms = 60000\nstages.trim.preserve_recent = 2")
    with harness.terminal() as ask:
        # The second script reports a full context after its first call.
        for script in ["flood", "cram", "recall"]:
            ask(f"Go on. [[{script}]]", f"The {script} script is done")
    cut, *_, recalled = [request for request in harness.requests() if request.is_turn][-1].results
    assert len(harness.judged()) == 1
    assert model.RECALLED not in cut
    assert model.RECALLED in recalled
    assert "jev_recall ref" in harness.stored()
    assert "Review the inventory module" not in json.dumps(harness.requests()[-1].history)
