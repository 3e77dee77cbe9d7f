"""Writes runs of JSON lines with the same keys as a table: the keys once, then each line's values.

It loses nothing. A run is proposed only if unpacking the table gives back the very same text.
"""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from jev import Conversation, Manifest, Proposal, Text

MANIFEST = Manifest("pack-jsonl", "0.1.0", priority=130)

FEWEST_LINES = 4
COMPACT, SPACED = (",", ":"), (", ", ": ")
HEADER = "[pack-jsonl: each of the next {count} lines lists the values of one JSON object shaped like] "


class Shape(NamedTuple):
    keys: tuple[str, ...]
    separators: tuple[str, str]


def dumps(value: object, separators: tuple[str, str]) -> str:
    return json.dumps(value, ensure_ascii=False, separators=separators)


def shape_of(line: str) -> Shape | None:
    """None unless Python would write the line just so: `1.50` or a repeated key would not come back."""
    if not line.startswith('{"'):
        return None
    try:
        record = json.loads(line)
        fitting = [style for style in (COMPACT, SPACED) if dumps(record, style) == line]
    except (ValueError, RecursionError):
        return None
    return Shape(tuple(record), fitting[0]) if fitting else None


def pack(shape: Shape, lines: list[str]) -> str:
    """The spacing of the header's keys tells how the lines were spaced."""
    header = HEADER.format(count=len(lines)) + dumps(dict.fromkeys(shape.keys, "…"), shape.separators)
    return "\n".join([header, *(dumps(list(json.loads(line).values()), COMPACT) for line in lines)])


def unpack(table: str) -> str:
    header, *rows = table.split("\n")
    shape = shape_of(header.removeprefix(HEADER.format(count=len(rows))))
    if shape is None:
        return table
    return "\n".join(
        dumps(dict(zip(shape.keys, json.loads(row), strict=True)), shape.separators) for row in rows
    )


def runs(output: Text) -> Iterator[tuple[int, Shape, list[str]]]:
    """Lines of one shape that lie in one native string, and where they start."""
    by_kind = groupby(output.lines(), lambda line: (shape_of(line[1]), bisect_left(output.joins, line[0])))
    for (shape, _), group in by_kind:
        starts, lines = zip(*group, strict=True)
        if shape and len(lines) >= FEWEST_LINES:
            yield starts[0], shape, list(lines)


def visible_size(output: Text, start: int, end: int) -> int:
    """What earlier stages left of the span. Nothing, if one of their edits reaches beyond it."""
    first = bisect_right(output.hidden, start, key=lambda span: span[1])
    hidden = output.hidden[first : bisect_left(output.hidden, end, key=lambda span: span[0])]
    if hidden and (hidden[0][0] < start or hidden[-1][1] > end):
        return 0
    return end - start - sum(to - since for since, to in hidden)


def advance(conversation: Conversation, proposal: Proposal) -> None:
    for output in conversation.arrivals():
        if output.item.call and output.item.call.tool.endswith("jev_recall"):
            continue
        for start, shape, lines in runs(output):
            original, table = "\n".join(lines), pack(shape, lines)
            end = start + len(original)
            if len(table) < visible_size(output, start, end) and unpack(table) == original:
                proposal.splice(output, start, end, table)
