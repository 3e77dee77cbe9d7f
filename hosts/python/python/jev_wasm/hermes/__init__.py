"""The Hermes Agent plugin. Hermes finds it through the wheel's entry point."""

from typing import Any

from .. import recall_tool
from . import host
from .plugin import Plugin


def register(ctx: Any) -> None:
    plugin, tool = Plugin(), recall_tool()
    ctx.register_middleware("llm_request", plugin.on_request)
    ctx.register_middleware("llm_execution", plugin.on_execution)
    ctx.register_hook("post_api_request", plugin.on_reply)
    plugin.memory.register(ctx)
    ctx.register_tool(name=tool["name"], toolset="jev_wasm", schema=tool, handler=plugin.recall)
    ctx.register_command(
        "prune",
        handler=plugin.prune,
        description="Show what jev-wasm saves, approve more, or switch its profile",
        args_hint="[assess|apply|reset|on|off|lossless|balanced|lean]",
    )
    # Hermes takes one context engine, so the place is left to others unless the user chose ours.
    if host.context_engine() == "jev-wasm":
        from .context_engine import JudgedTrimming

        ctx.register_context_engine(JudgedTrimming())
