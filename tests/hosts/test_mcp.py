"""`jev-wasm mcp` under the official TypeScript client, and memory behind redacting stages."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from rig import install_once
from samples import call

SDK = "1.32.3"
KEY = "sk-Zq9Zq9Zq9Zq9Zq9Zq9Zq9Zq9"


class Client:
    def __init__(self, process):
        self.process, self.called = process, set()
        self.tools = {tool["name"]: tool for tool in json.loads(process.stdout.readline())["tools"]}

    def result(self, name, **arguments):
        self.called.add(name)
        print(json.dumps({"name": name, "arguments": arguments}), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def call(self, name, **arguments):
        result = self.result(name, **arguments)
        assert not result.get("isError"), result
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["structuredContent"]

    def error(self, name, **arguments):
        result = self.result(name, **arguments)
        assert result["isError"]
        return result["content"][0]["text"]


@pytest.fixture
def client(request, cli, node24, tools, tmp_path):
    def install(folder):
        npm = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        path = {"PATH": f"{node24.parent}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run(
            [*npm, "--prefix", folder, f"@modelcontextprotocol/sdk@{SDK}"], env=os.environ | path, check=True
        )

    sdk = install_once(tools / f"mcp-sdk-{SDK}", install)
    command = [node24, Path(__file__).parent / "drivers/mcp.mjs", sdk, cli, "mcp"]
    command += getattr(request, "param", [])
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Client(process)
    assert process.returncode == 0


@pytest.fixture
def run(cli, tmp_path):
    def run(*arguments, stdin=None):
        options = {"input": json.dumps(stdin), "cwd": tmp_path, "text": True, "capture_output": True}
        return subprocess.run([cli, *arguments], check=True, **options)

    return run


def test_every_tool_is_listed_and_answers(client, run, home, tmp_path):
    (home / "config.toml").write_text("deadline_ms = 60000")
    ref = client.call("jev_capture", content="the kiln cracked\nat cone six", origin="notes")["ref"]
    assert "the kiln cracked" in client.call("jev_retrieve", query="kiln", max_chars=512)["context"]
    assert client.call("jev_hydrate", ref=ref, offset=4, max_chars=4)["text"] == "kiln"
    assert client.call("jev_page_fault", query="glaze")["evidence"] == []
    assert client.call("jev_pin", ident=ref) == {"ref": ref, "pinned": True}
    assert client.call("jev_page_fault", query="glaze")["evidence"][0]["ref"] == ref
    assert client.call("jev_feature", ref=ref) == {"ref": ref, "feature": None}
    assert client.call("jev_status")["sessions"][0]["sources"] == 1

    chat = [{"role": ["user", "assistant"][at % 2], "content": f"chat {at} {KEY}"} for at in range(12)]
    transcript = tmp_path / "session.json"
    transcript.write_text(json.dumps({"format": "openai", "session": "s", "messages": chat}))
    event = {"session_id": "s", "prompt": "go", "transcript_path": str(transcript)}
    run("hook", "--harness=codex", "--event=UserPromptSubmit", stdin=event)
    plan = client.call("jev_prune_plan", session="s", harness="codex", goal="1", target_chars=1)
    assert [(found["index"], found["preview"]) for found in plan["candidates"]] == [(3, "chat 3 [REDACTED]")]
    assert not (home / "approvals").exists()

    noise = "".join(f"compiling unit number {n} of the kiln controller\n" for n in range(2000))
    messages = [{"role": "user", "content": "go"}, *call(1, "bash", {"command": "make"}, noise)]
    snapshot = {
        "format": "openai",
        "session": "t",
        "tools": ["mcp__jev-wasm__jev_recall"],
        "messages": messages,
    }
    sent = run("run", "--stream", "--profile=lean", stdin=snapshot).stdout
    assert "number 999 " not in sent
    recalled = client.result("jev_recall", ref=re.search(r"jev_recall ref (\w+)", sent)[1], lines="1000")
    assert recalled["content"][0]["text"] == "compiling unit number 999 of the kiln controller\n"

    assert client.called == set(client.tools)
    assert len(client.tools) == 9
    writers = [name for name, tool in client.tools.items() if not tool["annotations"]["readOnlyHint"]]
    assert writers == ["jev_capture", "jev_pin"]


@pytest.mark.parametrize("client", [["--recall-only"]], indirect=True)
def test_recall_is_served_alone_without_memory(client):
    assert list(client.tools) == ["jev_recall"]
    assert client.tools["jev_recall"]["_meta"] == {"anthropic/alwaysLoad": True}
    assert "no copy has that ref" in client.error("jev_recall", ref="3fa94c01d2")


def test_no_call_gets_a_secret_or_another_workspace(client, run, tmp_path_factory):
    planted = f'password = "Zq9 Zq9"\n{KEY}\n' + json.dumps({"log": f"kiln\n{KEY}", "api_key": 'Zq9"Zq9'})
    ref = client.call("jev_capture", content=planted, origin=KEY, session=KEY)["ref"]
    answers = [client.call("jev_hydrate", ref=ref), client.call("jev_retrieve"), client.call("jev_status")]
    assert all("[REDACTED]" in str(answer) and "Zq9" not in str(answer) for answer in answers)
    assert "unknown field `verbatim`" in client.error("jev_hydrate", ref=ref, verbatim=True)
    assert "missing field `query`" in client.error("jev_page_fault")
    assert "no copy has that ref" in client.error("jev_recall", ref="3fa94c01d2")
    assert client.result("jev_link") == {"code": -32602}

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    foreign = run("memory", "--workspace", elsewhere, "capture", "--text=glaze").stdout.strip()
    assert "no source" in client.error("jev_hydrate", ref=foreign)
    assert "unknown field `workspace`" in client.error("jev_retrieve", workspace=str(elsewhere))


def test_memory_never_sees_what_a_redacting_stage_hides(client, run, home, target):
    (home / "config.toml").write_text("deadline_ms = 60000\nenabled = false")
    run("stage", "add", target / "dist/examples/redact.wasm")
    event = {"session_id": "s", "tool_name": "Bash", "tool_input": {"command": f"echo {KEY}"}}
    run("hook", "--harness=codex", "--event=PostToolUse", stdin={**event, "tool_response": f"é {KEY}"})
    (home / "stages/registry.json").unlink()
    ref = client.call("jev_capture", content=json.dumps({"output": KEY}))["ref"]
    stars = "*" * len(KEY)
    assert run("memory", "hydrate", ref, "--verbatim").stdout == json.dumps({"output": stars})
    assert f"Bash: echo {stars} | 0-29 of 29\né {stars}\n" in client.call("jev_retrieve")["context"]
    assert not any(b"Zq9" in file.read_bytes() for file in home.glob("memory/*"))


def test_nothing_is_captured_while_a_redacting_stage_fails(client, run, home, target):
    run("stage", "add", target / "dist/examples/redact.wasm")
    (home / "config.toml").write_text("[stages.redact]\nunknown_setting = 1")
    assert "the stage redact failed" in client.error("jev_capture", content="kiln")
    hook = run(
        "hook", "--harness=codex", "--event=Stop", stdin={"session_id": "s", "last_assistant_message": "a"}
    )
    assert (hook.stdout, "the stage redact failed" in hook.stderr) == ("{}\n", True)
    assert client.call("jev_status")["sources"] == 0
