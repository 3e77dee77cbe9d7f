"""The official SDKs, Claude Code and Codex at pinned versions, with the proxy between them and strict.py."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import strict
from harnesses import SYSTEM
from rig import Harness, Request, install_once


@dataclass
class StrictRequest(Request):
    transport: str
    refusal: str | None
    missed: bool
    usage: dict | None

    @property
    def is_turn(self):
        return bool(strict.tools_of(self.body)) and self.body.get("generate", True)


class Proxied(Harness):
    model_file = strict.__file__
    packages: tuple[str, ...]

    def __init__(self, root, tools, node, cli):
        super().__init__(root, path=[node.parent, cli.parent])

        def install(folder):
            npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            path = {"PATH": self.environment["PATH"]}
            subprocess.run([*npm, "--prefix", folder, *self.packages], env=os.environ | path, check=True)

        self.folder = install_once(tools / "harnesses" / re.sub("[/@]", "", "+".join(self.packages)), install)
        self.proxy = None

    def __exit__(self, *error):
        self.kill_proxy()
        super().__exit__(*error)

    def kill_proxy(self):
        if self.proxy:
            self.proxy.kill()
            self.proxy.communicate()

    def start_proxy(self, *flags):
        """In place of the one that runs. The client is pointed at it as its greeting says."""
        self.kill_proxy()
        with (self.home / "proxy.log").open("a") as log:
            self.proxy = self.start(
                "jev-wasm", "proxy", "--port=0", "--upstream", self.url, *flags, stderr=log
            )
        self.greeting = "".join(self.proxy.stdout.readline() for _ in range(10))
        self.environment |= dict(re.findall(r"(\w+_BASE_URL)=(\S+)", self.greeting))
        assert "ANTHROPIC_BASE_URL" in self.environment, (self.home / "proxy.log").read_text()

    def add_recall(self, program):
        [line] = re.findall(rf"{program} (mcp add .*)", self.greeting)
        self.run(self.executable, *line.split())

    def requests(self):
        return [StrictRequest(**json.loads(line)) for line in self.log.read_text().splitlines()]

    def receipts(self):
        lines = (self.jev_home / "receipts/v2.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines if line]


class Sdk(Proxied):
    packages = ("@anthropic-ai/sdk@1.25.0", "openai@7.79.0")
    api = model_name = None

    def prompt(self, text):
        agent = Path(__file__).with_name("sdk_agent.mjs")
        return self.run("node", agent, self.folder, self.api, self.model_name, text)


class ClaudeCode(Proxied):
    packages = (f"@anthropic-ai/claude-code-{SYSTEM}@2.1.358",)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.executable = self.folder / f"node_modules/@anthropic-ai/claude-code-{SYSTEM}/claude"
        self.environment |= {"ANTHROPIC_API_KEY": "unused", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        self.environment["CLAUDE_CODE_MAX_RETRIES"] = "1"
        allowed = ["Read", "Bash", "Agent", "mcp__jev-wasm"]
        self.write(".claude/settings.json", {"permissions": {"allow": allowed, "defaultMode": "default"}})

    def prompt(self, text):
        resume = ["--continue"] if self.turns else []
        return self.run(self.executable, "--model", strict.BOUND_MODEL, *resume, "-p", text)

    def stored(self):
        return "".join(file.read_text() for file in self.home.glob(".claude/projects/*/*.jsonl"))


class Codex(Proxied):
    packages = (f"@openai/codex@0.177.3-{SYSTEM}",)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        [self.executable] = self.folder.glob("node_modules/@openai/codex/vendor/*/bin/codex")
        self.environment["CODEX_API_KEY"] = "unused"
        # Its own sandbox cannot be set up everywhere, and the commands are those of strict.py.
        settings = ['sandbox_mode = "danger-full-access"', "analytics.enabled = false"]
        self.write(".codex/config.toml", "\n".join(settings))
        self.flags = []

    def add_recall(self, program):
        super().add_recall(program)
        with (self.home / ".codex/config.toml").open("a") as config:
            # Otherwise a slow start would add the tool in mid-turn, and lose the cache.
            config.write(self.greeting.split("config.toml: ")[1] + "required = true\n")

    def prompt(self, text):
        [pointing] = re.findall(r"codex (-c \S+)", self.greeting)
        resume = ["resume", "--last"] if self.turns else []
        return self.run(self.executable, *pointing.split(), "exec", *self.flags, *resume, text)

    def stored(self):
        return "".join(file.read_text() for file in self.home.glob(".codex/sessions/**/*.jsonl"))
