"""Pi and the two OpenCodes at pinned versions, with the plugin installed as their pages in docs say."""

import contextlib
import json
import os
import platform
import re
import sqlite3
import subprocess

from rig import Harness, install_once

SYSTEM = f"{platform.system().lower()}-{'x64' if platform.machine() == 'x86_64' else 'arm64'}"
POST = """const [, url, body] = process.argv, headers = { "content-type": "application/json" };
fetch(url, { method: "POST", headers, body }).then((reply) => reply.text()).then(console.log)"""


class NpmHarness(Harness):
    package: str
    program: str

    def __init__(self, root, tools, node, tarball):
        super().__init__(root, path=[node.parent])

        def install(folder):
            path = {"PATH": self.environment["PATH"]}
            npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run([*npm, "--prefix", folder, self.package], env=os.environ | path, check=True)

        folder = install_once(tools / "harnesses" / self.package.replace("/", "-").lstrip("@"), install)
        self.executable = folder / "node_modules" / self.program
        # Any attempt on a registry ends at once.
        self.write(".npmrc", "offline=true\nfetch-retries=0\n")
        self.run("npm", "install", "--prefix", self.home / ".jev/npm", tarball)
        self.plugin = self.home / ".jev/npm/node_modules/jev-wasm"
        self.set_up()

    @property
    def resume(self):
        return ["--continue"] if self.turns else []


class Pi(NpmHarness):
    package = "@earendil-works/pi-coding-agent@1.10.0"
    program = ".bin/pi"

    def set_up(self):
        self.environment |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"}
        self.use_api("openai-completions")
        defaults = {"defaultProvider": "mock", "defaultModel": "mock-1"}
        quiet = {"enableAnalytics": False, "cacheWarming": "off"}
        self.write(".pi/agent/settings.json", {**defaults, **quiet, "compaction": {"keepRecentTokens": 10}})
        self.install()

    def install(self):
        self.run(self.executable, "install", self.plugin)

    def use_api(self, api):
        url = self.url if api == "anthropic-messages" else f"{self.url}/v1"
        models = [{"id": "mock-1", "contextWindow": 200000, "maxTokens": 4096}]
        provider = {"baseUrl": url, "api": api, "apiKey": "unused", "models": models}
        self.write(".pi/agent/models.json", {"providers": {"mock": provider}})

    def prompt(self, text):
        return self.run(self.executable, *self.resume, "-p", text)

    def prune(self, text=""):
        return self.prompt(f"/prune {text}")

    @contextlib.contextmanager
    def running(self):
        """One process for many turns. Gives `say(text, *choices)`, which answers each dialog with the next
        choice, and returns the dialogs and notices as text."""
        with self.background(self.executable, "--mode", "rpc", stdin=subprocess.PIPE) as process:

            def say(text, *choices):
                shown, choices = [], list(choices)
                print(json.dumps({"type": "prompt", "message": text}), file=process.stdin, flush=True)
                for record in map(json.loads, process.stdout):
                    assert record.get("success", True), record
                    if record.get("method") == "select":
                        shown.append(f"{record['title']} {'/'.join(record['options'])}")
                        assert choices, shown
                        answer = {
                            "type": "extension_ui_response",
                            "id": record["id"],
                            "value": choices.pop(0),
                        }
                        print(json.dumps(answer), file=process.stdin, flush=True)
                    elif record.get("method") == "notify":
                        shown.append(record["message"])
                    elif record["type"] == ("response" if text.startswith("/") else "agent_settled"):
                        assert not choices, shown
                        return "\n".join(shown)
                raise AssertionError(f"Pi ended after {shown}")

            yield say

    def stored(self):
        return "".join(file.read_text() for file in self.home.glob(".pi/agent/sessions/*/*.jsonl"))


class OpenCode(NpmHarness):
    def set_up(self):
        off = ["AUTOUPDATE", "MODELS_FETCH", "CLAUDE_CODE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "FREE_MODELS"]
        self.environment |= {f"OPENCODE_DISABLE_{name}": "1" for name in off}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "unused"},
            "models": {"mock-1": {"tool_call": True, "limit": {"context": 200000, "output": 4096}}},
        }
        config = {
            **{"autoupdate": False, "share": "disabled", "lsp": False, "formatter": False, "snapshot": False},
            **{"model": "mock/mock-1", "small_model": "mock/mock-1", "enabled_providers": ["mock"]},
            **{"permission": {"edit": "allow", "bash": "allow"}, "provider": {"mock": provider}},
        }
        self.write(".config/opencode/opencode.json", config)
        self.install()

    @contextlib.contextmanager
    def running(self):
        """One server for many turns. Gives `say(text)`, which returns all that the session has stored."""
        with self.background(self.executable, "serve", "--hostname", "127.0.0.1", "--port", "0") as process:
            url = next(found[0] for line in process.stdout if (found := re.search(r"http://[\d.:]+", line)))
            send = self.connect(url)

            def say(text):
                send(text)
                return self.stored()

            yield say

    def amend(self, **settings):
        name = ".config/opencode/opencode.json"
        self.write(name, json.loads((self.home / name).read_text()) | settings)

    def database(self):
        [file] = self.home.glob(".local/share/opencode/opencode*.db")
        return contextlib.closing(sqlite3.connect(file))

    def stored(self):
        with self.database() as database:
            return "\n".join(database.iterdump())


class OpenCodeV1(OpenCode):
    package = f"opencode-{SYSTEM}@1.19.5"
    program = f"opencode-{SYSTEM}/bin/opencode"

    def set_up(self):
        # It waits a minute for its own SDK, which the plugin does not use, unless that looks installed.
        manifest = {"dependencies": {"@opencode-ai/plugin": "*"}}
        self.write(".config/opencode/package.json", manifest)
        self.write(".config/opencode/package-lock.json", {"packages": {"": manifest}})
        (self.home / ".config/opencode/node_modules").mkdir()
        super().set_up()

    def install(self):
        self.run(self.executable, "plugin", self.plugin, "--global")

    def prompt(self, text):
        return self.run(self.executable, "run", *self.resume, text)

    def prune(self, text=""):
        return self.run(self.executable, "run", *self.resume, "--command", "prune", *text.split(), status=1)

    def connect(self, url):
        """Makes the UI's requests, since its own client takes seconds to start."""

        def post(path, **body):
            return json.loads(self.run("node", "-e", POST, url + path, json.dumps(body)))

        def send(text):
            if text.startswith("/prune"):
                return post(f"{session}/command", command="prune", arguments=text.removeprefix("/prune"))
            return post(f"{session}/message", parts=[{"type": "text", "text": text}])

        session = f"/session/{post('/session')['id']}"
        return send


class OpenCodeV2(OpenCode):
    package = f"@opencode/cli-{SYSTEM}@2.2.5"
    program = f"@opencode/cli-{SYSTEM}/bin/opencode"
    # Otherwise it starts a service that outlives the command.
    server_flags = ("--standalone",)

    def install(self):
        self.environment["OPENCODE_PASSWORD"] = "unused"
        (self.home / ".config/opencode/plugins").mkdir()
        self.run("ln", "-s", self.plugin, self.home / ".config/opencode/plugins/")

    def prompt(self, text):
        return self.run(self.executable, "run", *self.server_flags, *self.resume, text)

    def prune(self, text=""):
        """`opencode run` would send it to the model, so this makes the request that the UI makes."""
        with self.database() as database:
            [[session]] = database.execute("select id from session_v2 where parent_id is null")
        body = json.dumps({"name": "prune", "text": text})
        self.run(
            self.executable, "api", *self.server_flags, "post", f"/api/session/{session}/command", "-d", body
        )
        return self.stored()

    def connect(self, url):
        def send(text):
            if text.startswith("/prune"):
                return self.prune(text.removeprefix("/prune"))
            self.prompt(text)
            self.turns += 1

        self.server_flags = ("--server", url)
        return send
