"""The CLI, Python, Node and Bun run the same stage bytes and give the same answers."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from runner import HOSTS, assert_same, cli_flags
from samples import CAPTURES, FIXTURES, NOW, call, rereading, turns

PROFILES = ["lossless", "balanced", "lean"]
CORPORA = [Path(folder) for folder in os.environ.get("JEV_CORPUS", "").split(os.pathsep) if folder]
RECORDINGS = [file for corpus in CORPORA for file in sorted(corpus.glob("*/*.json*"))]
REFUSED_VIEWS = {
    "target-0": "bad_target",
    "target-over-max": "bad_target",
    "content-shapes": "in the pi format",
    "opencode-parts": "in the opencode format",
    "message-not-object": "not a JSON object",
}
# Their plans propose nothing, so there is none to apply.
EMPTY_VIEWS = {"empty-list", "exactly-8-messages", "guard-hits", "nothing-eligible", "text-not-string"}


def size(messages):
    return len(json.dumps(messages))


@pytest.fixture(autouse=True)
def _patient(hosts, home):
    """Five hosts run at once, and a busy machine must not make one of them differ."""
    hosts.config = "deadline_ms = 30000"
    (home / "config.toml").write_text(hosts.config)


@pytest.fixture
def round_trip(node24):
    """What JavaScript makes of a value: it rounds numbers, and moves keys that are numbers first."""
    script = "process.stdout.write(JSON.stringify(JSON.parse(fs.readFileSync(0, 'utf8'))))"
    return lambda value: json.loads(
        subprocess.check_output([node24, "--eval", script], input=json.dumps(value).encode())
    )


def vectors(name):
    return [json.loads(line) for line in (FIXTURES / f"vectors/{name}.jsonl").read_bytes().splitlines()]


def test_every_host_reports_the_committed_stages(hosts, root):
    sums = (root / "guest/dist/SHA256SUMS").read_text().splitlines()
    sums = [line for line in sums if not line.endswith("judge.wasm")]
    [result] = hosts.everywhere([rereading()], profile="balanced")
    assert [f"{stage['sha256']}  {stage['name']}.wasm" for stage in result["stats"]["stages"]] == sums


@pytest.mark.parametrize("profile", PROFILES)
def test_captures_cold_and_turn_by_turn(hosts, round_trip, profile):
    snapshots, whole = [], []
    for name, capture in round_trip(CAPTURES).items():
        capture["tools"] = ["jev_recall"]
        for requests in [{**capture, "session": f"cold {name}", "cold": True, "now": NOW}], turns(capture):
            snapshots += requests
            whole.append((name, len(snapshots) - 1))
    results = hosts.everywhere(snapshots, profile=profile)
    assert not [result for result in results if "error" in result]
    for name, at in whole:
        assert size(results[at]["messages"]) < size(snapshots[at]["messages"]), name


@pytest.mark.parametrize("policy", ["receipts", "pointers"])
def test_dedup_vectors(hosts, round_trip, policy):
    cases = round_trip(vectors("dedup"))
    snapshots = [
        {
            **case["input"],
            "receipts": case.get("expect", {}).get("receipts", case["input"]["receipts"]),
            "cold": True,
        }
        for case in cases
    ]
    results = hosts.everywhere(snapshots, settings={"dedup": {"policy": policy}})
    pairs = zip(snapshots, results, strict=True)
    shortened = [
        result for snapshot, result in pairs if size(result.get("messages", [])) < size(snapshot["messages"])
    ]
    assert len([result for result in shortened if "error" not in result]) >= 50


def test_view_vectors(hosts, round_trip, cli, home, tmp_path):
    """The CLI approves each case's plan, and every host then leaves out the same messages."""
    by_recent = {}
    for case in round_trip(vectors("view")):
        given = case["input"]
        snapshot = {
            "format": "openai",
            "session": case["name"],
            "messages": given["messages"],
            "pinned": given["pins"],
        }
        file = tmp_path / "snapshot.json"
        file.write_text(json.dumps(snapshot))
        flags = cli_flags(settings={"view": {"recent": given["recent"]}})
        plan = [cli, "prune", "plan", file, f"--goal={given['goal']}", f"--target={given['target']}", *flags]
        planned = subprocess.run(plan, capture_output=True, text=True)
        if case["name"] in REFUSED_VIEWS:
            assert planned.returncode == 1
            assert REFUSED_VIEWS[case["name"]] in planned.stderr
        else:
            assert planned.returncode == 0, planned.stderr
            applied = subprocess.run([cli, "prune", "apply", file, *flags], capture_output=True, text=True)
            assert applied.returncode == (case["name"] in EMPTY_VIEWS), (case["name"], applied.stderr)
        later = [{**snapshot, "messages": request["messages"]} for request in given.get("later", [])]
        by_recent.setdefault(given["recent"], []).extend({**each, "now": NOW} for each in [snapshot, *later])

    def share_approvals(other):
        shutil.copytree(home / "approvals", other / "approvals")

    shortened = 0
    for recent, snapshots in by_recent.items():
        results = hosts.everywhere(snapshots, share_approvals, settings={"view": {"recent": recent}})
        for snapshot, result in zip(snapshots, results, strict=True):
            shortened += len(result.get("messages", snapshot["messages"])) < len(snapshot["messages"])
    assert shortened >= 20


def test_odd_text_survives_every_host(hosts):
    """Half an emoji makes a text ill-formed, which keeps that text as it is and nothing else."""
    snapshot, odd = rereading(), "an emoji \U0001f600, \u2028 \x00 \\ud83d\n"
    messages = snapshot["messages"]
    messages[4]["content"] += "half an emoji \ud83d"
    messages[6] |= {"content": messages[6]["content"] + odd, "label \udc00": "\ud83d"}
    [result] = hosts.everywhere([snapshot])
    *earlier, last = result["messages"]
    assert earlier == messages[:6]
    assert size(last) < size(messages[6]) / 4
    assert last["content"].endswith(odd)
    assert last["label \udc00"] == "\ud83d"


@pytest.mark.skipif(not CORPORA, reason="JEV_CORPUS names no recorded sessions")
@pytest.mark.parametrize("recording", RECORDINGS, ids=[path.stem for path in RECORDINGS])
def test_recorded_sessions(hosts, round_trip, cli, new_home, recording):
    """The other hosts take turns beside the CLI, so each of them meets every format."""
    others = HOSTS[1:]
    other = others[RECORDINGS.index(recording) % len(others)]
    switched_off = {**os.environ, "JEV_WASM_HOME": str(new_home("enabled = false"))}
    read = subprocess.run([cli, "run", recording], env=switched_off, capture_output=True, check=True)
    whole = {
        "format": read.stderr.decode().split()[1],
        "session": recording.stem,
        "messages": round_trip(json.loads(read.stdout)["messages"]),
        "tools": ["jev_recall"],
    }
    requests = turns(whole)
    snapshots = [*requests[:: -max(1, len(requests) // 6)][::-1], {**whole, "cold": True, "now": NOW}]
    results = hosts.everywhere(snapshots, among=["cli", other], profile="balanced")
    assert not [result for result in results if "error" in result]
    assert size(results[-1]["messages"]) < size(whole["messages"])


def test_a_conversation_continues_in_another_host(hosts, round_trip, home):
    """Each request goes to the next host in turn. Edits are on arrival, so only the ledger has them."""
    requests = [turn for capture in round_trip(CAPTURES).values() for turn in turns(capture)]
    expected = hosts.run("cli", requests)
    with ExitStack() as stack:
        streams = [stack.enter_context(hosts.open(host, home)) for host in HOSTS]
        for number, (request, wanted) in enumerate(zip(requests, expected, strict=True)):
            assert streams[number % len(streams)].send(request)["messages"] == wanted["messages"]


@pytest.mark.parametrize("host", HOSTS[1:])
def test_a_new_process_replays_another_hosts_edits_without_the_stage(hosts, home, host):
    request = rereading()
    [begun] = hosts.run(host, [request], home)
    assert size(begun["messages"]) < size(request["messages"])
    more = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks."}]
    for other in HOSTS:
        [result] = hosts.run(
            other, [{**request, "messages": request["messages"] + more}], home, stages=["view"]
        )
        assert result["messages"] == begun["messages"] + more, other


@pytest.mark.parametrize("pair", [("python", "node24"), ("cli", "bun")], ids="+".join)
def test_two_processes_write_one_home_at_once(hosts, round_trip, home, pair):
    requests = [turn for capture in round_trip(CAPTURES).values() for turn in turns(capture)]
    expected = hosts.run("cli", requests)
    with hosts.open(pair[0], home) as one, hosts.open(pair[1], home) as other:
        for request, wanted in zip(requests, expected, strict=True):
            one.write(request)
            other.write(request)
            assert one.read()["messages"] == other.read()["messages"] == wanted["messages"]
    (home / "config.toml").write_text("enabled = false")
    for replayed, wanted in zip(hosts.run("cli", requests, home), expected, strict=True):
        assert_same({"messages": replayed["messages"]}, {"messages": wanted["messages"]}, "from the ledger")


def test_every_host_leaves_out_the_same_thinking(hosts):
    def reply(number):
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": f"s{number}"}
        return {
            "role": "assistant",
            "content": [thinking, {"type": "text", "text": "Done."}, thinking],
            "reasoning_content": "Hm.",
        }

    messages = [{"role": "user", "content": "Fire the kiln."}]
    for number in range(14):
        asked, answered = call(
            number, "bash", {"command": f"fire {number}"}, f"{'glaze ' * number}settles\n" * 200
        )
        messages += [asked | reply(number), answered]
    messages += [reply(14), {"role": "user", "content": "Again."}]
    snapshot = {"format": "openai", "session": "s", "model": "claude-opus-5-6", "tools": ["jev_recall"]}
    requests = [{**snapshot, "messages": messages[:end], "now": NOW * end // 29} for end in (29, 31)]
    _, result = hosts.everywhere(requests, profile="balanced")
    assert result["messages"][-2] == {"role": "assistant", "content": [{"type": "text", "text": "Done."}]}
