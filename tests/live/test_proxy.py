"""Real clients through the real proxy, against a provider that refuses what a real one would."""

import copy
import json
import re

import model
import pytest
import strict
from checks import FILE_LINE, MARKER
from proxied import ClaudeCode, Codex, Sdk


def only(kind):
    return pytest.mark.parametrize("client", [kind], indirect=True)


@pytest.fixture
def client(request, tmp_path, tools, node24, cli, home):
    with request.param(tmp_path, tools, node24, cli) as client:
        (client.jev_home / "cache").symlink_to(home / "cache")
        client.configure("deadline_ms = 60000\n")
        yield client


def assert_nothing_refused_or_missed(client):
    faults = [
        (at, request.refusal)
        for at, request in enumerate(client.requests())
        if request.refusal or request.missed
    ]
    assert faults == []


@only(Sdk)
@pytest.mark.parametrize(
    ("api", "name", "may_rewrite"),
    [
        ("messages", strict.BOUND_MODEL, False),
        ("messages", "claude-sonnet-4-5", True),
        ("chat", "gpt-5", True),
        ("responses", "gpt-5", True),
        ("stored", "gpt-5", False),
    ],
)
def test_a_long_conversation_misses_the_cache_only_by_choice(client, api, name, may_rewrite):
    client.api, client.model_name = api, name
    client.start_proxy("--profile", "balanced")
    requests = client.turn("long").requests
    assert len(requests) == 81
    assert not any(request.refusal for request in requests)

    receipts = client.receipts()
    # The last receipt may still be on its way.
    assert len(receipts) >= 80
    pairs = list(zip(requests, receipts, strict=False))
    assert [request.missed for request, _ in pairs] == ["rewrites" in receipt for _, receipt in pairs]
    assert any(request.missed for request in requests) == may_rewrite
    assert all(request.usage == receipt["usage"] for request, receipt in pairs)
    assert sum(MARKER in result for result in requests[-1].results) >= 35


@only(ClaudeCode)
def test_claude_code_with_subagents_recall_and_a_killed_proxy(client):
    client.start_proxy("--profile", "lean")
    client.add_recall("claude")
    assert_repeats_are_shortened_and_cuts_recalled(client)
    subagents = [
        request
        for request in client.turn("delegate").requests
        if "[[delegate]]" not in json.dumps(request.history)
    ]
    assert sum(MARKER in "".join(request.results) for request in subagents) >= 4
    assert_nothing_refused_or_missed(client)
    # After a 400 it would drop its thinking and go on.
    assert '"signature"' in json.dumps(client.requests()[-1].history[:4])


@only(Codex)
@pytest.mark.parametrize("flags", [[], ["--model", "gpt-5.5"]], ids=["code mode", "plain tools"])
def test_codex_with_recall_and_a_killed_proxy(client, flags):
    client.flags = flags
    client.start_proxy("--profile", "lean")
    client.add_recall("codex")
    assert_repeats_are_shortened_and_cuts_recalled(client)
    assert "socket, continued" in {request.transport for request in client.requests()}
    assert_nothing_refused_or_missed(client)


def assert_repeats_are_shortened_and_cuts_recalled(client):
    looked = client.turn("look").requests[-1].results
    assert FILE_LINE in looked[0]
    assert MARKER in looked[-1]
    assert FILE_LINE not in looked[-1]

    client.start_proxy("--profile", "lean")
    *earlier, cut, recalled = client.turn("flood").requests[-1].results
    assert earlier == looked
    assert model.RECALLED not in cut
    assert model.RECALLED in recalled
    stored = client.stored()
    assert FILE_LINE in stored
    assert not re.search(re.escape(MARKER) + r" \w", stored)


def test_the_provider_is_strict(tmp_path):
    """Otherwise the tests above could not fail."""
    provider = strict.Provider(tmp_path, tmp_path / "log")
    request = {"model": strict.BOUND_MODEL, "max_tokens": 9, "cache_control": {}, "tools": [{"name": "Bash"}]}
    messages = [{"role": "user", "content": "[[look]]"}]
    for _ in range(3):
        reply, _ = provider.answer("messages", {**request, "messages": messages}, "http")
        result = {"type": "tool_result", "tool_use_id": reply["content"][1]["id"], "content": "text"}
        messages += [
            {"role": "assistant", "content": reply["content"]},
            {"role": "user", "content": [result]},
        ]

    for change, problem in [
        ({"content": "shorter"}, "bound to a different conversation"),
        ({"content": " \n"}, "blank text"),
        ({"tool_use_id": "another"}, "do not pair"),
    ]:
        changed = copy.deepcopy(messages)
        changed[2]["content"][0] |= change
        with pytest.raises(strict.RefusedError, match=problem):
            provider.answer("messages", {**request, "messages": changed}, "http")
