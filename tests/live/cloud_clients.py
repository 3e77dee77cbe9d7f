"""Gemini CLI, and Claude Code on Vertex and Bedrock, with the proxy between them and clouds.py."""

import json

import clouds
import strict
from proxied import ClaudeCode, Proxied, StrictRequest


class GeminiRequest(StrictRequest):
    @property
    def history(self):
        return self.body["contents"]

    @property
    def results(self):
        return clouds.gemini_results(self.history)

    @property
    def is_turn(self):
        return bool(clouds.gemini_tools(self.body))


class GeminiCli(Proxied):
    model_file = clouds.__file__
    packages = ("@google/gemini-cli@0.72.0",)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.executable = self.folder / "node_modules/.bin/gemini"
        self.environment |= {"GEMINI_API_KEY": "unused", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
        self.environment["GEMINI_CLI_NO_RELAUNCH"] = "true"
        self.settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write(".gemini/settings.json", self.settings)

    def start_proxy(self, *flags):
        super().start_proxy(*flags)
        self.environment["GOOGLE_GEMINI_BASE_URL"] = self.environment["ANTHROPIC_BASE_URL"]

    def add_recall(self):
        server = {"command": "jev-wasm", "args": ["mcp", "--recall-only"]}
        self.write(".gemini/settings.json", self.settings | {"mcpServers": {"jev-wasm": server}})

    def prompt(self, text):
        resume = ["--resume", "latest"] if self.turns else []
        return self.run(self.executable, "--yolo", "--model", "gemini-3.1-pro-preview", *resume, "-p", text)

    def requests(self):
        return [GeminiRequest(**json.loads(line)) for line in self.log.read_text().splitlines()]

    def stored(self):
        return "".join(file.read_text() for file in self.home.glob(".gemini/tmp/*/chats/*"))


class ClaudeOnCloud(ClaudeCode):
    """Its settings keep it from looking for the cloud's credentials."""

    model_file = clouds.__file__
    cloud: str
    suffix: str
    model_name: str
    variables: tuple[tuple[str, str], ...]

    def start_proxy(self, *flags):
        super().start_proxy(*flags)
        self.environment.pop("ANTHROPIC_API_KEY", None)
        self.environment |= dict(self.variables) | {
            f"CLAUDE_CODE_USE_{self.cloud}": "1",
            f"ANTHROPIC_{self.cloud}_BASE_URL": self.environment.pop("ANTHROPIC_BASE_URL") + self.suffix,
        }

    def prompt(self, text):
        resume = ["--continue"] if self.turns else []
        return self.run(self.executable, "--model", self.model_name, *resume, "-p", text)


class ClaudeOnVertex(ClaudeOnCloud):
    cloud, suffix, model_name = "VERTEX", "/v1", strict.BOUND_MODEL
    variables = (
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("CLOUD_ML_REGION", "us-east5"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "project"),
    )


class ClaudeOnBedrock(ClaudeOnCloud):
    cloud, suffix, model_name = "BEDROCK", "/bedrock/eu-west-1", f"eu.anthropic.{strict.BOUND_MODEL}"
    variables = (("AWS_BEARER_TOKEN_BEDROCK", clouds.BEDROCK_KEY), ("AWS_REGION", "eu-west-1"))
