"""Where each of Hermes' API modes keeps the history and the system prompt."""

from typing import Any, NamedTuple

from ..types import Format

Request = dict[str, Any]


class Shape(NamedTuple):
    format: Format
    history: str
    # None: it is the first message.
    system: str | None


SHAPES = {
    "chat_completions": Shape("openai", "messages", None),
    "anthropic_messages": Shape("anthropic", "messages", "system"),
    "codex_responses": Shape("responses", "input", "instructions"),
}


def changed_fields(shape: Shape, request: Request, messages: list[Any], system_append: str | None) -> Request:
    """The fields to put into `request`. No object that it holds is changed."""
    if not system_append:
        return {shape.history: messages}
    if shape.system:
        return {shape.history: messages, shape.system: _extended(request.get(shape.system), system_append)}
    if messages and messages[0].get("role") in ("system", "developer"):
        first = {**messages[0], "content": _extended(messages[0].get("content"), system_append)}
        return {shape.history: [first, *messages[1:]]}
    return {shape.history: [{"role": "system", "content": system_append}, *messages]}


def drop_tool(request: Request, name: str) -> None:
    """With a subscription's token, Hermes gives each name a prefix. Providers refuse an empty list."""
    tools = request.get("tools") or []
    kept = [tool for tool in tools if not tool.get("function", tool).get("name", "").endswith(name)]
    if kept:
        request["tools"] = kept
    elif tools:
        for field in ("tools", "tool_choice", "parallel_tool_calls"):
            request.pop(field, None)


def _extended(prompt: object, text: str) -> object:
    if isinstance(prompt, list):
        return [*prompt, {"type": "text", "text": text}]
    return f"{prompt}\n\n{text}" if prompt else text
