"""Gemini CLI, and Claude Code on Vertex and Bedrock, through the real proxy. Each turn restarts both."""

import json

import clouds
import model
import pytest
import strict
from checks import FILE_LINE, MARKER
from cloud_clients import ClaudeOnBedrock, ClaudeOnVertex, GeminiCli


@pytest.fixture
def client(request, tmp_path, tools, node24, cli, home):
    with request.param(tmp_path, tools, node24, cli) as client:
        (client.jev_home / "cache").symlink_to(home / "cache")
        client.configure("deadline_ms = 60000\n")
        yield client


def look_then(client, script, *flags):
    """Returns the results of the second turn."""
    client.start_proxy(*flags)
    first = client.turn("look").requests
    looked = first[-1].results
    assert FILE_LINE in looked[0]
    assert MARKER in looked[-1]
    assert FILE_LINE not in looked[-1]
    assert all(request.usage in [receipt.get("usage") for receipt in client.receipts()] for request in first)

    client.start_proxy(*flags)
    results = client.turn(script).requests[-1].results
    assert results[: len(looked)] == looked
    assert not [request for request in client.requests() if request.refusal or request.missed]
    assert FILE_LINE in client.stored()
    assert f"{MARKER} line" not in client.stored()
    return results[len(looked) :]


@pytest.mark.parametrize("client", [ClaudeOnVertex, ClaudeOnBedrock], indirect=True)
def test_claude_code_on_a_cloud(client):
    assert MARKER in look_then(client, "look")[2]
    last = client.requests()[-1]
    assert last.transport == client.cloud.lower()
    # After a 400 it would drop its thinking and go on.
    assert '"signature"' in json.dumps(last.history[:4])
    assert client.receipts()[-1]["model"] == client.model_name


@pytest.mark.parametrize("client", [GeminiCli], indirect=True)
def test_gemini_cli_with_recall(client):
    client.add_recall()
    cut, recalled = look_then(client, "flood", "--profile", "lean")
    assert model.RECALLED not in cut
    assert model.RECALLED in recalled


def test_gemini_is_strict():
    """Otherwise the test above could not fail."""
    call = {"name": "glob", "args": {}}

    def check(signature=None, name="glob", output="text"):
        asked = {"functionCall": call, "thoughtSignature": signature or clouds.signature(call)}
        answer = {"functionResponse": {"name": name, "response": {"output": output}}}
        clouds.check_gemini(
            {"contents": [{"role": "model", "parts": [asked]}, {"role": "user", "parts": [answer]}]}
        )

    check()
    for change, problem in [
        ({"signature": "x"}, "signature"),
        ({"name": "ls"}, "pair"),
        ({"output": " "}, "blank"),
    ]:
        with pytest.raises(strict.RefusedError, match=problem):
            check(**change)
