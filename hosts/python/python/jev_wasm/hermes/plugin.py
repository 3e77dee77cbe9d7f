"""The callbacks that Hermes calls. None of them raises, and none changes what Hermes stores."""

import json
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .. import Bus, _native
from ..types import Snapshot
from . import host
from .memory import Memory
from .shapes import SHAPES, Request, changed_fields, drop_tool

SHARED = (
    "/prune is off, because this gateway may serve several people and its settings are theirs too. "
    "If it is yours alone, start it with JEV_PRUNE_HERMES_SINGLE_USER=1."
)
WITNESSES = 8
# The receipt's counts, by Hermes' names for them.
USAGE = {
    "input": "prompt_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "output": "output_tokens",
}


class Edit(NamedTuple):
    """Enough of an edit to tell whether a request still has it."""

    history: str
    new_messages: list[Any]
    length_before: int

    def is_in(self, request: Request) -> bool:
        messages = request[self.history]
        if self.new_messages:
            return any(message in messages for message in self.new_messages)
        return len(messages) < self.length_before


class Plugin:
    def __init__(self) -> None:
        self._told: set[str] = set()
        self._lock = threading.Lock()
        # By thread, because both middlewares of a request run on one.
        self._turn = threading.local()
        self.memory = Memory(self._warn)
        self._carries = True
        self._untold: list[str] = []
        with self._guard("the jev-bus v1 registry is left alone"):
            self._carries, self._untold = _native.join("hermes")

    @cached_property
    def _bus(self) -> Bus:
        return Bus(strict=False, carrier="hermes")

    def on_request(self, request: Request, **context: Any) -> None:
        """Edits in place. Hermes hands all middlewares one private copy, and of the requests that
        they return keeps only the last, so returning ours would undo another plugin's work."""
        self._turn.edit = None
        with self._guard("the request goes out as it came"):
            self._turn.edit = self._shorten(request, context)

    def on_execution(self, request: Request, next_call: Callable[[Request], Any], **context: Any) -> Any:
        """Edits again where another middleware returned a copy that it made before our edit."""
        edit = vars(self._turn).pop("edit", None)
        with self._guard("the request goes out as it came"):
            if edit and not edit.is_in(request):
                request = dict(request)
                self._shorten(request, context)
        return next_call(request)

    def on_reply(self, usage: Mapping[str, int] | None = None, **context: Any) -> None:
        with self._guard("the receipt lacks the provider's usage"):
            if usage:
                counts = {ours: usage.get(theirs) or 0 for ours, theirs in USAGE.items()}
                self._bus.bill(_session(context), counts)

    def prune(self, arguments: str = "") -> str:
        try:
            if host.is_shared():
                return SHARED
            return self._bus.command(self._loaded(host.current_session()), arguments)
        except Exception as error:
            return f"jev-wasm: {error}"

    def recall(self, arguments: Mapping[str, object], **context: Any) -> str:
        """The session is Hermes' word and never the model's, so no other session's text is in reach."""
        try:
            return self._bus.recall(self._loaded(_session(context)), arguments)
        except Exception as error:
            return f"jev-wasm: {error}"

    def _shorten(self, request: Request, context: Mapping[str, Any]) -> Edit | None:
        for warning in self._untold:
            self._warn(warning)
        if not self._carries:
            return None
        shape = SHAPES.get(context["api_mode"])
        if shape is None:
            self._warn(f"jev-wasm leaves {context['api_mode']} requests alone; it reads {', '.join(SHAPES)}.")
            return None
        before = request[shape.history]
        snapshot: Snapshot = {
            "format": shape.format,
            "session": _session(context),
            "messages": before,
            "model": context.get("model") or "",
            "project": os.environ.get("TERMINAL_CWD") or os.environ.get("PWD", ""),
            "kit_receipts": _kit_receipts(_session(context)),
        }
        if not self._bus.offers_recall(snapshot):
            drop_tool(request, _native.RECALL_TOOL)
        snapshot["evidence"] = self.memory.evidence(_session(context))
        snapshot["tools"] = request.get("tools") or []
        result = self._bus.transform(snapshot)
        after = result["messages"]
        request.update(changed_fields(shape, request, after, result.get("system_append")))
        for warning in result.get("warnings", ()):
            self._warn(warning)
        unchanged = set(map(id, before))
        new = [message for message in after if id(message) not in unchanged]
        return Edit(shape.history, new[-WITNESSES:], len(before)) if new or len(after) < len(before) else None

    def _loaded(self, session: str) -> str:
        """Brings back a session that has made no request since a restart, or was evicted."""
        if session and not self._bus.holds(session):
            with self._guard("the stored history could not be read"):
                if messages := host.stored_history(session):
                    tools = [_native.RECALL_TOOL]
                    self._bus.transform(
                        {
                            "format": "openai",
                            "session": session,
                            "messages": messages,
                            "tools": tools,
                            "kit_receipts": _kit_receipts(session),
                            "peek": True,
                        }
                    )
        return session

    @contextmanager
    def _guard(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._warn(f"jev-wasm: {consequence}: {error}")

    def _warn(self, warning: str) -> None:
        with self._lock:
            if warning in self._told:
                return
            self._told.add(warning)
        # Hermes shows a plugin's log to nobody, and a gateway's stderr may be closed.
        logging.getLogger(__name__).info(warning)
        with suppress(OSError, ValueError):
            print(warning, file=sys.stderr, flush=True)


@lru_cache(maxsize=64)
def _kit_receipts(session: str) -> object:
    """Read once, since the kit no longer runs."""
    return json.loads(_native.prune_kit_receipts(session) or "null")


def _session(context: Mapping[str, Any]) -> str:
    return str(context.get("session_id") or context.get("task_id") or "")
