"""Kills, a full disk, a read-only home, damaged state and a crowd, in every host.

JEV_KILLS=200 makes each kill test the long run that docs/faults.md reports.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from samples import NOW, call, source

KILLS = int(os.environ.get("JEV_KILLS", "4"))
HOSTS = ["cli", "python", "node24", "bun"]
# A busy machine must not pause a stage.
CONFIG = "deadline_ms = 60000\n"


def request(steps, topic="Tidy the firing log."):
    """Each step reads a file twice, so the second result arrives as a repeat."""
    messages = [{"role": "user", "content": topic}]
    for step in range(steps):
        first, second = (
            call(f"{step}{x}", "read", {"path": f"f{step}.py"}, source(f"f{step}", 12)) for x in "ab"
        )
        messages += [
            {**first[0], "tool_calls": first[0]["tool_calls"] + second[0]["tool_calls"]},
            first[1],
            second[1],
        ]
    return {"format": "openai", "session": "s", "now": NOW + steps, "messages": messages}


def pointers(steps, result):
    """The steps that were shortened. Apart from their pointers, the request must be as it came."""
    found = []
    for at, (sent, original) in enumerate(zip(result["messages"], request(steps)["messages"], strict=True)):
        if at > 0 and sent != original:
            assert at % 3 == 0
            assert sent == {**original, "content": sent["content"]}
            assert sent["content"].startswith("[jev: ")
            assert f"f{at // 3 - 1}.py" in sent["content"]
            found.append(at // 3 - 1)
    return found


def kill_while(process, is_writing, patience):
    """At a random moment, or as soon as a write is seen to begin: a write is a small part of a turn."""
    watches = random.random() < 0.5
    end = time.monotonic() + patience * (3 if watches else random.random())
    while time.monotonic() < end and not (watches and is_writing()):
        pass
    process.kill()
    process.wait()


def changes(folder):
    def state():
        try:
            return sorted((file.name, file.stat().st_size) for file in os.scandir(folder))
        except FileNotFoundError:
            return None

    before = state()
    return lambda: state() != before


@pytest.fixture
def home(home):
    (home / "config.toml").write_text(CONFIG)
    return home


@pytest.fixture
def mounting():
    """Gives the words that start a command after a mount that only it sees."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("there are no mount namespaces here")
    return lambda mount, folder: ["unshare", "-rm", "sh", "-c", f'mount {mount} "$0" && exec "$@"', folder]


@pytest.mark.parametrize("host", HOSTS)
def test_a_kill_loses_no_edit_that_was_sent(hosts, home, host):
    for kill in range(KILLS + 1):
        # Short conversations keep the write a large part of the turn.
        step, topic = kill % 10 * 2 + 1, f"Task {kill // 10}"
        with hosts.open(host, home, is_killed=True) as stream:
            if step > 1:
                # The harness tries again what was cut off.
                assert pointers(step - 1, stream.send(request(step - 1, topic))) == list(range(step - 1))
            start = time.monotonic()
            assert pointers(step, stream.send(request(step, topic))) == list(range(step))
            turn, is_writing = time.monotonic() - start, changes(home / "ledger")
            stream.write(request(step + 1, topic))
            kill_while(stream.process, is_writing, turn)


def test_a_kill_leaves_a_whole_copy_of_all_that_was_cut(hosts, home, cli):
    def cutting(number):
        text = "".join(
            f"still going round on {'x' * (line % 7)} and {'y' * number}\n" for line in range(2000)
        )
        messages = [{"role": "user", "content": f"Job {number}"}, *call(0, "bash", {"command": "make"}, text)]
        return text, {
            "format": "openai",
            "session": str(number),
            "tools": ["jev_recall"],
            "messages": messages,
        }

    def check(number, stream):
        text, snapshot = cutting(number)
        ref = stream.send(snapshot)["messages"][-1]["content"].split("jev_recall ref ")[1].split()[0]
        assert subprocess.check_output([cli, "recall", ref], text=True) == text

    for kill in range(KILLS + 1):
        with hosts.open("cli", home, is_killed=True, profile="lean") as stream:
            start = time.monotonic()
            check(kill, stream)
            turn, is_writing = time.monotonic() - start, changes(home / "outputs/v1")
            stream.write(cutting(kill + 1)[1])
            kill_while(stream.process, is_writing, turn / 4)


@pytest.mark.parametrize("host", ["cli", "python"])
def test_a_kill_leaves_an_installed_stage_whole(cli, wheel_python, home, rogue, host):
    command = [cli] if host == "cli" else [wheel_python, "-m", "jev_wasm"]
    add, remove = [*command, "stage", "add", rogue], [*command, "stage", "remove", "rogue"]

    def installed():
        stages = json.loads(subprocess.check_output([cli, "stage", "list", "--json"]))["stages"]
        assert [(stage["name"], stage["problem"]) for stage in stages] in ([], [("rogue", None)])
        return bool(stages)

    for _ in range(2):
        start = time.monotonic()
        subprocess.check_output(add)
    took = time.monotonic() - start
    for _ in range(KILLS):
        is_writing = changes(home / "stages")
        process = subprocess.Popen(add, stdout=subprocess.DEVNULL)
        kill_while(process, is_writing, took)
        assert process.returncode in (0, -signal.SIGKILL)
        assert installed()
    subprocess.check_output(remove)
    assert sorted(os.listdir(home / "stages")) == ["lock", "registry.json"]
    assert not installed()


def test_a_kill_leaves_the_v1_registry_whole_and_free(cli, home):
    file, hosts = home / "bus/v1/registry.json", {"pi": {"carrier": "other", "rank": 1}}
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"schema": "jev-bus.v1", "hosts": hosts, "stages": []}))
    for _ in range(KILLS):
        start = time.monotonic()
        subprocess.check_output([cli, "bus-stage", "--unregister"])
        took, is_writing = time.monotonic() - start, changes(file.parent)
        kill_while(
            subprocess.Popen([cli, "bus-stage", "--register"], stdout=subprocess.DEVNULL), is_writing, took
        )
        assert json.loads(file.read_text())["hosts"] == hosts
        # A lock that does not name its process yet is only freed by its age.
        if (lock := file.with_suffix(".lock")).exists() and not lock.read_text():
            os.utime(lock, (1e9, 1e9))


def test_an_install_that_was_killed_is_finished_by_the_next(cli, tmp_path):
    def files():
        found = (path for path in user.rglob("*") if path.is_file() and not path.name.startswith(".tmp"))
        return {path: path.read_bytes() for path in found if ".jev" not in path.parts}

    user, expected = tmp_path / "user", None
    install = [cli, "install", "--target", "claude-code,codex,openclaw", "--home", user, "--apply"]
    took = 0
    for _ in range(KILLS + 1):
        (user / ".codex").mkdir(parents=True)
        (user / ".codex/config.toml").write_text("# Mine.\n")
        if expected:
            kill_while(subprocess.Popen(install, stdout=subprocess.DEVNULL), changes(user / ".codex"), took)
        start = time.monotonic()
        subprocess.check_output(install)
        took, expected = took or time.monotonic() - start, expected or files()
        assert files() == expected
        shutil.rmtree(user)


@pytest.mark.parametrize("host", HOSTS)
def test_a_full_disk_stops_new_edits_until_there_is_room(hosts, home, mounting, host):
    (home / "ledger").mkdir()
    with hosts.open(host, home, wrapper=mounting("-t tmpfs -o size=16k none", home / "ledger")) as stream:
        assert pointers(1, stream.send(request(1))) == [0]
        filler = Path(f"/proc/{stream.process.pid}/root{home}/ledger/filler")
        filler.write_bytes(bytes(12 << 10))
        results = [stream.send(request(steps)) for steps in range(2, 21)]
        kept = pointers(20, results[-1])
        assert 1 < len(kept) < 20
        for steps, result in enumerate(results, 2):
            assert pointers(steps, result) == kept[:steps]
        [warning] = [warning for result in results for warning in result.get("warnings", [])]
        assert "no storage space" in warning
        filler.unlink()
        assert pointers(21, stream.send(request(21))) == [*kept, 20]
        shutil.copytree(filler.parent, home / "ledger", dirs_exist_ok=True)
    assert pointers(22, hosts.run(host, [request(22)], home)[0]) == [*kept, 20, 21]


@pytest.mark.parametrize("host", HOSTS)
def test_a_read_only_home_still_replays(hosts, home, mounting, host):
    hosts.run("cli", [request(1), request(2)], home)
    with hosts.open(host, home, wrapper=mounting('--bind -o ro "$0"', home)) as stream:
        first, second = stream.send(request(3)), stream.send(request(4))
    assert pointers(3, first) == pointers(4, second) == [0, 1]
    assert "read-only" in first["warnings"][0]
    assert "warnings" not in second


@pytest.mark.parametrize("host", ["cli", "node24"])
def test_a_damaged_compiled_stage_is_made_again(hosts, home, rogue, host):
    (home / "cache").unlink()
    expected = hosts.run(host, [request(1)], home, stages=[str(rogue)])
    [file] = (home / "cache").iterdir()
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2] + b"\xff" * 64 + whole[len(whole) // 2 + 64 :])
    assert hosts.run(host, [request(1)], home, stages=[str(rogue)]) == expected
    assert file.read_bytes() == whole


def test_eight_processes_agree_on_one_conversation(hosts, home):
    with ExitStack() as stack:
        streams = [stack.enter_context(hosts.open(host, home)) for host in HOSTS * 2]
        for steps in range(1, 16):
            # Some sit a turn out, and have to catch up from the ledger.
            senders = random.sample(streams, random.randint(1, 8) if steps % 2 else 8)
            for stream in senders:
                stream.write(request(steps))
            results = [stream.read() for stream in senders]
            assert pointers(steps, results[0]) == list(range(steps))
            assert all(result["messages"] == results[0]["messages"] for result in results)
    assert pointers(15, hosts.run("cli", [request(15)], home, stages=["view"])[0]) == list(range(15))


@pytest.mark.parametrize("host", HOSTS)
def test_the_oldest_state_goes_to_keep_within_the_limit(hosts, home, host):
    (home / "config.toml").write_text(CONFIG + "storage_mb = 1\n")
    (home / "ledger").mkdir()
    for age in range(20):
        (home / f"ledger/{age}.jsonl").write_bytes(bytes(100_000))
        os.utime(home / f"ledger/{age}.jsonl", (1e9, 1e9 - age))
    (home / "tally-v1").write_text("." * 4)
    assert pointers(1, hosts.run(host, [request(1)], home)[0]) == [0]
    left = [(home / f"ledger/{age}.jsonl").read_bytes() for age in range(20)]
    assert left == [bytes(100_000)] * 9 + [b"swept\n"] * 11
