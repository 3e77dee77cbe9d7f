"""`jev-wasm stats` against a provider's own bill, and against the same script run without jev-wasm."""

import json
import re
import time

import pytest
from proxied import ClaudeCode

# Dollars for a million tokens of strict.BOUND_MODEL, from Anthropic's price list.
INPUT, READ, WRITE, OUTPUT = 4, 0.2, 5, 20


def bill(requests):
    def cost(input, cache_read, cache_write, output):
        uncached = input - cache_read - cache_write
        return INPUT * uncached + READ * cache_read + WRITE * cache_write + OUTPUT * output

    return sum(cost(**request.usage) for request in requests if request.usage) / 1e6


def work(client):
    for script in ("look", "look", "look"):
        client.turn(script)
    return client.requests()


def total_of(client, requests):
    """A receipt is written when its reply has ended, which the client may see first."""
    for _ in range(100):
        stats = json.loads(client.run("jev-wasm", "stats", "--json", "--by", "project"))
        if stats["total"]["requests"] >= requests:
            break
        time.sleep(0.1)
    return stats


def test_stats_gives_the_providers_bill_and_the_real_saving(tmp_path, tools, node24, cli, home):
    for name in ("bare", "ours"):
        (tmp_path / name).mkdir()
    with ClaudeCode(tmp_path / "bare", tools, node24, cli) as client:
        client.environment["ANTHROPIC_BASE_URL"] = client.url
        plain = bill(work(client))
    with ClaudeCode(tmp_path / "ours", tools, node24, cli) as client:
        (client.jev_home / "cache").symlink_to(home / "cache")
        client.configure("deadline_ms = 60000\n")
        client.start_proxy()
        requests = work(client)
        paid, stats = bill(requests), total_of(client, len(requests))
        [transcript] = client.home.glob(".claude/projects/*/*.jsonl")
        (client.home / "status.json").write_text(json.dumps({"session_id": transcript.stem}))
        line = client.run("sh", "-c", f"jev-wasm statusline < {client.home}/status.json")
        replayed = json.loads(client.run("jev-wasm", "replay", "--json", "--quick"))["total"]["dollars"]

    dollars = stats["total"]["dollars"]
    assert replayed["recorded"] == pytest.approx(paid, rel=0.001)
    print(f"The provider's bill fell by {1 - paid / plain:.4f}; stats has {dollars}")
    assert paid < 0.95 * plain
    assert dollars["paid"] == pytest.approx(paid, rel=0.001)
    assert dollars["saved"] / dollars["plain"] == pytest.approx(1 - paid / plain, abs=0.02)
    assert [group["name"] for group in stats["groups"]] == ["project"]
    assert {tool["harness"] for tool in stats["unused_tools"]} == {"claude-code"}
    assert {"Edit", "Read", "Bash"} & {tool["name"] for tool in stats["unused_tools"]} == {"Edit"}
    assert re.fullmatch(r"jev: \$[\d.]+ · saved \$[\d.]+ \([\d.]+%\) · cache [45] min\n", line)
