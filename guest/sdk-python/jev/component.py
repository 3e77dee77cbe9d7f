"""Joins `stage.py` to the contract. `jev-wasm stage build` starts here; stage authors do not use it."""

import json
from enum import Enum
from typing import Any

import stage
from componentize_py_types import Err
from wit_world.imports import transcript, types

from jev import Call, Conversation, DeclineError, Item, Proposal


def _case(cases: type[Enum], name: str) -> Any:
    return cases[name.upper().replace("-", "_")]


class Stage:
    conversation: Conversation

    def describe(self) -> types.Manifest:
        manifest, reads = stage.MANIFEST, types.Readable(0)
        for name in manifest.reads:
            reads |= _case(types.Readable, name)
        claims = [_case(types.Claim, name) for name in manifest.claims]
        return types.Manifest(
            manifest.name,
            manifest.version,
            manifest.priority,
            claims,
            manifest.shares,
            manifest.redacts,
            reads,
        )

    def open(self, session: types.Session) -> None:
        # Each call from the host gets a new object.
        Stage.conversation = Conversation(json.loads(session.settings), transcript.text)

    def advance(self, turn: types.Turn) -> types.Proposal:
        self._apply(turn)
        proposal = Proposal()
        try:
            stage.advance(self.conversation, proposal)
        except DeclineError as error:
            raise Err(str(error)) from error
        edits = [
            types.Edit(
                [types.Change_Splice(types.Splice(types.Span(cut.item, cut.start, cut.end), cut.note))],
                [],
                _case(types.Timing, cut.timing),
            )
            for cut in proposal.splices
        ]
        notes = [types.Note(action, count, None, detail) for action, count, detail in proposal.notes]
        return types.Proposal([], [], edits, notes)

    def _apply(self, turn: types.Turn) -> None:
        conversation = self.conversation
        items = conversation.items
        for index in range(turn.keep, len(items)):
            conversation.hidden.pop(index, None)
        del items[turn.keep :]
        for item in turn.items:
            body, call, status = item.body, None, None
            if isinstance(body, types.Body_Call):
                call = Call(body.value.tool, body.value.kind.name.lower(), body.value.paths)
            elif isinstance(body, types.Body_Result):
                call = None if body.value.call is None else items[body.value.call].call
                status = body.value.status.name.lower()
            kind = type(body).__name__.removeprefix("Body_").lower()
            items.append(Item(kind, item.editable, call, status, item.joins))
        for marks in turn.marks:
            conversation.hidden[marks.item] = [(span.start, span.end) for span in marks.hidden]
        conversation.keep, conversation.frontier = turn.keep, turn.frontier
