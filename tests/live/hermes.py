"""Hermes Agent at a pinned version, with the wheel installed as docs/python.md says."""

import contextlib
import hashlib
import os
import pty
import re
import select
import shutil
import signal
import sqlite3
import subprocess
import sys
import termios
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import LIMIT_SECONDS, Harness, install_once, locked

VERSION = "0.19.0"
API_MODES = ["chat_completions", "anthropic_messages", "codex_responses"]


def install(tools, wheel):
    """Returns the `bin` folder of Hermes' virtual environment."""
    venv = tools / f"harnesses/hermes-{VERSION}"
    pip = [venv / "bin/pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check"]

    def install_hermes(_):
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([*pip, f"hermes-agent[anthropic]=={VERSION}"], check=True)

    install_once(venv, install_hermes)
    stamp, digest = venv / ".wheel", hashlib.sha256(wheel.read_bytes()).hexdigest()
    with locked(venv):
        if not stamp.exists() or stamp.read_text() != digest:
            subprocess.run([*pip, "--force-reinstall", "--no-index", wheel], check=True)
            stamp.write_text(digest)
    return venv / "bin"


@contextmanager
def without_wheel(programs):
    """Gives the `bin` folder of a copy of the environment, which other tests are using."""
    venv = programs.parent
    with TemporaryDirectory(dir=venv.parent) as folder:
        copy = Path(folder, "venv")
        ours = shutil.ignore_patterns("jev[-_]wasm*")
        shutil.copytree(venv, copy, symlinks=True, ignore=ours, copy_function=os.link)
        launcher = copy / "bin/hermes"
        script = launcher.read_text().replace(str(venv), str(copy))
        launcher.unlink()
        launcher.write_text(script)
        launcher.chmod(0o755)
        yield copy / "bin"


class Hermes(Harness):
    def __init__(self, root, programs, api_mode=API_MODES[0]):
        super().__init__(root, path=[programs])
        is_anthropic = api_mode == "anthropic_messages"
        # Hermes moves cache markers from request to request only for a Claude model.
        model = "claude-sonnet-4-5" if is_anthropic else "mock-1"
        url = self.url if is_anthropic else f"{self.url}/v1"
        config = {
            "model": {"provider": "custom:mock", "default": model, "context_length": 200000},
            "custom_providers": [
                {"name": "mock", "base_url": url, "api_key": "unused", "api_mode": api_mode}
            ],
            "model_catalog": {"enabled": False},
            "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            "lsp": {"enabled": False},
            "curator": {"enabled": False},
            "agent": {"verify_on_stop": False, "environment_probe": False},
            "platform_toolsets": {"cli": ["file", "terminal", "delegation"]},
        }
        self.write(".hermes/config.yaml", config)
        # No setting turns off the update check or the model list, but fresh cache files do.
        self.write(".hermes/.update_check", {"ts": time.time(), "behind": 0, "rev": None, "ver": VERSION})
        self.write(".hermes/models_dev_cache.json", {"mock": {"models": {}}})
        self.install()

    def install(self):
        self.run("hermes", "plugins", "enable", "jev-wasm")

    @property
    def resume(self):
        return ["--continue"] if self.turns else []

    def prompt(self, text):
        return self.run("hermes", "chat", "-Q", *self.resume, "-q", text)

    def stored(self):
        with contextlib.closing(sqlite3.connect(self.home / ".hermes/state.db")) as database:
            return repr(database.execute("select * from messages").fetchall())

    @contextlib.contextmanager
    def terminal(self):
        """The interactive CLI, the only place that takes commands. Gives `ask(line, pattern)`, which
        types the line and returns the pattern's match in what is then shown."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (50, 200))

        def wait_for(pattern):
            shown, limit = b"", time.monotonic() + LIMIT_SECONDS
            while not (found := re.search(pattern, shown.decode(errors="replace"))):
                assert time.monotonic() < limit, f"no {pattern} in {shown[-2000:]}"
                if select.select([ours], [], [], 1)[0]:
                    shown += os.read(ours, 1 << 16)
            return found

        def ask(line, pattern):
            os.write(ours, line.encode())
            # An Enter that comes with the text is taken for part of a paste.
            wait_for(re.escape(line[-1]))
            time.sleep(0.3)
            os.write(ours, b"\r")
            return wait_for(pattern)

        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        with self.start("hermes", "chat", "--cli", *self.resume, **streams) as process:
            os.close(theirs)
            try:
                wait_for("\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}")
                yield ask
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                os.close(ours)
