"""A stage that misbehaves has the same outcome in every host, and costs the turn only a note."""

import subprocess
from pathlib import Path

import pytest
from runner import HOSTS
from samples import NOW, call, rereading

DEADLINE, TRAP = "it ran past its deadline", "it trapped"
MEMORY, OUTPUT = "it asked for more than 512 MiB of memory", "its answer was larger than 32 MiB"


def failed(detail):
    return {"action": "failed", "detail": detail}


# `saw` counts one more than what the stage found, so 1 shows that it ran and found nothing.
NOTHING = {"action": "saw", "count": 1}
ASSEMBLED = {
    "tail-call-loop": failed(DEADLINE),
    "fill": failed(DEADLINE),
    "tables": failed(MEMORY),
    "bad-case": failed(TRAP),
    "bad-text": failed(TRAP),
    "bad-pointer": failed(TRAP),
    "bad-length": failed(TRAP),
    "odd-pointer": failed(TRAP),
    "shared-bytes": failed(OUTPUT),
    "file": failed(TRAP),
    "socket": failed(TRAP),
    "clock": NOTHING,
    "random": NOTHING,
    "environment": NOTHING,
    "directories": NOTHING,
    "utf16": NOTHING,
    "extra-export": NOTHING,
}
ROGUE = {
    "loop": failed(DEADLINE),
    "copy": failed(DEADLINE),
    "recurse": failed(TRAP),
    "allocate": failed(MEMORY),
    "huge": failed(OUTPUT),
    "peek": {"action": "peeked", "bytes": 0},
    "log": None,
}


@pytest.fixture(scope="session")
def assembled(target):
    return lambda name: str(target / f"misbehaving/{name}.wasm")


def check(hosts, stage, expected, settings=None, among=HOSTS):
    """Three turns beside dedup. The stage behaves in the first, and dedup has work in the other two."""
    second = {**rereading(), "now": NOW}
    first = {**second, "messages": second["messages"][:1]}
    other = second["messages"][4]["content"]
    third = {**second, "messages": second["messages"] + call(9, "read", {"path": "other.py"}, other)}
    # Where a limit other than time should stop it, a busy machine must not get there first.
    config = f"deadline_ms = {500 if expected == failed(DEADLINE) else 60_000}"
    results = hosts.everywhere(
        [first, second, third],
        lambda home: (home / "config.toml").write_text(config),
        among,
        stages=["dedup", stage],
        settings=settings or {},
    )
    notes = [note for note in results[1]["notes"] if note["stage"] in ("bad", "rogue")]
    assert [{**note, "stage": None} for note in notes] == ([{**expected, "stage": None}] if expected else [])
    for snapshot, result in zip([second, third], results[1:], strict=True):
        assert result["messages"][-1]["content"].startswith("[jev: ")
        assert result["messages"][:6] == snapshot["messages"][:6]


@pytest.mark.parametrize("name", ASSEMBLED)
def test_an_assembled_component(hosts, assembled, name):
    check(hosts, assembled(name), ASSEMBLED[name])


def test_a_stage_composed_of_two_components(hosts, root):
    """The clock case, plugged into a component whose clock says 7."""
    check(hosts, str(root / "tests/fixtures/composed.wasm"), {"action": "saw", "count": 2})


def load(hosts, host, stage):
    command = hosts.command(host, {"stages": [str(stage)]})
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=60)


def test_growth_over_several_memories_of_one_module(hosts, assembled):
    stage, lacking = assembled("memories"), ["node20"]
    check(hosts, stage, failed(MEMORY), among=[host for host in HOSTS if host not in lacking])
    # It has no modules with several memories.
    for host in lacking:
        assert "this runtime cannot load it" in load(hosts, host, stage).stderr


def test_latin1_strings_are_refused_by_name_where_they_cannot_run(hosts, assembled):
    check(hosts, assembled("latin1"), NOTHING, among=["cli", "python"])
    assert "its strings are latin1+utf16" in load(hosts, "node24", assembled("latin1")).stderr


def with_memories(component, count):
    """Adds `count` instances of a core module that has a memory of 5,000 pages, which is 312 MiB."""
    modules, at = 0, 8
    while at < len(component):
        modules += component[at] == 1
        end = next(end for end in range(at + 1, at + 6) if component[end] < 0x80)
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(component[at + 1 : end + 1]))
        at = end + 1 + size
    module = b"\0asm\1\0\0\0" + bytes.fromhex("05 04 01 00 88 27")
    instances = bytes([count, *[0, modules, 0] * count])
    return component + bytes([1, len(module)]) + module + bytes([2, len(instances)]) + instances


@pytest.mark.parametrize("host", HOSTS)
def test_the_memories_of_several_modules_are_summed(hosts, assembled, tmp_path, host):
    for count in (1, 2):
        stage = tmp_path / f"{count}.wasm"
        stage.write_bytes(with_memories(Path(assembled("clock")).read_bytes(), count))
        ran = load(hosts, host, stage)
        assert (ran.returncode, MEMORY in ran.stderr) == (count - 1, count == 2), ran.stderr


@pytest.mark.parametrize("act", ROGUE)
def test_a_compiled_stage(hosts, rogue, act):
    check(hosts, str(rogue), ROGUE[act], {"rogue": {"act": act, "after": 4}})


@pytest.mark.parametrize("name", ["start-loop", "describe-loop"])
def test_a_loop_before_the_first_turn_is_refused_at_load(hosts, assembled, name):
    commands = [hosts.command(host, {"stages": [assembled(name)]}) for host in HOSTS]
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    for process in [subprocess.Popen(command, **quiet) for command in commands]:
        _, errors = process.communicate(timeout=60)
        assert process.returncode == 1
        assert f"it could not describe itself: {DEADLINE}" in errors, process.args


def test_overlapping_claims_are_refused_at_install(cli, assembled, home):
    added = subprocess.run([cli, "stage", "add", assembled("unshared")], capture_output=True, text=True)
    assert (added.returncode, "its claims overlap those of tidy" in added.stderr) == (1, True)
    assert not (home / "stages/registry.json").exists()
