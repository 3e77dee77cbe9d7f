"""What must hold in every harness. Each check takes a `rig.Harness` with the plugin installed."""

import itertools
import json
import re

import model

MARKER = "[jev:"
# In the middle of inventory.py, and in the range that the scripts read.
FILE_LINE = "return count * 5 + OFFSET"


def comparable(value):
    """Without what harnesses change between requests, and providers ignore."""
    if isinstance(value, dict):
        kept = {key: comparable(member) for key, member in value.items() if key != "cache_control"}
        if kept.get("role") == "tool":
            kept.pop("name", None)
        return kept
    if isinstance(value, list):
        parts = [comparable(member) for member in value]
        is_one_text = len(parts) == 1 and isinstance(parts[0], dict) and set(parts[0]) == {"type", "text"}
        return parts[0]["text"] if is_one_text else parts
    return value


def assert_each_extends_the_last(requests):
    def conversation(request):
        return [comparable(item) for item in request.history if item.get("role") != "system"]

    assert len(requests) > 1
    for earlier, later in itertools.pairwise(map(conversation, requests)):
        assert len(later) > len(earlier)
        assert later[: len(earlier)] == earlier


def repeats_are_shortened(harness):
    """Over two processes. Returns the requests."""
    requests = harness.turn("look").requests + harness.turn("edit").requests
    assert not any("jev_recall" in json.dumps(request.body) for request in requests)
    first, *later = requests[-1].results
    assert FILE_LINE in first
    assert MARKER not in first
    assert sum(MARKER in result and FILE_LINE not in result for result in later) >= 2
    assert_each_extends_the_last(requests)
    lines = [json.loads(line) for line in (harness.jev_home / "receipts/v2.jsonl").read_text().split()]
    receipts = [receipt for receipt in lines if receipt["requests"]]
    assert len(receipts) >= len(requests)
    assert receipts[-1]["carrier"] in type(harness).__name__.lower()
    assert max(receipt["bytes_before"] - receipt["bytes_after"] for receipt in receipts) > 0
    assert receipts[-1]["project"] == "project"
    assert any(line.get("usage") for line in lines), "no reply's usage reached the receipts"

    stored = harness.stored()
    assert not re.search(re.escape(MARKER) + r" \w", stored)
    assert stored.count(FILE_LINE) > "".join(requests[-1].results).count(FILE_LINE)
    return requests


def cut_output_is_recalled_after_a_restart(harness):
    harness.configure('profile = "lean"\n')
    flood = harness.turn("flood").requests
    cut = flood[-1].results[-1]
    assert model.FLOOD_LINE.format(model.FLOOD_LINES) in cut
    assert model.RECALLED not in cut

    # The conversation keeps the tool, although this profile gives none.
    harness.configure('profile = "lossless"\n')
    recall = harness.turn("recall").requests
    assert model.RECALLED in recall[-1].results[-1]
    assert_each_extends_the_last(flood + recall)


def stuck_stage_delays_one_request(harness, cli, rogue, deadline_seconds=2):
    """The stage sticks once the first result is there, so both ends of the delay are in the model's log."""
    harness.run(cli, "stage", "add", rogue)
    config = harness.jev_home / "config.toml"
    added = config.read_text() if config.exists() else ""
    stuck = '[stages.rogue]\nact = "loop"\nafter = 3\n'
    harness.configure(f"deadline_ms = {deadline_seconds * 1000}\n{added}\n{stuck}")
    turn = harness.turn("edit")
    waits = [later.at - earlier.at for earlier, later in itertools.pairwise(turn.requests)]
    assert deadline_seconds <= waits[0] < 2 * deadline_seconds
    assert sum(waits[1:]) < deadline_seconds * len(waits[1:]) / 2
    assert any(MARKER in result for result in turn.requests[-1].results)
    return turn


REVIEWING = """profile = "balanced"
deadline_ms = 60000
stages.view.recent = 2
stages.trim = { judge = "metadata", preserve_recent = 0, arrival_bytes = 1_000_000 }
"""


def approved_text_goes_until_a_reset(harness, say):
    """`say(text, pattern)` types a line into a running harness, and waits until it shows the pattern."""

    def sends(script):
        """Whether the next request has the old prose, and the middle of the old output."""
        say(f"Go on. [[{script}]]", f"The {script} script is done")
        last = [request for request in harness.requests() if request.is_turn][-1]
        return model.RAMBLING in json.dumps(last.history), model.RECALLED in last.results[0]

    harness.consent(REVIEWING)
    say("How was it? [[ramble]]", "The ramble script is done")
    assert sends("flood") == (True, True)

    asked = len(harness.requests())
    say("/prune", "trim has 1 edit for the evaluator")
    assert not harness.judged()
    say("/prune assess", "trim proposes 1 edit")
    [judged] = harness.judged()
    assert "went by" not in judged
    say("/prune apply", "Approved 2 edits")
    assert len(harness.requests()) == asked
    assert sends("chat") == (False, False)
    assert model.RAMBLING in harness.stored()

    say("/prune reset", "is taken back")
    assert sends("rest") == (True, True)
