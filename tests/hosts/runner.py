"""Runs snapshots in each host, through a process that behaves as `jev-wasm run --stream`."""

import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

HOSTS = ["cli", "python", "node20", "node24", "bun"]
DRIVERS = Path(__file__).parent / "drivers"


def cli_flags(profile=None, stages=(), settings=None):
    flags = [*stages, *(["--profile", profile] if profile else [])]
    for stage, values in (settings or {}).items():
        flags += [f"--set={stage}.{key}={json.dumps(value)}" for key, value in values.items()]
    return flags


class Stream:
    def __init__(self, process):
        self.process = process

    def write(self, snapshot):
        self.process.stdin.write(json.dumps(snapshot).encode() + b"\n")
        self.process.stdin.flush()

    def read(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args} ended with status {self.process.wait()}"
        result = json.loads(line)
        if "error" in result:
            result["error"] = re.sub(r"^input line \d+: ", "", result["error"])
        return result

    def send(self, snapshot):
        self.write(snapshot)
        return self.read()


class Runner:
    """Options are those of `Bus`: profile, stages and settings. No `home` means a new one."""

    def __init__(self, fixture):
        self.fixture = fixture
        # The config.toml of each new home.
        self.config = None

    def command(self, host, options):
        if host == "cli":
            return [self.fixture("cli"), "run", "--stream", *cli_flags(**options)]
        as_json = json.dumps(options, default=str)
        if host == "python":
            return [self.fixture("wheel_python"), DRIVERS / "stream.py", as_json]
        return [self.fixture(host), self.fixture("npm_project") / "stream.mjs", as_json]

    @contextmanager
    def open(self, host, home=None, wrapper=(), is_killed=False, **options):
        """A process that answers one snapshot at a time. `wrapper` goes before its command."""
        environment = {**os.environ, "JEV_WASM_HOME": str(home or self.fixture("new_home")(self.config))}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*wrapper, *self.command(host, options)], stdin=pipe, stdout=pipe, env=environment
        ) as process:
            try:
                yield Stream(process)
                process.stdin.close()
                assert process.wait(timeout=30) == (-signal.SIGKILL if is_killed else 0)
            finally:
                process.kill()

    def run(self, host, snapshots, home=None, **options):
        """Each snapshot's result, or `{"error": ...}`."""
        with self.open(host, home, **options) as stream:
            return [stream.send(snapshot) for snapshot in snapshots]

    def everywhere(self, snapshots, prepare=None, among=HOSTS, **options):
        """The results, which must be the same in all hosts, down to the order of keys in messages.

        Each host has its own home, which `prepare` may fill.
        """
        results = []
        with ExitStack() as stack:
            streams = {}
            for host in among:
                home = self.fixture("new_home")(self.config)
                if prepare:
                    prepare(home)
                streams[host] = stack.enter_context(self.open(host, home, **options))
            for number, snapshot in enumerate(snapshots):
                for stream in streams.values():
                    stream.write(snapshot)
                answers = {host: stream.read() for host, stream in streams.items()}
                for host, answer in answers.items():
                    place = f"{host} differs from the CLI on snapshot {number} ({snapshot.get('session')})"
                    assert_same(answer, answers["cli"], place)
                results.append(answers["cli"])
        return results


def assert_same(result, expected, place):
    assert {**result, "messages": None} == {**expected, "messages": None}, place
    for sent, wanted in zip(result.get("messages", []), expected.get("messages", []), strict=True):
        assert json.dumps(sent) == json.dumps(wanted), place
