"""What the plugin must know of Hermes and is not told through the plugin interface."""

import os
from contextlib import closing
from typing import Any


def _terminal() -> Any:
    """The interactive CLI, if that is what runs."""
    from hermes_cli.plugins import get_plugin_manager

    return getattr(get_plugin_manager(), "_cli_ref", None)


def is_shared() -> bool:
    """Whether several people may be talking to this process."""
    if os.environ.get("JEV_PRUNE_HERMES_SINGLE_USER") == "1":
        return False
    # Importing the gateway sets the variable, and the CLI imports it to send a message.
    return os.environ.get("_HERMES_GATEWAY") == "1" and _terminal() is None


def current_session() -> str:
    """The session in which a command was typed."""
    from gateway.session_context import get_session_env

    # The terminal knows better: starting a subagent overwrites the variable.
    return str(getattr(_terminal(), "session_id", None) or get_session_env("HERMES_SESSION_ID"))


def context_engine() -> object:
    """The name that config.yaml gives."""
    from hermes_cli.config import cfg_get, load_config

    return cfg_get(load_config(), "context", "engine")


def stored_history(session: str) -> list[Any]:
    """In the chat format, whatever the API mode."""
    from hermes_state import SessionDB

    with closing(SessionDB(read_only=True)) as database:
        messages = database.get_messages_as_conversation(session)
    # Where Hermes added to what the user typed, that is what it sends.
    return [
        {**message, "content": message.get("api_content") or message.get("content")} for message in messages
    ]
