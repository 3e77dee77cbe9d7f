"""A scripted model on loopback, which speaks OpenAI chat, OpenAI Responses and Anthropic Messages.

It keeps no state: the newest "[[name]]" in a user message picks a script, and the number of tool
results after it picks the step. Run as `model.py PROJECT LOG [--own-network]`, it prints its port,
appends each request to LOG as a line of JSON, and ends when its stdin closes.
"""

import fcntl
import itertools
import json
import re
import socket
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SUMMARY = "## Objective\n- Review the inventory module\n\n## Next Move\n- None"
# Each step is a list of calls. The model answers in prose after the last.
SCRIPTS = {
    "look": [["read"], ["read"], ["range"]],
    "edit": [["read"], ["edit"], ["read", "range"], ["shell"]],
    "flood": [["flood"]],
    "recall": [["recall"]],
    "remember": [["retrieve"]],
    "delegate": [["read"], ["subagent"]],
    "chat": [],
    "overflow": [["read"]],
    "ramble": [],
    "rest": [],
    "burst": [],
    "crowd": [],
    "cram": [["read"]],
}
FULL_CONTEXT_TOKENS = 199_000
# Just over the size at which Pi compacts.
CROWDED_CONTEXT_TOKENS = 184_000
RAMBLING = "It was a long day at the warehouse. "
FLOOD_LINES = 900
FLOOD_LINE = "step {} of the build went by quietly"
RECALLED = FLOOD_LINE.format(450)


def text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or "" for part in content or [])


def history(body):
    return body.get("messages") or body.get("input") or []


def results(items):
    """The text of each tool result, in any of the three shapes."""
    found = []
    for item in items:
        if item.get("role") == "tool":
            found.append(text_of(item["content"]))
        elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
            found.append(text_of(item["output"]))
        elif isinstance(item.get("content"), list):
            blocks = [block for block in item["content"] if block.get("type") == "tool_result"]
            found += [text_of(block["content"]) for block in blocks]
    return found


def tools_of(body):
    """Each tool's JSON Schema, by name."""
    tools = [tool.get("function", tool) for tool in body.get("tools") or []]
    return {tool["name"]: tool.get("parameters") or tool.get("input_schema") or {} for tool in tools}


def tool_call(action, body, project):
    """The name and arguments for an action, as this harness's tools spell them."""
    tools, file = tools_of(body), str(project / "inventory.py")

    def call(names, *arguments):
        """Each argument is its possible names, then its value. One that the tool lacks is left out."""
        name = next(name for name in names if name in tools)
        known = tools[name].get("properties", {})
        return name, {key: value for *keys, value in arguments for key in keys if key in known}

    def shell(command):
        return call(["bash", "shell", "terminal"], ("command", command), ("description", "Run a check"))

    path = ("path", "filePath", file)
    old, new = "OFFSET = 7", "OFFSET = 8"
    match action:
        case "read":
            return call(["read", "read_file"], path)
        case "range":
            return call(["read", "read_file"], path, ("offset", 5), ("limit", 30))
        case "shell":
            return shell("wc -l inventory.py")
        case "flood":
            return shell(f"seq -f '{FLOOD_LINE.format('%g')}' {FLOOD_LINES}")
        case "edit":
            edits = ("edits", [{"oldText": old, "newText": new}])
            strings = ("oldString", "old_string", old), ("newString", "new_string", new)
            return call(["edit", "patch"], path, ("mode", "replace"), edits, *strings)
        case "recall":
            refs = re.findall(r"jev_recall\W+(?:ref\W+)?([0-9a-f]{6,})", "".join(results(history(body))))
            return "jev_recall", {"ref": refs[-1] if refs else "none", "pattern": RECALLED}
        case "retrieve":
            return call([name for name in tools if name.endswith("jev_retrieve")], ("query", "step 450"))
        case "subagent":
            task = ("prompt", "goal", "[[look]] Look at the file.")
            kind = ("subagent_type", "agent", "general")
            return call(["task", "subagent", "delegate_task"], task, ("description", "Look"), kind)


def is_summary_request(body):
    users = [item for item in history(body) if item.get("role") == "user"]
    return not tools_of(body) or bool(re.search("summar(y|ize)", text_of(users[-1]["content"]), re.I))


def decide(body, project, number):
    """The reply's prose or None, and its calls as (id, name, arguments)."""
    if is_summary_request(body):
        return SUMMARY, []
    items, script, start = history(body), "chat", 0
    for at, item in enumerate(items):
        if item.get("role") == "user" and (tags := re.findall(r"\[\[(\w+)]]", text_of(item["content"]))):
            script, start = tags[-1], at
    done = len(results(items[start:]))
    for step in SCRIPTS[script]:
        if done <= 0:
            return None, [(f"{number}x{at}", *tool_call(act, body, project)) for at, act in enumerate(step)]
        done -= len(step)
    return f"{RAMBLING * 1000 * (script == 'ramble')}The {script} script is done.", []


def judge(body):
    """As an evaluator that finds nothing needed."""
    answers = {name: {"type": "noul", "noul": 0.0} for name in body["questions"]}
    return {"model": body["model"], "answers": answers}


def chat(prose, calls, number, tokens):
    """Like the next two, returns the whole reply, and the events that stream it."""
    message = {"role": "assistant", "content": prose}
    for index, (call, name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        entry = {"index": index, "id": f"call_{call}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    base = {"id": f"chatcmpl-{number}", "created": 1, "model": "mock-1"}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 20, "total_tokens": tokens + 20}
    chunk = {**base, "object": "chat.completion.chunk"}
    return {**base, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**end, "delta": {}}], "usage": usage},
        "[DONE]",
    ]


def anthropic(prose, calls, number, tokens):
    content = [{"type": "text", "text": prose}] if prose else []
    content += [{"type": "tool_use", "id": f"toolu_{c}", "name": n, "input": a} for c, n, a in calls]
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    usage = {"input_tokens": tokens, "output_tokens": 20}
    base = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock-1", "usage": usage}
    events = [{"type": "message_start", "message": {**base, "content": [], "stop_reason": None}}]
    for index, block in enumerate(content):
        if prose:
            empty, delta = {"text": ""}, {"type": "text_delta", "text": prose}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": {**block, **empty}},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**base, **stop, "content": content}, events


def responses(prose, calls, number, tokens):
    part = {"type": "output_text", "text": prose, "annotations": []}
    output = [{"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]}] * bool(
        prose
    )
    for call, name, arguments in calls:
        ids = {"id": f"fc_{call}", "call_id": f"call_{call}"}
        output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)})
    output = [{**item, "status": "completed"} for item in output]
    base = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "mock-1"}
    events = [{"type": "response.created", "response": {**base, "status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if prose else {"arguments": ""}
        events.append({"type": "response.output_item.added", **at, "item": {**item, **empty}})
        if prose:
            at["content_index"] = 0
            events.append({"type": "response.content_part.added", **at, "part": {**part, "text": ""}})
        kind = "output_text" if prose else "function_call_arguments"
        events.append({"type": f"response.{kind}.delta", **at, "delta": prose or item["arguments"]})
        events.append({"type": "response.output_item.done", **at, "item": item})
    usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
    whole = {**base, "status": "completed", "output": output, "usage": usage}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def event_text(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def serve(project, log):
    numbers = itertools.count(1)
    shapes = {"completions": chat, "messages": anthropic, "responses": responses}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        def do_POST(self):
            raw = self.rfile.read(int(self.headers["content-length"]))
            if self.path.endswith("/systemone"):
                with log.with_name("judged.jsonl").open("ab") as file:
                    file.write(raw + b"\n")
                self.send_response(200)
                self.end_headers()
                return self.wfile.write(json.dumps(judge(json.loads(raw))).encode())
            shape = shapes.get(self.path.split("?")[0].rsplit("/")[-1])
            if not shape:
                return self.send_error(404)
            body, number = json.loads(raw), next(numbers)
            with log.open("ab", buffering=0) as file:
                file.write(json.dumps({"at": time.time(), "body": body}).encode() + b"\n")
            if "[[burst]]" in text_of(history(body)[-1].get("content")):
                self.send_response(400)
                self.end_headers()
                return self.wfile.write(b'{"error": {"message": "Your input exceeds the context window"}}')
            prose, calls = decide(body, project, number)
            # A full context makes the harness compact.
            tokens = {
                "The overflow script is done.": FULL_CONTEXT_TOKENS,
                "The crowd script is done.": CROWDED_CONTEXT_TOKENS,
            }.get(prose, len(raw) // 4)
            if calls and "[[cram]]" in text_of(history(body)[-1].get("content")):
                tokens = CROWDED_CONTEXT_TOKENS
            whole, events = shape(prose, calls, number, tokens)
            self.send_response(200)
            self.send_header(
                "content-type", "text/event-stream" if body.get("stream") else "application/json"
            )
            self.end_headers()
            reply = "".join(map(event_text, events)) if body.get("stream") else json.dumps(whole)
            self.wfile.write(reply.encode())

        def log_message(self, *_):
            pass

    listen(Handler)


def listen(handler):
    """Prints the port, and serves until stdin closes."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


def raise_loopback():
    """A new network namespace has only this interface, and it is down."""
    set_interface_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_interface_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    if "--own-network" in sys.argv:
        raise_loopback()
    serve(Path(sys.argv[1]), Path(sys.argv[2]))
