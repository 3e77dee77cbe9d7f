"""Judged trimming in place of Hermes' summary. What it returns becomes the stored history."""

import json
import logging
from typing import Any

from agent.context_engine import ContextEngine
from agent.model_metadata import estimate_messages_tokens_rough

from .. import _native


class JudgedTrimming(ContextEngine):  # type: ignore[misc]
    """Hermes makes a deep copy for each agent, so it holds no bus between compactions."""

    # Hermes reads these two, and shows the user the cause.
    _last_compress_aborted = False
    _last_summary_error: str | None = None

    @property
    def name(self) -> str:
        return "jev-wasm"

    def update_from_response(self, usage: dict[str, Any]) -> None:
        self.last_prompt_tokens = usage.get("prompt_tokens") or 0
        self.last_completion_tokens = usage.get("completion_tokens") or 0
        self.last_total_tokens = usage.get("total_tokens") or 0

    def should_compress(self, prompt_tokens: int | None = None) -> bool:
        tokens = self.last_prompt_tokens if prompt_tokens is None else prompt_tokens
        return bool(0 < self.threshold_tokens <= tokens)

    def compress(
        self,
        messages: list[dict[str, Any]],
        current_tokens: int | None = None,
        focus_topic: str | None = None,
        force: bool = False,
    ) -> list[dict[str, Any]]:
        tokens = current_tokens or estimate_messages_tokens_rough(messages)
        try:
            bus = _native.Bus({}, True)
            text, excuse = bus.compact(messages, tokens, self.threshold_tokens, focus_topic or None)
        except Exception as error:
            return self._abort(messages, str(error))
        if excuse:
            logging.getLogger(__name__).warning("jev-wasm cuts by its local rules: %s", excuse)
        shortened = json.loads(text)
        if shortened == messages:
            return self._abort(messages, "no old tool result is left that may be cut")
        self._last_compress_aborted, self._last_summary_error = False, None
        self.compression_count += 1
        # Hermes does not store a message again that is marked as stored.
        return [
            {key: value for key, value in message.items() if key != "_db_persisted"} for message in shortened
        ]

    def _abort(self, messages: list[dict[str, Any]], cause: str) -> list[dict[str, Any]]:
        self._last_compress_aborted, self._last_summary_error = True, f"jev-wasm: {cause}"
        return messages
