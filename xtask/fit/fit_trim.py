"""Search for trim's limits and the payback rule on recorded sessions, by the whole bill with recalls priced.

    fit_trim.py JEV_WASM balanced|lean ROUNDS CORPUS...

Each CORPUS has a SOURCES.tsv whose first two columns are each session's file and repository. The search
is seeded, starts from the profile's own limits and changes two numbers at a time. It prints the best
settings, then the figures when each repository is scored with the settings that the other repositories
choose from the same trials.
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

SCHEDULER_CHOICES: dict[str, list[float]] = {
    "payback_share": [0.2, 0.3, 0.4, 0.5, 0.6],
    "payback_requests": [45, 60, 80],
}
CHOICES: dict[str, list[float]] = {
    "least_bytes": [300, 500, 800, 1500],
    "read_share": [0.02, 0.04, 0.1],
    "search_share": [0.02, 0.04, 0.06, 0.1],
    "output_share": [0.02, 0.04, 0.06, 0.1],
    "read_calls": [0, 4, 10, 18],
    "turn_calls": [15, 40, 70, 100],
    "mention_calls": [0, 8, 16, 30],
    "write_calls": [2, 5, 10, 30],
    "arrival_share": [0.1, 0.2, 0.3, 0.4, 0.6],
}
# A replay cannot see that the model needed to read what was cut as it arrived, so these have a floor.
ARRIVAL_CHOICES: dict[str, dict[str, list[float]]] = {
    "balanced": {"arrival_bytes": [8000, 12000, 20000]},
    "lean": {"arrival_bytes": [2000, 3000, 5000, 8000], "file_arrival_bytes": [0, 8000, 20000]},
}
MOST_RECALLS = {"balanced": 0.02, "lean": 0.035}
WORST_BILL = 1.02
ASSUMPTIONS = ["--model", "claude-opus-5-6", "--ttl", "1h"]


class Figures(NamedTuple):
    bill: float
    worst: float
    recalls_per_request: float


def figures(sessions: Iterable[Session]) -> Figures:
    rows = list(sessions)

    def bill(some: list[Session]) -> float:
        pruned, plain = (sum(row["dollars"][chain] for row in some) for chain in ("pruned", "plain"))
        return float(pruned / plain)

    recalls = sum(row["recalls"] for row in rows) / sum(row["requests"] for row in rows)
    return Figures(bill(rows), max(bill([row]) for row in rows), recalls)


def loss(found: Figures, profile: str) -> float:
    excess = (found.worst - WORST_BILL, found.recalls_per_request - MOST_RECALLS[profile])
    return found.bill + 3 * sum(max(0, over) for over in excess)


def replay(command: str, files: list[Path], profile: str, settings: Settings) -> list[Session]:
    bound = {"bound_arrival_bytes": settings["arrival_bytes"]} if "arrival_bytes" in settings else {}
    lines = ["deadline_ms = 60000"]
    for key, value in (settings | bound).items():
        lines.append(f"{'' if key in SCHEDULER_CHOICES else 'stages.trim.'}{key} = {value}")
    (Path(os.environ["JEV_WASM_HOME"]) / "config.toml").write_text("\n".join(lines))
    flags = ["--quick", "--json", "--profile", profile, *ASSUMPTIONS]
    return list(json.loads(subprocess.check_output([command, "replay", *flags, *files]))["sessions"])


def fit(command: str, profile: str, rounds: int, corpora: list[Path]) -> None:
    repositories: dict[Path, str] = {}
    for corpus in corpora:
        with (corpus / "SOURCES.tsv").open(newline="") as table:
            repositories |= {corpus / row[0]: row[1] for row in list(csv.reader(table, delimiter="\t"))[1:]}
    trials: list[tuple[Settings, list[Session]]] = []

    def best(left_out: str | None = None) -> tuple[Settings, list[Session]]:
        def loss_without(trial: tuple[Settings, list[Session]]) -> float:
            return loss(
                figures(row for row in trial[1] if repositories[Path(row["file"])] != left_out), profile
            )

        return min(trials, key=loss_without)

    dice, choices = random.Random(1), SCHEDULER_CHOICES | CHOICES | ARRIVAL_CHOICES[profile]
    settings: Settings = {}
    for _ in range(rounds):
        if all(settings != tried for tried, _ in trials):
            trials.append((settings, replay(command, list(repositories), profile, settings)))
            print(*(f"{figure:.3f}" for figure in figures(trials[-1][1])), settings, file=sys.stderr)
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
    if len(sys.argv) < 5 or sys.argv[2] not in MOST_RECALLS:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JEV_WASM_HOME"] = scratch
        fit(sys.argv[1], sys.argv[2], int(sys.argv[3]), [Path(corpus) for corpus in sys.argv[4:]])
