"""Measures the installed jev_wasm against this interpreter's own baselines.

usage: python bench.py SNAPSHOT.json [--warm]

Prints a row for each figure: its name, the ratio, and the most that the ratio should be.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from jev_wasm import Bus
from jev_wasm.types import Profile, Snapshot

WARM_TURNS = 30
COLD_TURNS = 5
STARTS = 21
CONVERSATIONS, TURNS_EACH = 50, 40
FIRST_RESULT = "import json, sys, jev_wasm; jev_wasm.Bus().transform(json.loads(sys.stdin.buffer.read()))"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def request(whole: Snapshot, session: str, messages: Any) -> Snapshot:
    """Each session opens with its own words, and so has its own ledger."""
    opened = [{"role": "user", "content": f"This is {session}."}, *messages]
    return {"format": whole["format"], "session": session, "messages": opened, "tools": ["jev_recall"]}


def warm_turn(whole: Snapshot, profile: Profile, is_freshly_parsed: bool) -> float:
    """Two more messages, against `json.dumps` of the history."""
    bus, session = Bus(profile=profile), f"{profile} {is_freshly_parsed}"
    count = len(whole["messages"])
    first = count - 2 * min(WARM_TURNS, count // 4)
    # As in a real session, old messages have their edits, which every turn must apply again.
    bus.transform({**request(whole, session, whole["messages"][:first]), "cold": True})
    turns, baselines = [], []
    for end in range(first + 2, count + 1, 2):
        messages = whole["messages"][:end]
        if is_freshly_parsed:
            messages = json.loads(json.dumps(messages))
        turns.append(seconds(partial(bus.transform, request(whole, session, messages))))
        baselines.append(seconds(partial(json.dumps, messages)))
    return statistics.median(turns) / statistics.median(baselines)


def cold_turn(whole: Snapshot) -> float:
    """A history that is all new, with every edit made at once, against `json.dumps` of it."""
    bus, turns, baselines = Bus(profile="balanced"), [], []
    for number in range(COLD_TURNS):
        cold: Snapshot = {**request(whole, f"cold {number}", whole["messages"]), "cold": True}
        turns.append(seconds(partial(bus.transform, cold)))
        baselines.append(seconds(partial(json.dumps, whole["messages"])))
    return statistics.median(turns) / statistics.median(baselines)


def first_result(whole: Snapshot) -> float:
    """A process that shortens 20 messages, against one that does nothing."""

    def start(program: str, session: str) -> float:
        small = json.dumps(request(whole, session, whole["messages"][:20])).encode()
        return seconds(partial(subprocess.run, [sys.executable, "-c", program], input=small, check=True))

    pairs = [(start(FIRST_RESULT, f"start {number}"), start("", "none")) for number in range(STARTS)]
    return statistics.median(ours for ours, _ in pairs) / statistics.median(empty for _, empty in pairs)


def resident_kb() -> int:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))


def memory_growth(whole: Snapshot) -> float:
    """Resident memory after the last of 2,000 turns, against that when the bus first held all it will."""
    bus, resident = Bus(profile="balanced"), []
    for conversation in range(CONVERSATIONS):
        messages = json.loads(json.dumps(whole["messages"][: 2 * TURNS_EACH + 1]))
        for turn in range(1, TURNS_EACH + 1):
            bus.transform(request(whole, f"memory {conversation}", messages[: 2 * turn + 1]))
        resident.append(resident_kb())
    is_held = [bus.holds(f"memory {conversation}") for conversation in range(CONVERSATIONS)]
    return resident[-1] / resident[min(sum(is_held), CONVERSATIONS - 10)]


def report(name: str, ratio: float, target: float | str = "") -> None:
    print(f"python {name}\t{ratio:.3f}\t{target}", flush=True)


def main(snapshot: str, only_warm: bool) -> None:
    whole: Snapshot = json.loads(Path(snapshot).read_bytes())
    with tempfile.TemporaryDirectory() as home:
        os.environ["JEV_WASM_HOME"] = home
        if only_warm:
            return report("warm turn, balanced", warm_turn(whole, "balanced", False), 0.1)
        # First, while no freed memory can hide growth.
        report("memory over 2,000 turns", memory_growth(whole), 1.1)
        profiles: list[Profile] = ["lossless", "balanced"]
        for profile in profiles:
            report(f"warm turn, {profile}", warm_turn(whole, profile, False), 0.2)
            report(f"warm turn, {profile}, freshly parsed", warm_turn(whole, profile, True), 0.5)
        report("cold turn, balanced", cold_turn(whole))
        report("import to first result", first_result(whole), 3)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--warm"]):
        sys.exit(__doc__)
    main(sys.argv[1], "--warm" in sys.argv)
