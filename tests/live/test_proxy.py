"""Real clients through the real proxy, against a provider that refuses what a real one would."""

import copy
import itertools
import json
import re
import time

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
        ("stored", "gpt-5", True),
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


# The scripts are short, so a batch is given longer to repay itself. Nothing is cut as it arrives.
EAGER = """deadline_ms = 60000
profile = "balanced"
payback_share = 100
payback_requests = 1000
stages.trim = { arrival_bytes = 100000, bound_arrival_bytes = 100000 }
"""


def cuts(request):
    return sum("jev_recall ref" in result for result in request.results)


@only(ClaudeCode)
def test_claude_code_gets_pings_in_a_pause_and_a_batch_at_the_next_prompt(client):
    client.configure(EAGER + "models = [{ names = ['*'], cache_seconds = 5 }]")
    (client.jev_home / "pauses-v1").write_text("6000\n" * 20)
    client.start_proxy()
    client.add_recall("claude")
    built = client.turn("build").requests[-1]
    deadline = time.monotonic() + 60
    while client.requests()[-1].body["max_tokens"] and time.monotonic() < deadline:
        time.sleep(0.2)
    ping = client.requests()[-1]
    assert (ping.body["max_tokens"], ping.history, ping.usage["cache_write"]) == (0, built.history, 0)

    first, *later = (request for request in client.turn("recheck").requests if request.body["max_tokens"])
    thinking = [json.dumps(request.history).count('"signature"') for request in (built, first, later[-1])]
    assert (cuts(built), thinking) == (0, [13, 1, 3])
    assert cuts(first) == 6
    assert not any(request.refusal or request.missed for request in later)
    assert not any(request.refusal for request in client.requests())


@only(Codex)
def test_codex_gets_a_batch_on_its_socket_and_goes_on_from_it(client):
    client.configure(EAGER)
    client.start_proxy()
    client.add_recall("codex")
    requests = client.turn("build").requests
    assert not any(request.refusal for request in client.requests())
    batches = [now for before, now in itertools.pairwise(requests) if cuts(now) > cuts(before)]
    assert batches
    assert batches == [request for request in requests if request.missed]
    assert batches == [request for request in requests if request.transport == "socket"]
    assert (cuts(requests[-1]), requests[-1].transport) == (6, "socket, continued")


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

    for without, problem in [(3, "lacks thinking|from the middle"), (5, "lacks thinking")]:
        changed = copy.deepcopy(messages)
        del changed[without]["content"][0]
        with pytest.raises(strict.RefusedError, match=problem):
            provider.answer("messages", {**request, "messages": changed}, "http")
    with pytest.raises(strict.RefusedError, match="cannot stream"):
        provider.answer(
            "messages", {**request, "messages": messages, "max_tokens": 0, "stream": True}, "http"
        )
