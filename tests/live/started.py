"""A harness that reaches the proxy through `wrap` or `install`."""

import contextlib
import json
import os
import signal

import model

WRAP = ("jev-wasm", "wrap")


class Started:
    """Starts the harness after `wrapper`, and a new conversation unless `resumes`."""

    wrapper = ()
    resumes = False

    def play(self, script, *wrapper, resumes=False):
        self.wrapper, self.resumes = wrapper, resumes
        return self.turn(script)

    def jev(self, *arguments, status=0):
        return self.run("jev-wasm", *arguments, status=status)

    def install(self, *flags):
        return self.jev("install", "--target", self.name, "--apply", *flags)

    def diagnose(self, status=1):
        return self.jev("doctor", "--target", self.name, status=status)

    def kill_installed_proxy(self):
        [proxy] = json.loads(self.jev("proxy", "status", "--json"))["proxies"]
        os.kill(proxy["pid"], signal.SIGKILL)

    def settings_files(self):
        files = [self.home / name for name in self.settings]
        return [file.read_bytes() if file.exists() else None for file in files]

    def replace(self, old, new):
        file = self.home / self.settings[0]
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    @contextlib.contextmanager
    def prepared(self, compiled):
        """Gives it a base URL of its own, and checks at the end that the provider was content."""
        with self:
            (self.jev_home / "cache").symlink_to(compiled)
            self.configure("deadline_ms = 60000\n")
            self.set_up()
            yield self
            self.jev("proxy", "stop")
            assert [request.refusal for request in self.requests() if request.refusal or request.missed] == []


def assert_recalls(turn):
    *_, cut, recalled = turn.requests[-1].results
    assert model.RECALLED not in cut
    assert model.RECALLED in recalled
