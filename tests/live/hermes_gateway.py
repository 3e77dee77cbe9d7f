"""Run by Hermes' interpreter: drives the plugin through Hermes' own dispatch, as its gateway does for
two people. Prints what came back, as JSON."""

import copy
import json
import os
import re

import gateway.run  # noqa: F401
from hermes_cli.middleware import apply_llm_request_middleware
from hermes_cli.plugins import discover_plugins, get_plugin_command_handler
from model_tools import handle_function_call


def send(session, messages, api_mode="chat_completions"):
    request = {"messages": messages, "tools": [{"type": "function", "function": {"name": "jev_recall"}}]}
    before = copy.deepcopy(request)
    sent = apply_llm_request_middleware(request, session_id=session, api_mode=api_mode).payload["messages"]
    assert request == before
    return sent


def building(name):
    call = {
        "id": "c",
        "type": "function",
        "function": {"name": "terminal", "arguments": '{"command": "make"}'},
    }
    log = "".join(f"step {step} of {name}'s build went by quietly\n" for step in range(900))
    return [
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": log},
    ]


discover_plugins()
note = send("first", building("first"))[-1]["content"]
send("second", building("second"))
asked = {"ref": re.search(r"\b[0-9a-f]{10}\b", note)[0], "pattern": "step 450 ", "session_id": "first"}
answers = {
    name: handle_function_call("jev_recall", dict(asked), session_id=name) for name in ("first", "second")
}

not_json = [{"role": "user", "content": b"bytes"}]
answers["left alone"] = all(
    send("third", not_json, api_mode) == not_json for api_mode in ["chat_completions", "bedrock_converse"] * 2
)

answers["shared"] = get_plugin_command_handler("prune")("off")
os.environ["JEV_PRUNE_HERMES_SINGLE_USER"] = "1"
answers["single"] = get_plugin_command_handler("prune")("")
print(json.dumps(answers))
