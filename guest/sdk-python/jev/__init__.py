"""Write a jev-wasm stage in Python: give `stage.py` a `MANIFEST` and an `advance` function.

Positions count characters, as Python does. They become the contract's bytes on the way out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Timing = Literal["on-arrival", "when-it-pays", "now"]
Span = tuple[int, int]


class DeclineError(Exception):
    """Shown to the user as a note. The request goes on without this stage's new edits."""


@dataclass(frozen=True)
class Manifest:
    """The defaults read and edit tool results, after dedup and before trim. See jev/wit/bus.wit."""

    name: str
    version: str
    priority: int = 120
    claims: tuple[str, ...] = ("tool-result-any",)
    reads: tuple[str, ...] = ("results",)
    shares: bool = True
    redacts: bool = False


@dataclass(frozen=True)
class Call:
    tool: str
    kind: str
    paths: list[str]


@dataclass(frozen=True)
class Item:
    """`kind` is system, user, prose, call, result or opaque. A result has the `call` that it answers."""

    kind: str
    editable: bool
    call: Call | None = None
    status: str | None = None
    joins: list[int] = field(default_factory=list)


class Text:
    """An item with its text, for one turn."""

    def __init__(self, conversation: Conversation, index: int) -> None:
        self.index = index
        self.item = conversation.items[index]
        self._conversation = conversation
        self._cursor = (0, 0)

    @cached_property
    def _bytes(self) -> bytes:
        return self._conversation.read(self.index) or b""

    @cached_property
    def text(self) -> str:
        """As it first came. Empty for what lies outside the manifest's `reads`."""
        return self._bytes.decode()

    @cached_property
    def joins(self) -> list[int]:
        """The newlines that join separate native strings. No splice may cover one."""
        return self._characters(self.item.joins)

    @cached_property
    def hidden(self) -> list[Span]:
        """What applied edits hide, in order."""
        spans = self._conversation.hidden.get(self.index, [])
        ends = self._characters([end for span in spans for end in span])
        return list(zip(ends[::2], ends[1::2], strict=True))

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's start, and its text without the newline."""
        start = 0
        for line in self.text.split("\n"):
            yield start, line
            start += len(line) + 1

    def _characters(self, offsets: list[int]) -> list[int]:
        positions, done, count = [], 0, 0
        for offset in offsets:
            count += len(self._bytes[done:offset].decode())
            positions.append(count)
            done = offset
        return positions

    def byte_offset(self, position: int) -> int:
        if not 0 <= position <= len(self.text):
            raise IndexError(f"position {position} lies outside item {self.index}")
        # Counting on from the last position keeps many splices of one text linear.
        done, offset = self._cursor
        between = len(self.text[min(done, position) : max(done, position)].encode())
        self._cursor = (position, offset + between if position >= done else offset - between)
        return self._cursor[1]


@dataclass
class Conversation:
    settings: dict[str, Any]
    read: Callable[[int], bytes | None]
    items: list[Item] = field(default_factory=list)
    #: Items from here on are new to this stage.
    keep: int = 0
    #: Items from here on have not been sent yet, so editing them is free.
    frontier: int = 0
    #: In bytes. `Text.hidden` has the same in characters.
    hidden: dict[int, list[Span]] = field(default_factory=dict)

    def text(self, index: int) -> Text:
        return Text(self, index)

    def new_results(self) -> Iterator[Text]:
        """Every result that is new to this stage, sent or not. A stage that redacts checks them all."""
        return (self.text(at) for at in range(self.keep, len(self.items)) if self.items[at].kind == "result")

    def arrivals(self) -> Iterator[Text]:
        """The editable tool results that have not been sent yet."""
        return (text for text in self.new_results() if text.index >= self.frontier and text.item.editable)


@dataclass(frozen=True)
class Splice:
    """In bytes."""

    item: int
    start: int
    end: int
    note: str
    timing: Timing


@dataclass
class Proposal:
    splices: list[Splice] = field(default_factory=list)
    notes: list[tuple[str, int | None, str | None]] = field(default_factory=list)

    def splice(self, of: Text, start: int, end: int, note: str, timing: Timing = "on-arrival") -> None:
        """Puts `note` in the place of `of.text[start:end]`."""
        self.splices.append(Splice(of.index, of.byte_offset(start), of.byte_offset(end), note, timing))

    def note(self, action: str, count: int | None = None, detail: str | None = None) -> None:
        """For the user, never for the model."""
        self.notes.append((action, count, detail))
