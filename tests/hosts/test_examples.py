"""The example stages, and a stage built long ago, in every host."""

import hashlib
import json
import re
import shutil
import subprocess

import pytest
from samples import FIXTURES, NOW, call, rereading, turns

KEY = "sk-" + "planted0fake" * 3
# Built against jev:bus@2.0.0. It is never rebuilt: every later host must still run these bytes.
FROZEN = FIXTURES / "frozen/hello-2.0.0.wasm"
FROZEN_SHA256 = "6ea11669178c44e40789969d4e75e4d5d845f98462348040bf71c26bd03ff411"
EXAMPLES = ["redact", "strip-ansi", "pack-jsonl"]

COLOURED = "\x1b[1;32m✓ 😀 built\x1b[0m\n\x1b[2Kdone"
SETTINGS = f"région=ω\nOPENAI={KEY}\nport=80"
EVENTS = "\n".join(
    json.dumps({"timestamp": n, "component": "dépôt", "authorization": KEY * (n == 3)}, ensure_ascii=False)
    for n in range(20)
)


def conversation(*outputs):
    snapshot = {**rereading(), "tools": ["jev_recall"], "now": NOW}
    for number, (command, output) in enumerate(outputs, 10):
        snapshot["messages"] += call(number, "bash", {"command": command}, output)
    return snapshot


MIXED = conversation(("make", COLOURED), ("./settings", SETTINGS), ("./events", EVENTS))


def outputs(result):
    return [message["content"] for message in result["messages"] if message["role"] == "tool"]


@pytest.fixture(scope="session")
def installer(cli, new_home, target):
    """Installs stages once, and gives a function that copies them into a home."""

    def install(*components):
        first = new_home()
        for component in components:
            path = target / f"{component if '/' in component else 'dist/examples/' + component}.wasm"
            subprocess.run([cli, "stage", "add", path], env={"JEV_WASM_HOME": str(first)}, check=True)

        def prepare(home):
            shutil.copytree(first / "stages", home / "stages")
            # Five hosts start at once here.
            (home / "config.toml").write_text("deadline_ms = 60000")
            prepare.homes.append(home)

        prepare.homes = []
        return prepare

    return install


def assert_key_is_nowhere(results, homes, capfd):
    assert KEY[3:15] not in json.dumps(results) + "".join(capfd.readouterr())
    for home in homes:
        files = [path for path in home.rglob("*") if path.is_file()]
        stored = [path for path in files if path.parent.name not in ("cache", "stages")]
        assert stored, "there is a ledger"
        assert not [path for path in stored if KEY[3:15].encode() in path.read_bytes()]


@pytest.mark.parametrize("name", EXAMPLES)
def test_alone(hosts, installer, name):
    sent = outputs(hosts.everywhere(turns(MIXED), installer(name), stages=[name])[-1])
    expected = outputs(MIXED)
    if name == "redact":
        expected = [output.replace(KEY, "[REDACTED]") for output in expected]
    elif name == "strip-ansi":
        expected[3] = "✓ 😀 built\ndone"
    else:
        header, *rows = sent[5].split("\n")
        keys = json.loads(header[header.index("{") :])
        records = [dict(zip(keys, json.loads(row), strict=True)) for row in rows]
        assert records == [json.loads(line) for line in EVENTS.split("\n")]
        assert len(sent[5]) < 0.6 * len(EVENTS)
        expected[5] = sent[5]
    assert sent == expected


def test_beside_the_default_chain_a_planted_key_goes_nowhere(hosts, installer, capfd):
    # The model asks twice more, and a repeated call is answered in full.
    snapshot = {**MIXED, "messages": [*MIXED["messages"]]}
    for number in (20, 21):
        snapshot["messages"] += call(number, "bash", {"command": "./events"}, EVENTS)
    prepare = installer(*EXAMPLES)
    results = hosts.everywhere(turns(snapshot), prepare)
    stats, sent = results[-1]["stats"], outputs(results[-1])
    assert [stage["name"] for stage in stats["stages"]] == ["redact", "tidy", "dedup", *EXAMPLES[1:], "view"]
    assert set(stats["saved"]) == {"dedup", *EXAMPLES}
    assert sent[5].startswith("[pack-jsonl: ")
    assert sent[6] == EVENTS.replace(KEY, "[REDACTED]")
    assert_key_is_nowhere(results, prepare.homes, capfd)


def test_recall_gives_no_planted_key(hosts, installer, jev_wasm, home, capfd):
    noise = "".join(f"compiling unit number {n} of the kiln controller\n" for n in range(2000))
    snapshot = conversation(("make", f"{noise}and then {KEY} went by\n{noise.upper()}"))
    prepare = installer("redact")
    [result] = hosts.everywhere([snapshot], prepare, profile="lean")
    assert "went by" not in outputs(result)[-1]
    ref = re.search(r"\b[0-9a-f]{10}\b", outputs(result)[-1])[0]

    prepare(home)
    bus = jev_wasm.Bus(profile="lean")
    bus.transform(snapshot)
    assert bus.recall("s", {"ref": ref, "pattern": "went by"}) == f"2001:and then {'*' * len(KEY)} went by\n"
    assert "went by" not in bus.recall("s", {"ref": ref, "pattern": KEY})
    assert_key_is_nowhere(result, prepare.homes, capfd)


def test_a_redactor_that_traps_withholds_what_it_has_not_checked(hosts, installer, capfd):
    prepare = installer("misbehaving/trapping-redactor")
    results = hosts.everywhere(turns(MIXED), prepare)
    assert {"stage": "bad", "action": "failed", "detail": "it trapped"} in results[1]["notes"] + results[2][
        "notes"
    ]
    assert all("withheld" in output for output in outputs(results[-1])[1:])
    assert_key_is_nowhere(results, prepare.homes, capfd)


@pytest.mark.parametrize("damage", ["stages/*.wasm", "stages/registry.json", "config.toml"])
def test_damage_in_the_home_lets_no_key_through(cli, installer, home, damage):
    installer("redact")(home)
    with next(home.glob(damage)).open("ab") as file:
        file.write(b"\0")
    # Unlike `run`, this goes on with a warning, as the plugins do.
    request = {**MIXED, "schema": "jev-bus.stage.v1", "op": "transform", "host": "hermes"}
    answer = subprocess.check_output([cli, "bus-stage"], input=json.dumps(request), text=True)
    assert len(outputs(json.loads(answer))) == len(outputs(MIXED))
    assert KEY not in answer


def test_redaction_goes_on_when_the_user_switches_off(cli, installer, home):
    installer("redact")(home)
    (home / "config.toml").write_text("enabled = false")
    result = json.loads(subprocess.check_output([cli, "run", "--stream"], input=json.dumps(MIXED), text=True))
    assert outputs(result) == [output.replace(KEY, "[REDACTED]") for output in outputs(MIXED)]


def test_naming_stages_leaves_no_redactor_out(hosts, installer, capfd):
    prepare = installer("redact")
    results = hosts.everywhere(turns(MIXED), prepare, stages=["dedup"])
    assert [stage["name"] for stage in results[-1]["stats"]["stages"]] == ["redact", "dedup"]
    assert_key_is_nowhere(results, prepare.homes, capfd)


def test_compact_writes_nothing_while_a_redactor_refuses_its_settings(cli, installer, home):
    installer("redact")(home)
    (home / "config.toml").write_text("[stages.redact]\nunknown_setting = 1")
    snapshot = json.dumps(conversation(("make", "warm")))
    ran = subprocess.run([cli, "compact", "--dry-run", "-"], input=snapshot, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, "unknown_setting" in ran.stderr) == (1, "", True)


def test_a_redactor_outlives_its_registry(hosts, installer, capfd):
    install = installer("redact")

    def prepare(home):
        install(home)
        (home / "stages/registry.json").unlink()

    assert_key_is_nowhere(hosts.everywhere(turns(MIXED), prepare), install.homes, capfd)


def test_the_frozen_stage_still_runs(hosts):
    assert hashlib.sha256(FROZEN.read_bytes()).hexdigest() == FROZEN_SHA256
    snapshot = conversation(("make", "café\n" + "x" * 3000))
    [result] = hosts.everywhere([snapshot], stages=[str(FROZEN)])
    assert outputs(result)[-1] == "café\n[a very long line was left out]"


@pytest.mark.parametrize("has_registry", [True, False])
@pytest.mark.parametrize("command", [["compact", "--send", "text", "--preserve-recent", "0"], ["assess"]])
def test_an_evaluator_is_shown_nothing_that_a_redactor_has_not_passed(
    cli, installer, home, command, has_registry
):
    installer("misbehaving/trapping-redactor")(home)
    if not has_registry:
        (home / "stages/registry.json").unlink()
    snapshot = json.dumps(conversation(("make", "the kiln is warm\n" * 200)))
    ran = subprocess.run([cli, *command, "--dry-run", "-"], input=snapshot, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (1, "jev-wasm: bad: it trapped\n")
    assert "kiln" not in ran.stdout
