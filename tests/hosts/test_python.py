"""The Python library, as installed from the wheel."""

import copy
import hashlib
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import CAPTURES, call, rereading, source, turns


@pytest.fixture
def bus(jev_wasm):
    return jev_wasm.Bus()


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from containers(member)


def actions(result):
    return [(note["stage"], note["action"]) for note in result["notes"]]


@pytest.mark.parametrize("name", CAPTURES)
def test_the_argument_stays_and_unchanged_messages_are_shared(bus, name):
    snapshot = {**copy.deepcopy(CAPTURES[name]), "cold": True}
    before = json.dumps(snapshot)
    sent = bus.transform(snapshot)["messages"]
    assert json.dumps(snapshot) == before
    assert sent != snapshot["messages"]
    assert all((new is old) == (new == old) for new, old in zip(sent, snapshot["messages"], strict=True))


@pytest.mark.parametrize("name", CAPTURES)
def test_wrecking_a_result_does_not_reach_the_next(bus, name):
    for request in turns(CAPTURES[name]):
        result = bus.transform(copy.deepcopy(request))
        expected = copy.deepcopy(result["messages"])
        for container in list(containers(result)):
            container.clear()
        assert bus.transform(request)["messages"] == expected


def test_a_target_changed_in_place_brings_the_text_back(bus):
    snapshot = rereading()
    assert bus.transform(snapshot)["messages"][6] != snapshot["messages"][6]
    snapshot["messages"][2]["content"] = "cleared"
    assert bus.transform(snapshot)["messages"] == snapshot["messages"]


def test_a_field_changed_in_place_shows_in_a_patched_message(bus):
    snapshot = rereading()
    pointer = bus.transform(snapshot)["messages"][6]["content"]
    snapshot["messages"][6]["name"] = "read"
    assert bus.transform(snapshot)["messages"][6] == {**snapshot["messages"][6], "content": pointer}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (1, True),
        (1, 1.0),
        (0.0, -0.0),
        ({"a": "x", "b": "y"}, {"b": "y", "a": "x"}),
    ],
)
def test_a_change_that_equality_misses_is_noticed(bus, before, after):
    """Seen from what is serialised: the changed message, and no other."""
    snapshot = rereading()
    snapshot["messages"][1]["extra"] = [before]
    bus.transform(snapshot)
    snapshot["messages"][1]["extra"][0] = after
    written = []

    def watch(frame, event, returned):
        if event == "return" and frame.f_code is json.JSONEncoder.encode.__code__ and '"role"' in returned:
            written.append(returned)

    sys.setprofile(watch)
    try:
        bus.transform(snapshot)
        bus.transform(copy.deepcopy(snapshot))
    finally:
        sys.setprofile(None)
    assert written == [json.dumps(snapshot["messages"][1], separators=(",", ":"))]


def test_tuples_and_dict_subclasses_are_json(bus):
    plain = bus.transform(rereading("plain"))["messages"]
    messages = tuple(OrderedDict(message) for message in rereading()["messages"])
    assert bus.transform({**rereading(), "messages": messages})["messages"] == plain


def holding_itself():
    message = {"role": "user"}
    message["content"] = [message]
    return message


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("hello", "message 8 is not a JSON object"),
        ({"role": "user", "content": b"bytes"}, "message 8 holds a value of type bytes"),
        ({"role": "user", "score": float("nan")}, "message 8 holds the number nan"),
        ({"role": "user", 1: "one"}, "message 8 has a key of type int"),
        (holding_itself(), "message 8 holds itself"),
    ],
)
def test_a_bad_message_is_named_and_the_conversation_goes_on(jev_wasm, bus, message, complaint):
    good = rereading()
    expected = bus.transform(good)["messages"]
    with pytest.raises(jev_wasm.Error, match=complaint):
        bus.transform({**good, "messages": [*good["messages"], message]})
    assert bus.transform(good)["messages"] == expected


@pytest.mark.parametrize(
    ("snapshot", "complaint"),
    [
        ([], "must be a dict"),
        ({"format": "openai", "session": "s"}, '"messages" must be a list'),
        ({"format": "openai", "messages": []}, '"session" must be'),
        ({"format": "morse", "session": "s", "messages": []}, "morse"),
    ],
)
def test_a_bad_snapshot_is_refused(jev_wasm, bus, snapshot, complaint):
    with pytest.raises(jev_wasm.Error, match=complaint):
        bus.transform(snapshot)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"profile": "tiny"}, "use lossless, balanced or lean"),
        ({"stages": ["missing.wasm"]}, "missing.wasm: no such stage"),
        ({"stages": "dedup"}, "must be a list"),
        ({"settings": {"dedup": 3}}, "bad option"),
    ],
)
def test_a_bad_option_is_refused(jev_wasm, options, complaint):
    with pytest.raises(jev_wasm.Error, match=complaint):
        jev_wasm.Bus(**options)


def test_threads_share_a_bus_and_a_conversation(jev_wasm, new_home, monkeypatch):
    def talk(bus, name):
        return [bus.transform(request)["messages"] for request in turns(CAPTURES[name])]

    shared = jev_wasm.Bus()
    monkeypatch.setenv("JEV_WASM_HOME", str(new_home()))
    alone = jev_wasm.Bus()
    names = [name for name in CAPTURES for _ in range(4)]
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda name: talk(shared, name), names)) == [talk(alone, name) for name in names]


def test_other_threads_run_while_a_stage_runs_and_while_a_caller_waits(jev_wasm, home, rogue):
    (home / "config.toml").write_text("deadline_ms = 600")
    bus = jev_wasm.Bus(stages=[rogue], settings={"rogue": {"act": "loop"}})
    callers = [threading.Thread(target=bus.transform, args=[rereading()]) for _ in range(2)]
    for caller in callers:
        caller.start()
    # With the GIL held by either caller, this loop would get a handful of rounds.
    rounds = 0
    while all(caller.is_alive() for caller in callers):
        rounds += 1
        time.sleep(0.001)
    for caller in callers:
        caller.join()
    assert rounds > 30


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_still_stops_a_stuck_stage(jev_wasm, home, rogue):
    (home / "config.toml").write_text("deadline_ms = 50")
    bus = jev_wasm.Bus(stages=[rogue], settings={"rogue": {"act": "loop"}})
    child = os.fork()
    if child == 0:
        try:
            signal.alarm(20)
            os._exit(0 if ("rogue", "failed") in actions(bus.transform(rereading())) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_recall_reaches_only_its_own_session(jev_wasm):
    bus = jev_wasm.Bus(profile="lean")
    log = source("firing", 3000)
    messages = [{"role": "user", "content": "Fire it."}, *call(0, "bash", {"command": "./fire"}, log)]
    snapshot = {
        "format": "openai",
        "session": "mine",
        "messages": messages,
        "tools": [jev_wasm.recall_tool()],
    }
    note = bus.transform(snapshot)["messages"][2]["content"]
    bus.transform(rereading("theirs"))
    asked = {"ref": re.search(r"\b[0-9a-f]{10}\b", note)[0], "pattern": "firing_1500("}
    assert "firing_1500(kiln)" not in note
    assert "firing_1500(kiln)" in bus.recall("mine", asked)
    assert "firing_1500(kiln)" not in bus.recall("theirs", asked)


def test_the_wheel_carries_the_command(wheel_python, cli):
    command, snapshot = wheel_python.with_name("jev-wasm"), json.dumps(rereading()).encode()
    outputs = [subprocess.check_output([program, "run", "-"], input=snapshot) for program in (command, cli)]
    assert outputs[0] == outputs[1]
    assert subprocess.run([command, "run", "-"], input=b"{", capture_output=True).returncode == 1
    assert subprocess.run([command, "walk"], capture_output=True).returncode == 2


def test_ctrl_c_ends_the_command(wheel_python):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command, pipe = [wheel_python.with_name("jev-wasm"), "run", "--stream"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, preexec_fn=as_in_a_terminal) as process:
        process.stdin.write(b"{}\n")
        process.stdin.flush()
        assert b"error" in process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=10) == -signal.SIGINT


def test_the_types_reach_users(wheel_python, tmp_path):
    program = "from jev_wasm import Bus\n"
    program += 'result = Bus().transform({"format": "pi", "session": "s", "messages": []})\n'
    program += 'reveal_type(result["stats"]["bytes_after"])\n'
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", wheel_python, "-c", program]
    assert re.search(
        r'Revealed type is "(builtins\.)?int"', subprocess.check_output(mypy, cwd=tmp_path, text=True)
    )


def test_a_compaction_to_fit_cuts_the_oldest_results_and_no_more(jev_wasm, home):
    (home / "config.toml").write_text(
        'deadline_ms = 60000\nevaluator = { provider = "custom", url = "http://127.0.0.1:0/" }'
    )
    messages = [{"role": "user", "content": "Build it."}]
    for number in range(30):
        messages += call(number, "bash", {"command": f"make {number}"}, f"unit {number} is quiet\n" * 500)

    def cut(tokens):
        text, excuse = jev_wasm._native.Bus({}, True).compact(messages, tokens, 60_000, None)
        assert "JEV_PRUNE_ALLOW_REMOTE" in excuse
        return ["[jev: " in message["content"] for message in json.loads(text)[2::2]]

    # 10,000 tokens take six cuts of just under 8,000 bytes.
    # The second target reaches into those that the local rules would keep.
    assert cut(60_000) == [True] * 6 + [False] * 24
    assert cut(200_000) == [True] * 27 + [False] * 3


def test_the_hermes_plugin_honours_the_kits_receipts(jev_wasm, tmp_path, monkeypatch):
    from jev_wasm.hermes.plugin import Plugin

    def hashed(value):
        return hashlib.sha256(json.dumps(value, sort_keys=True, separators=",:").encode()).hexdigest()

    def proof(asking, result):
        [made] = asking["tool_calls"]
        request = {"tool": "read_file", "request": made["function"]["arguments"]}
        return {
            "id": made["id"],
            "hash": hashed({"call": hashed(made), "result": result}),
            "request": hashed(request),
        }

    old, new = (call(number, "read_file", {"path": "kiln.py"}, "heat = 900\n" * 50) for number in (1, 2))
    receipt = {"policy": "exact-read-repeat-v1", "model": "jev-1.13.0", "session": "kit", "format": "openai"}
    receipts = [{**receipt, "source": proof(*old), "witness": proof(*new)}]
    file = tmp_path / f".jev-prune/state/p/{hashed(['p', 'kit'])}.json"
    file.parent.mkdir(parents=True)
    file.write_text(
        json.dumps(
            {"schema": "jev-prune.receipts.v1", "profile": "p", "session": "kit", "receipts": receipts}
        )
    )
    monkeypatch.setenv("HOME", str(tmp_path))

    request = {"messages": [{"role": "user", "content": "Look."}, *old, *new]}
    Plugin().on_request(request, api_mode="chat_completions", session_id="kit")
    assert request["messages"][2]["content"].startswith("[Jev prune: ")
    assert request["messages"][4] == new[1]


def test_a_carrier_keeps_its_edits_beside_a_message_that_is_too_deep_for_a_program(jev_wasm, bus):
    snapshot = rereading()
    snapshot["messages"].append({"role": "user", "content": "Go", "x": json.loads("[" * 300 + "]" * 300)})
    with pytest.raises(Exception, match="levels deep"):
        bus.transform(snapshot)
    assert "[jev: " in jev_wasm.Bus(strict=False).transform(snapshot)["messages"][-2]["content"]
