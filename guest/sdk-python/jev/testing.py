"""Runs a stage in plain Python. Every edit applies at once; `jev-wasm stage check` has the real engine."""

from __future__ import annotations

from typing import Any

from jev import Call, Conversation, Item, Proposal, Splice


class Chat:
    """A conversation with one stage in its chain. Add to it, `send`, and go on."""

    def __init__(self, stage: Any, **settings: Any) -> None:
        self._stage = stage
        self._texts: list[bytes] = []
        self._splices: list[Splice] = []
        self._conversation = Conversation(settings, self._read)

    def user(self, text: str) -> Chat:
        return self._push(Item("user", editable=False), text)

    def shell(self, command: str, output: str) -> Chat:
        return self._tool(Call("bash", "shell", []), command, output)

    def read(self, path: str, content: str) -> Chat:
        return self._tool(Call("read", "read", [path]), path, content)

    def send(self) -> list[str]:
        """Each item's text as the model would get it. What was added since the last time is arriving."""
        conversation, proposal = self._conversation, Proposal()
        self._stage.advance(conversation, proposal)
        conversation.keep = conversation.frontier = len(self._texts)
        self._splices = sorted(self._splices + proposal.splices, key=lambda cut: (cut.item, cut.start))
        texts, limits = list(self._texts), [len(text) for text in self._texts]
        for cut in reversed(self._splices):
            if not conversation.items[cut.item].editable or not cut.start <= cut.end <= limits[cut.item]:
                raise ValueError(f"{cut} overlaps another splice, or its item is not editable")
            texts[cut.item] = texts[cut.item][: cut.start] + cut.note.encode() + texts[cut.item][cut.end :]
            limits[cut.item] = cut.start
        return [text.decode() for text in texts]

    def _tool(self, call: Call, argument: str, output: str) -> Chat:
        self._push(Item("call", editable=False, call=call), argument)
        return self._push(Item("result", editable=True, call=call, status="ok"), output)

    def _push(self, item: Item, text: str) -> Chat:
        self._conversation.items.append(item)
        self._texts.append(text.encode())
        return self

    def _read(self, index: int) -> bytes | None:
        kind = self._conversation.items[index].kind
        return self._texts[index] if {kind, kind + "s"} & set(self._stage.MANIFEST.reads) else None
