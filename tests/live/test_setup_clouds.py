"""`wrap`, `install` and `doctor` with the real Gemini CLI, and with Claude Code on Vertex and Bedrock."""

import pytest
from checks import MARKER
from cloud_clients import ClaudeOnBedrock, ClaudeOnVertex, GeminiCli
from started import WRAP, Started, assert_recalls


class Gemini(Started, GeminiCli):
    name = "gemini"

    def set_up(self):
        """With a bare key and no sign-in chosen, and without --yolo."""
        allowed = {"tools": {"allowed": ["run_shell_command"]}}
        self.write(".gemini/settings.json", self.settings | {"security": {}} | allowed)
        self.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={self.url}\n")
        del self.environment["GEMINI_CLI_NO_RELAUNCH"]

    def prompt(self, text):
        return self.run(*self.wrapper, self.executable, "--model", "gemini-3.1-pro-preview", "-p", text)


class OnCloud(Started):
    name = "claude-code"

    def set_up(self):
        del self.environment["ANTHROPIC_API_KEY"]
        own = {f"CLAUDE_CODE_USE_{self.cloud}": "1", f"ANTHROPIC_{self.cloud}_BASE_URL": self.url + self.path}
        self.environment |= dict(self.variables) | own
        self.write(
            ".claude/settings.json", {"permissions": {"allow": ["Read", "Bash"], "defaultMode": "default"}}
        )

    def prompt(self, text):
        return self.run(*self.wrapper, self.executable, "--model", self.model_name, "-p", text)


class Vertex(OnCloud, ClaudeOnVertex):
    path = "/v1"


class Bedrock(OnCloud, ClaudeOnBedrock):
    path = ""


@pytest.mark.parametrize("kind", [Gemini, Vertex, Bedrock])
def test_wrap_then_install(kind, tmp_path, tools, node24, cli, home):
    with kind(tmp_path, tools, node24, cli).prepared(home / "cache") as client:
        assert MARKER in client.play("look", *WRAP).requests[-1].results[-1]
        client.install("--profile", "lean", "--no-start")
        assert_recalls(client.play("flood"))
        assert "visible and allowed" in client.diagnose(0)
