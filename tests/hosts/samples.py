"""Snapshots for the tests: captured from the harnesses, or made up."""

import json
from pathlib import Path

FIXTURES = Path(__file__).parent.parent / "fixtures"
CAPTURES = {path.stem: json.loads(path.read_bytes()) for path in sorted(FIXTURES.glob("captures/*.json"))}
NOW = 1_800_000_000_000


def is_from_model(message):
    role = message.get("role") or message.get("info", {}).get("role")
    return role in ("assistant", "model") or message.get("type") in (
        "reasoning",
        "function_call",
        "custom_tool_call",
    )


def turns(snapshot):
    """The requests that led to this one: one before each reply of the model, a second apart."""
    messages = snapshot["messages"]
    # In OpenCode V1 a reply holds its own results.
    starts_reply = [
        at
        for at in range(1, len(messages))
        if is_from_model(messages[at])
        and (snapshot["format"] == "opencode" or not is_from_model(messages[at - 1]))
    ]
    ends = [*starts_reply, len(messages)]
    return [
        {**snapshot, "messages": messages[:end], "now": NOW + 1000 * turn} for turn, end in enumerate(ends)
    ]


def source(name, lines=60):
    return "".join(f"def {name}_{line}(kiln): return kiln.cone({line * 7})\n" for line in range(lines))


def call(number, tool, arguments, output):
    """A call and its result, in the chat format."""
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output},
    ]


def rereading(session="s", name="glaze"):
    """Reads a file, then another, then the first again: the last message is a repeat."""
    messages = [{"role": "user", "content": "Tidy the firing log."}]
    for number, file in enumerate([name, "other", name]):
        messages += call(number, "read", {"path": f"{file}.py"}, source(file))
    return {"format": "openai", "session": session, "messages": messages}
