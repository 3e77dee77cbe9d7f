"""Hands Hermes' events to `jev-wasm hook`, if config.toml asks for that."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .. import _native
from . import host

CAPTURE_SECONDS = 60
EVIDENCE_SECONDS = 6
SHARED = (
    "memory is off, because this gateway may serve several people; "
    "if it is yours alone, start it with JEV_PRUNE_HERMES_SINGLE_USER=1"
)


class Memory:
    """None of the callbacks raises, and only `evidence` waits for the command."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._show = warn
        # By session, from its first prompt until the request for it.
        self._opening: dict[str, Mapping[str, object]] = {}

    def register(self, ctx: Any) -> None:
        ctx.register_hook("pre_llm_call", self._on_prompt)
        ctx.register_hook("post_tool_call", self._on_tool)
        ctx.register_hook("post_llm_call", self._on_reply)

    def evidence(self, session: str) -> str | None:
        """For a session's first request. The engine's ledger carries it from then on."""
        fields = self._opening.pop(session, None)
        process = None if fields is None else self._start("evidence", session, fields)
        return self._finish(process, EVIDENCE_SECONDS).get("context") if process else None

    def _warn(self, problem: str) -> None:
        self._show(f"jev-wasm: {problem}")

    def _on_prompt(
        self,
        session_id: str = "",
        user_message: object = "",
        is_first_turn: bool = False,
        platform: str = "",
        **_: Any,
    ) -> None:
        # The platform tells a subagent's or a scheduled prompt from the user's.
        fields = {"prompt": user_message, "platform": platform}
        if is_first_turn and isinstance(user_message, str):
            self._opening[session_id] = fields
        self._capture("prompt", session_id, fields)

    def _on_tool(
        self, session_id: str = "", tool_name: str = "", args: object = None, result: object = None, **_: Any
    ) -> None:
        self._capture("tool", session_id, {"tool_name": tool_name, "tool_input": args, "result": result})

    def _on_reply(self, session_id: str = "", assistant_response: object = "", **_: Any) -> None:
        self._capture("reply", session_id, {"last_assistant_message": assistant_response})

    def _capture(self, event: str, session: str, fields: Mapping[str, object]) -> None:
        if process := self._start(event, session, fields):
            threading.Thread(target=self._finish, args=(process, CAPTURE_SECONDS), daemon=True).start()

    def _start(
        self, event: str, session: str, fields: Mapping[str, object]
    ) -> "subprocess.Popen[bytes] | None":
        try:
            captures, retrieves = _native.memory_settings()
            if not (retrieves if event == "evidence" else captures):
                return None
            if host.is_shared():
                self._warn(SHARED)
                return None
            payload = {"session_id": session, "cwd": os.environ.get("TERMINAL_CWD"), **fields}
            # A file and not a pipe, so that the event is whole even if Hermes ends now.
            with tempfile.TemporaryFile() as stdin:
                stdin.write(json.dumps(payload, default=str).encode())
                stdin.seek(0)
                # Without -P, a folder named jev_wasm in the project would be run.
                command = [
                    sys.executable,
                    "-P",
                    "-m",
                    "jev_wasm",
                    "hook",
                    "--harness=hermes",
                    f"--event={event}",
                ]
                # As a folder plugin, the package is on no path that a new Python searches.
                environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
                return subprocess.Popen(
                    command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
                )
        except Exception as error:
            self._warn(f"memory missed an event: {error}")
            return None

    def _finish(self, process: "subprocess.Popen[bytes]", seconds: float) -> dict[str, str]:
        with process:
            try:
                answer, problem = process.communicate(timeout=seconds)
                if problem:
                    self._warn(problem.decode(errors="replace").strip().removeprefix("jev-wasm: "))
                return dict(json.loads(answer))
            except Exception:
                process.kill()
                self._warn("memory did not answer, so the turn goes on without it")
                return {}
