"""Search for trim's limits and the scheduler's payback rule on recorded sessions.

    fit_trim.py JEV_WASM CORPUS balanced|lean [ROUNDS]

CORPUS has a SOURCES.tsv whose first two columns are each session's file and repository. The search
is seeded and changes a few numbers at a time. It prints the best settings, then the figures when each
repository is scored with the settings that the other repositories choose from the same trials.
"""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

Settings = dict[str, float]
Session = dict[str, Any]

SCHEDULER = {"payback_share": [0.15, 0.2, 0.3, 0.4], "payback_requests": [12, 16, 20, 30, 34]}
STALE = {
    "least_bytes": [300, 400, 600],
    "read_share": [0.02, 0.04, 0.06, 0.1],
    "search_share": [0.02, 0.04, 0.06, 0.1],
    "output_share": [0.02, 0.04, 0.06, 0.1],
    "read_calls": [0, 2, 4, 10, 18],
    "turn_calls": [15, 40, 70, 100],
    "mention_calls": [0, 3, 8, 16, 30],
    "write_calls": [5, 10, 20, 30, 40, 55],
}
ARRIVAL = {"arrival_bytes": [3000, 5000, 8000, 12000], "arrival_share": [0.1, 0.2, 0.3, 0.4]}


class Figures(NamedTuple):
    cost: float
    worst: float
    edits_blind: float
    tokens_kept: float


# The limits are a little tighter than the profiles' promises, to leave room for unseen sessions.
PROFILES: dict[str, tuple[dict[str, Any], Figures]] = {
    "balanced": (SCHEDULER | STALE, Figures(1, 1.005, 0.03, 0.955)),
    "lean": (STALE | ARRIVAL, Figures(1, 1.005, 0.056, 0.905)),
}


def figures(sessions: Iterable[Session]) -> Figures:
    rows = list(sessions)

    def share(part: str, whole: str) -> float:
        return float(sum(row[part] for row in rows) / max(1, sum(row[whole] for row in rows)))

    billed = [sum(row[chain]["billed_tokens"] for row in rows) for chain in ("pruned", "plain")]
    worst = max(row["cost"] for row in rows)
    return Figures(
        billed[0] / billed[1], worst, share("blind_edits", "edits"), 1 - share("hidden_facts", "facts")
    )


def loss(found: Figures, limits: Figures) -> float:
    excess = (
        found.worst - limits.worst,
        found.edits_blind - limits.edits_blind,
        limits.tokens_kept - found.tokens_kept,
    )
    return found.cost + 3 * sum(max(0, over) for over in excess)


def replay(command: str, files: list[Path], profile: str, settings: Settings) -> list[Session]:
    lines = [
        f"{'' if key in SCHEDULER else 'stages.trim.'}{key} = {value}" for key, value in settings.items()
    ]
    home = Path(os.environ["JEV_WASM_HOME"])
    (home / "config.toml").write_text("\n".join(lines))
    flags = ["--quick", "--json", "--profile", profile, "--cache-read", "0.1", "--cache-write", "1.25"]
    return list(json.loads(subprocess.check_output([command, "replay", *flags, *files]))["sessions"])


def fit(command: str, corpus: Path, profile: str, rounds: int) -> None:
    with (corpus / "SOURCES.tsv").open(newline="") as table:
        repositories = {corpus / row[0]: row[1] for row in list(csv.reader(table, delimiter="\t"))[1:]}
    choices, limits = PROFILES[profile]
    trials: list[tuple[Settings, list[Session]]] = []

    def best(left_out: str | None = None) -> tuple[Settings, list[Session]]:
        def loss_without(trial: tuple[Settings, list[Session]]) -> float:
            return loss(
                figures(row for row in trial[1] if repositories[Path(row["file"])] != left_out), limits
            )

        return min(trials, key=loss_without)

    dice = random.Random(1)
    settings = {key: values[len(values) // 2] for key, values in choices.items()}
    for _ in range(rounds):
        if all(settings != tried for tried, _ in trials):
            trials.append((settings, replay(command, list(repositories), profile, settings)))
            print(
                *(f"{figure:.3f}" for figure in figures(trials[-1][1])), *settings.values(), file=sys.stderr
            )
        settings = best()[0] | {key: dice.choice(choices[key]) for key in dice.sample(list(choices), 2)}

    print("best:", best()[0], figures(best()[1]), sep="\n  ")
    held_out = [
        row
        for name in set(repositories.values())
        for row in best(name)[1]
        if repositories[Path(row["file"])] == name
    ]
    print("each repository left out:", figures(held_out), sep="\n  ")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5) or sys.argv[3] not in PROFILES:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JEV_WASM_HOME"] = scratch
        fit(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4]) if len(sys.argv) == 5 else 80)
