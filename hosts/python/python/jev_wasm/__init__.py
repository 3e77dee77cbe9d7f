"""Shrinks what a coding agent sends to its model, with sandboxed WebAssembly stages."""

from __future__ import annotations

import os

from . import _native
from ._native import Error

# Importing typing takes longer than loading the engine does.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from .types import Profile, Result, Snapshot

__all__ = ["Bus", "Error", "recall_tool"]
__version__ = _native.VERSION


class Bus:
    """A chain of stages and the conversations that pass through it. Threads may share one.

    `stages` are names or paths of components, in place of the profile's chain, and `settings` are
    by stage name. What is not given comes from config.toml. A bad stage or config.toml raises
    `Error`; with `strict=False` it becomes a warning in the first result. With a `carrier`, each
    request leaves a receipt under that name, for `jev-wasm stats`.
    """

    def __init__(
        self,
        *,
        profile: Profile | None = None,
        stages: Sequence[str | os.PathLike[str]] | None = None,
        settings: Mapping[str, Mapping[str, object]] | None = None,
        strict: bool = True,
        carrier: str | None = None,
    ) -> None:
        if isinstance(stages, str | os.PathLike):
            raise Error(f"stages must be a list; write stages=[{os.fspath(stages)!r}]")
        specs = None if stages is None else [os.fspath(stage) for stage in stages]
        self._options = {"profile": profile, "stages": specs, "settings": settings or {}}
        self._carrier = carrier
        self._open(strict)

    def _open(self, strict: bool) -> None:
        self._opened = (os.getpid(), _native.Bus(self._options, strict))
        if self._carrier:
            self._opened[1].log_usage(self._carrier)

    @property
    def _bus(self) -> _native.Bus:
        # A forked child lacks the thread that enforces deadlines, and may inherit a held lock.
        if self._opened[0] != os.getpid():
            self._open(strict=False)
        return self._opened[1]

    def transform(self, snapshot: Snapshot) -> Result:
        """Shorten one request. The snapshot stays as it is, and unchanged messages are shared with it."""
        return self._bus.transform(snapshot)

    def bill(self, session: str, usage: Mapping[str, int]) -> None:
        """Add the provider's counts to the receipt of the session's latest request: `input` (with the
        cache's tokens), `cache_read`, `cache_write`, `cache_write_1h` and `output`."""
        self._bus.bill(session, dict(usage))

    def holds(self, session: str) -> bool:
        """Whether the session is in memory. If not, a snapshot with `"peek": True` loads it."""
        return self._bus.holds(session)

    def offers_recall(self, snapshot: Snapshot) -> bool:
        """Whether to give the model `recall_tool()` with this request. Only cut text needs it."""
        session = snapshot["session"]
        if (offers := self._bus.offers_recall(session)) is not None:
            return offers
        self._bus.transform({**snapshot, "peek": True})
        return bool(self._bus.offers_recall(session))

    def recall(self, session: str, arguments: Mapping[str, object]) -> str:
        """Answer the model's call of `recall_tool()`, from this session's latest request alone."""
        return self._bus.recall(session, arguments)

    def command(self, session: str, arguments: str = "") -> str:
        """Run `/prune` with these arguments, and return what to show the user. `assess` waits for the
        evaluator."""
        return self._bus.command(session, arguments)


def recall_tool() -> dict[str, object]:
    """The `name`, `description` and `parameters` of the tool that brings trimmed text back."""
    import json

    return {
        "name": _native.RECALL_TOOL,
        "description": _native.RECALL_DESCRIPTION,
        "parameters": json.loads(_native.RECALL_SCHEMA),
    }
