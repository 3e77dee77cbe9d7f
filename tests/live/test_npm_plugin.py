"""The packed tarball, inside the real Pi and OpenCode. Each turn is a new process."""

import json
import re

import checks
import model
import pytest
from harnesses import OpenCodeV1, OpenCodeV2, Pi

PAUSED = "the stage rogue is failing: it ran past its deadline"


def holds_a_notice(request):
    """Pi's system prompt names its own folder, which is in jev-wasm's cache."""
    return "jev-wasm" in json.dumps([item for item in request.history if item["role"] != "system"])


def only(*kinds):
    return pytest.mark.parametrize("harness", kinds, indirect=True)


everywhere = only(Pi, OpenCodeV1, OpenCodeV2)


@pytest.fixture
def harness(request, tmp_path, tools, node24, tarball):
    with request.param(tmp_path, tools, node24, tarball) as harness:
        yield harness


@everywhere
def test_repeats_are_shortened_then_prune_then_compaction(harness):
    requests = checks.repeats_are_shortened(harness)

    asked = len(harness.requests())
    shown = harness.prune()
    assert len(harness.requests()) == asked
    assert "jev-wasm is on, with the profile lossless" in shown
    # V2 gives a command no history, so a new process has nothing to count yet.
    assert isinstance(harness, OpenCodeV2) or re.search(r"dedup: saved [\d.]+ kB", shown)

    [first, *_] = harness.turn("overflow").requests
    checks.assert_each_extends_the_last([*requests, first])
    if isinstance(harness, OpenCodeV2):
        harness.prompt("[[chat]]")
    later = harness.requests()[asked:]
    assert not any(map(holds_a_notice, later))
    summarised = "".join(json.dumps(request.history) for request in later if not request.is_turn)
    assert checks.FILE_LINE in summarised
    assert checks.MARKER not in summarised


@everywhere
def test_cut_output_is_recalled_after_a_restart(harness):
    checks.cut_output_is_recalled_after_a_restart(harness)


@everywhere
def test_a_stuck_stage_delays_one_request_and_is_reported_once(harness, cli, rogue):
    turn = checks.stuck_stage_delays_one_request(harness, cli, rogue)
    shown = harness.stored() if isinstance(harness, OpenCodeV2) else turn.output
    assert shown.count(PAUSED) == 1
    assert not any(map(holds_a_notice, turn.requests))


@only(OpenCodeV1, OpenCodeV2)
def test_a_subagent_has_its_own_conversation(harness):
    requests = harness.turn("delegate").requests
    [*_, child] = [request for request in requests if "[[delegate]]" not in json.dumps(request.history)]
    assert checks.FILE_LINE in child.results[0]
    assert checks.MARKER in child.results[-1]
    assert checks.FILE_LINE in requests[-1].results[0]


@only(OpenCodeV1)
def test_nothing_is_cut_where_recall_is_denied(harness):
    harness.configure('profile = "lean"\n')
    harness.amend(permission={"bash": "allow", "jev_*": "deny"})
    last = harness.turn("flood").requests[-1]
    assert "jev_recall" not in last.tools
    assert model.RECALLED in last.results[-1]


@only(Pi)
def test_prune_switches_off_and_on_with_the_responses_api(harness):
    harness.use_api("openai-responses")
    assert "jev-wasm is off" in harness.prune("off")
    assert checks.MARKER not in "".join(harness.turn("look").requests[-1].results)
    assert "jev-wasm is on" in harness.prune("on")
    assert checks.MARKER in harness.turn("look").requests[-1].results[-1]


@everywhere
def test_approved_text_goes_until_a_reset(harness):
    with harness.running() as say:

        def expect(text, pattern):
            shown = say(text)
            assert pattern in (shown if text.startswith("/") else harness.stored())

        checks.approved_text_goes_until_a_reset(harness, expect)


@only(Pi)
def test_the_chooser_pauses_prunes_and_compacts(harness):
    def summaries():
        return sum(not request.is_turn for request in harness.requests())

    harness.consent(f"chooser = true\n{checks.REVIEWING}")
    with harness.running() as say:
        say("[[ramble]]")
        shown = say("[[crowd]]", "Pause")
        assert re.search(r"Prune approves 1 edit of view, 36.0 kB. Prune/Compact/Pause\nPaused", shown)
        assert summaries() == 0

        # Pi raises it again before it takes the next prompt.
        assert "Pruned, and nothing was compacted" in say("[[chat]]", "Prune")
        assert model.RAMBLING not in json.dumps(harness.requests()[-1].history)
        assert summaries() == 0

        assert "Pruning did not free enough. Compact/Pause" in say("[[overflow]]", "Prune", "Compact")
        assert summaries() > 0

        # After the provider has refused a request as too long, and in the middle of a turn.
        say("[[ramble]]")
        for script in ["burst", "cram"]:
            asked = len(harness.requests())
            assert "Paused" in say(f"[[{script}]]", "Pause")
            assert len(harness.requests()) == asked + 1
    assert not harness.judged()
