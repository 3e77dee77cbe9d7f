"""Fills tests/fuzz/corpus with short cuts of the captured snapshots, for the fuzzers to start from."""

import contextlib
import json
import os
from pathlib import Path

HERE = Path(__file__).parent
# In the order of `Format::ALL`, which is how the splicer's first choice is read.
FORMATS = ["pi", "opencode", "opencode-v2", "openai", "anthropic", "responses", "gemini"]


def shorten(value: object) -> object:
    if isinstance(value, dict):
        return {key: shorten(member) for key, member in value.items()}
    if isinstance(value, list):
        return [shorten(member) for member in value]
    if isinstance(value, str) and value.startswith('{"'):
        with contextlib.suppress(ValueError):
            envelope, end = json.JSONDecoder().raw_decode(value)
            return json.dumps(shorten(envelope)) + value[end : end + 40]
    return value[:60] + "é😀\n" if isinstance(value, str) and len(value) > 100 else value


def write(target: str, name: str, content: bytes) -> None:
    (HERE / "corpus" / target).mkdir(parents=True, exist_ok=True)
    (HERE / "corpus" / target / name).write_bytes(content)


for capture in HERE.parent.glob("fixtures/captures/*.json"):
    snapshot = json.loads(capture.read_bytes())
    for start in range(0, len(snapshot["messages"]), 2):
        messages, name = snapshot["messages"][start : start + 3], f"{capture.stem}-{start}"
        lines = [json.dumps(shorten({**snapshot, "messages": messages[:end]})) for end in (2, 3)]
        write("readers", name, "\n".join(lines).encode())
        for item in range(4):
            choices = bytes([FORMATS.index(snapshot["format"]), item, 0, 3, 20]) + b'a "note"\x08'
            write("splicer", f"{name}-{item}", json.dumps(shorten(messages)).encode() + b"\n" + choices)

corpora = filter(None, os.environ.get("JEV_CORPUS", "").split(os.pathsep))
recorded = [file for corpus in corpora for file in Path(corpus).rglob("*.jsonl")]
for session in [HERE.parents[1] / "examples/session.jsonl", *recorded]:
    rows = session.read_bytes().splitlines()
    for start in range(0, min(len(rows), 40), 4):
        cut = [json.dumps(shorten(json.loads(row))) for row in [rows[0], *rows[start + 1 : start + 5]]]
        write("readers", f"{session.stem}-{start}", "\n".join(cut).encode())
