"""Where the Hermes plugin puts text that a stage appends to the system prompt."""

import copy
import importlib

import pytest

USER = {"role": "user", "content": "Hello."}
BLOCK = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}


@pytest.mark.parametrize(
    ("api_mode", "given", "changed"),
    [
        (
            "chat_completions",
            {"messages": [{"role": "system", "content": "Be brief."}, USER]},
            {"messages": [{"role": "system", "content": "Be brief.\n\nMore."}, USER]},
        ),
        (
            "chat_completions",
            {"messages": [USER]},
            {"messages": [{"role": "system", "content": "More."}, USER]},
        ),
        (
            "anthropic_messages",
            {"messages": [USER], "system": [BLOCK]},
            {"messages": [USER], "system": [BLOCK, {"type": "text", "text": "More."}]},
        ),
        ("codex_responses", {"input": [USER]}, {"input": [USER], "instructions": "More."}),
    ],
)
def test_system_text_is_appended_to_a_copy(jev_wasm, api_mode, given, changed):
    shapes = importlib.import_module("jev_wasm.hermes.shapes")
    shape, request = shapes.SHAPES[api_mode], copy.deepcopy(given)
    assert shapes.changed_fields(shape, request, request[shape.history], "More.") == changed
    assert request == given


def test_the_recall_tool_is_dropped_in_each_shape(jev_wasm):
    shapes, other = importlib.import_module("jev_wasm.hermes.shapes"), {"type": "web_search"}
    for ours in [{"function": {"name": "jev_recall"}}, {"name": "mcp__jev_recall"}]:
        among, alone = {"tools": [other, ours]}, {"tools": [ours], "tool_choice": "auto"}
        shapes.drop_tool(among, "jev_recall")
        shapes.drop_tool(alone, "jev_recall")
        assert (among, alone) == ({"tools": [other]}, {})
