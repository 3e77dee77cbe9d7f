"""Runs a real harness against model.py, with a scratch home, an emptied environment and only loopback."""

import contextlib
import fcntl
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from dataclasses import dataclass

import model

LIMIT_SECONDS = 120
SHELVES = "".join(f"\n\ndef shelf_{n}(count):\n    return count * {n} + OFFSET\n" for n in range(1, 13))
INVENTORY = f'"""Stock counts per shelf."""\n\nOFFSET = 7\n{SHELVES}'


def install_once(folder, install):
    """Calls `install(folder)` unless that has succeeded before. Put the version in the folder's name."""
    with locked(folder):
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / ".installed").touch()
    return folder


@contextlib.contextmanager
def locked(folder):
    """Test files run side by side, and share their tools."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def can_isolate():
    has_tools = shutil.which("unshare") and shutil.which("nsenter")
    if has_tools and subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode == 0:
        return True
    warnings.warn(
        "no network namespaces here, so only their settings keep the harnesses offline", stacklevel=1
    )
    return False


@dataclass
class Request:
    """One that the model received."""

    at: float
    body: dict

    @property
    def history(self):
        return model.history(self.body)

    @property
    def results(self):
        return model.results(self.history)

    @property
    def tools(self):
        return model.tools_of(self.body)

    @property
    def is_turn(self):
        """As opposed to a request for a title or a summary."""
        return not model.is_summary_request(self.body)


@dataclass
class Turn:
    output: str
    requests: list


class Harness:
    """A subclass sets the harness up in its constructor, and defines `prompt` and `stored`."""

    model_file = model.__file__

    def __init__(self, root, path=()):
        """`root` is an empty folder. `path` lists folders to search for programs first."""
        self.home, self.project, self.log = root / "home", root / "project", root / "requests.jsonl"
        self.jev_home = self.home / ".jev/wasm"
        self.jev_home.mkdir(parents=True)
        self.project.mkdir()
        self.log.touch()
        (self.project / "inventory.py").write_text(INVENTORY)
        self.turns = 0
        self.environment = {
            "PATH": os.pathsep.join([*map(str, path), os.environ["PATH"]]),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "SHELL": "/bin/bash",
            "DO_NOT_TRACK": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        serve = [sys.executable, self.model_file, self.project, self.log]
        if can_isolate():
            serve = ["unshare", "-rn", *serve, "--own-network"]
        self.server = subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.url = f"http://127.0.0.1:{int(self.server.stdout.readline())}"
        self.run("git", "init", "--quiet")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.communicate()

    def prompt(self, text):
        """Runs one turn in a new process, which resumes the session if `self.turns`. Returns its output."""
        raise NotImplementedError

    def stored(self):
        """The transcript that the harness keeps, as text."""
        raise NotImplementedError

    def start(self, *command, **options):
        """Starts a program in the project, on the model's network, as the leader of a process group."""
        enter = ["nsenter", f"--target={self.server.pid}", "--user", "--net", "--preserve-credentials"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            [*(enter if can_isolate() else []), *command],
            cwd=self.project,
            env=self.environment,
            start_new_session=True,
            text=True,
            **{**streams, **options},
        )

    def run(self, *command, status=0):
        """Runs a program to its end. Returns its stdout and stderr together."""
        with self.start(*command) as process:
            try:
                output, _ = process.communicate(timeout=LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        assert process.returncode == status, f"{command} ended with {process.returncode}:\n{output}"
        return output

    @contextlib.contextmanager
    def background(self, *command, **options):
        """Runs a program until the block ends, or its time does."""
        with self.start(*command, **options) as process:

            def kill():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

            timer = threading.Timer(4 * LIMIT_SECONDS, kill)
            timer.start()
            try:
                yield process
            finally:
                timer.cancel()
                kill()

    def write(self, name, content):
        """Writes text, or anything else as JSON, to a file under the home."""
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def configure(self, toml):
        (self.jev_home / "config.toml").write_text(toml)

    def consent(self, toml=""):
        """Makes the scripted model the evaluator too."""
        self.configure(f'{toml}\n[evaluator]\nprovider = "custom"\nurl = "{self.url}/v1/systemone"\n')
        (self.jev_home / ".env").write_text("JEV_PRUNE_ALLOW_REMOTE=1\n")

    def judged(self):
        """The requests that the evaluator received."""
        log = self.log.with_name("judged.jsonl")
        return log.read_text().splitlines() if log.exists() else []

    def requests(self):
        return [Request(**json.loads(line)) for line in self.log.read_text().splitlines()]

    def turn(self, script):
        """Has the model play one of `model.SCRIPTS`."""
        before = len(self.requests())
        output = self.prompt(f"Please work on inventory.py. [[{script}]]")
        self.turns += 1
        assert f"The {script} script is done." in output
        return Turn(output, [request for request in self.requests()[before:] if request.is_turn])
