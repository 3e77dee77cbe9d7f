"""The shapes that `Bus.transform` takes and gives."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

Format = Literal["pi", "opencode", "opencode-v2", "openai", "anthropic", "responses", "gemini"]
Profile = Literal["lossless", "balanced", "lean"]


class _Snapshot(TypedDict):
    format: Format
    session: str
    messages: Sequence[Any]


class Snapshot(_Snapshot, total=False):
    model: str
    project: str
    tools: Sequence[Any]
    now: float
    cold: bool
    compaction: bool
    near_limit: bool
    may_edit: Literal["anything", "arrivals", "nothing"]
    partial: bool
    peek: bool
    receipts: Sequence[Any]
    kit_receipts: object
    pinned: Sequence[int]
    evidence: str | None


class _Note(TypedDict):
    stage: str
    action: str


class Note(_Note, total=False):
    count: int
    bytes: int
    detail: str


class Stage(TypedDict):
    name: str
    sha256: str


class Stats(TypedDict):
    bytes_before: int
    bytes_after: int
    stages: list[Stage]
    saved: dict[str, int]


class _Result(TypedDict):
    messages: list[Any]
    notes: list[Note]
    stats: Stats


class Result(_Result, total=False):
    system_append: str
    warnings: list[str]
