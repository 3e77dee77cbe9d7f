"""A provider on loopback that is as strict as the real ones are documented to be.

It refuses unpaired calls and blank text, signs thinking over all that came before it, and keeps a
prompt cache. It is run as model.py is. Each line of its log also has the request's `refusal`, and
whether it `missed` the cache that the request before it in its conversation left.
"""

import base64
import hashlib
import itertools
import json
import re
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import model

BOUND_MODEL = "claude-opus-5-5"
LOOKBACK_POSITIONS = 20
CALLS = ("function_call", "custom_tool_call")
NOT_PROMPT = ("id", "status", "internal_chat_message_metadata_passthrough")
SOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
BATCHES = itertools.count()
SCRIPTS = {
    "look": [["read"], ["list"], ["show"], ["read", "list"], ["show"]],
    "glance": [["read"], ["list"]],
    "delegate": [["show"], ["subagent", "subagent"]],
    "flood": [["flood"], ["recall"]],
    "build": [["make", "make"]] * 3 + [["list"]] * 10,
    "survey": [["read", "read"], ["show"], ["flood"]],
    "recall": [["recall"]],
    "recheck": [["list"], ["make"]],
    "long": [["read"], ["flood"], ["list", "read"], ["flood"]] * 20,
}


class RefusedError(Exception):
    pass


def require(holds, problem):
    if not holds:
        raise RefusedError(problem)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(member) for key, member in value.items() if key != "cache_control"}
    return [unmarked(member) for member in value] if isinstance(value, list) else value


def prefixes(body):
    """Each position of the prompt in order, with the hash and the tokens of all up to and including it."""
    # A deferred tool joins the prompt only where a block adds it.
    positions = [
        [tool for tool in body.get("tools") or [] if not tool.get("defer_loading")],
        body.get("instructions"),
    ]
    # Claude Code's attribution is no part of the prompt.
    positions += [block for block in blocks(body.get("system")) if "billing-header" not in block["text"]]
    for item in model.history(body):
        if "max_tokens" in body:
            positions += [{"role": item["role"], **block} for block in blocks(item["content"])]
        else:
            positions.append(
                {key: item[key] for key in item if key not in NOT_PROMPT and item[key] is not None}
            )
    digest, size = hashlib.sha256(body["model"].encode()), 0
    for position in positions:
        text = json.dumps(unmarked(position), sort_keys=True)
        digest.update(text.encode())
        size += len(text)
        yield position, digest.hexdigest(), size // 4


def check_anthropic(body):
    awaited = []
    for message in body["messages"]:
        content = blocks(message["content"])
        answers = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(sorted(answers) == sorted(awaited), "tool_use and tool_result blocks do not pair")
        require(
            all(block["type"] == "tool_result" for block in content[: len(answers)]), "results come first"
        )
        inner = [part for block in content if "tool_use_id" in block for part in blocks(block["content"])]
        require(all(part["text"].strip() for part in content + inner if part["type"] == "text"), "blank text")
        awaited = [block["id"] for block in content if block["type"] == "tool_use"]
    require(not awaited, "tool_use and tool_result blocks do not pair")
    if body["model"] == BOUND_MODEL:
        check_thinking(body)
    if body["max_tokens"] == 0:
        require(not body.get("stream"), "a request for no output cannot stream")
        require(body.get("thinking", {}).get("type") != "enabled", "a thinking budget needs output")


def is_thinking(position):
    return isinstance(position, dict) and position.get("type") == "thinking"


def signatures(body):
    """Each thinking block with the signature that it must have, and then None with the next reply's.

    One covers all before it but thinking, and names the block that was last before it.
    """
    digest, last = hashlib.sha256(), "none"
    for position, _, _ in prefixes(body):
        if is_thinking(position):
            yield position, (digest.hexdigest(), last)
            last = position["signature"][:8]
        else:
            digest.update(json.dumps(unmarked(position), sort_keys=True).encode())
    yield None, (digest.hexdigest(), last)


def check_thinking(body):
    *present, _ = signatures(body)
    for block, (prefix, before) in present:
        signed, named = block["signature"].split("-")
        require(signed == prefix, "the thinking block is bound to a different conversation")
        require(before in ("none", named), "thinking is missing from the middle")
    for message in reversed(body["messages"]):
        kinds = [block["type"] for block in blocks(message["content"])]
        if message["role"] == "assistant" and "tool_use" not in kinds:
            break
        require(message["role"] != "assistant" or "thinking" in kinds, "the turn in progress lacks thinking")


def check_chat(body):
    awaited = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            require(message["tool_call_id"] in awaited, "a tool message has no call")
            require(model.text_of(message["content"]).strip(), "blank text")
            awaited.remove(message["tool_call_id"])
        else:
            require(not awaited, "a call has no tool message")
            awaited = {call["id"] for call in message.get("tool_calls") or []}
    require(not awaited, "a call has no tool message")


def check_responses(body):
    awaited = set()
    for item, follower in itertools.pairwise([*body["input"], {}]):
        if item.get("type") == "reasoning":
            require(is_models(follower), "a reasoning item lacks the item that followed it")
        elif item.get("type") in CALLS:
            awaited.add(item["call_id"])
        elif "output" in item:
            require(item["call_id"] in awaited, "an output has no call")
            require(model.text_of(item["output"]).strip(), "blank text")
            awaited.remove(item["call_id"])
    require(not awaited, "a call has no output")


def tools_of(body):
    """Each tool's namespace, by name. Codex lists them in an item for its newer models."""
    lists = [holder.get("tools") or [] for holder in (body, *model.history(body))]
    return {
        member.get("name", ""): tool["name"] if "tools" in tool else None
        for tool in itertools.chain(*lists)
        for member in tool.get("tools", [tool.get("function", tool)])
    }


def tool_call(action, body, project):
    """The name and arguments, as this client's tools spell them, and their namespace."""
    tools = tools_of(body)

    def shell(command):
        if "process" in tools:
            return "exec", {"command": command}, None
        if "exec" in tools:
            return "exec", f"text((await tools.exec_command({json.dumps({'cmd': command})})).output)", None
        return (
            ("Bash", {"command": command}, None)
            if "Bash" in tools
            else ("exec_command", {"cmd": command}, None)
        )

    match action:
        case "read" if "Read" in tools:
            return "Read", {"file_path": str(project / "inventory.py")}, None
        case "read" if "read" in tools:
            return "read", {"path": str(project / "inventory.py")}, None
        case "read" | "show":
            return shell("cat inventory.py")
        case "list":
            return shell("ls")
        case "flood":
            return shell(f"seq -f '{model.FLOOD_LINE.format('%g')}' {model.FLOOD_LINES // 2 + 100}")
        case "make":
            return shell(f"seq -f 'part %g of batch {next(BATCHES)} went by quietly' 60")
        case "recall":
            [name] = [name for name in tools if name.endswith("jev_recall")]
            [*_, ref] = re.findall(r"jev_recall ref (\w+)", "".join(model.results(model.history(body))))
            return name, {"ref": ref, "pattern": model.RECALLED}, tools[name]
        case "subagent":
            task = {"description": "Look", "prompt": "[[look]]", "subagent_type": "general-purpose"}
            return "Agent", {**task, "run_in_background": False}, None


def decide(body, project, number):
    """The reply's prose or None, and its calls. Either names the request that it answers."""
    items, script, start = model.history(body), None, 0
    for at, item in enumerate(items):
        if item.get("role") == "user" and (
            tags := re.findall(r"\[\[(\w+)]]", model.text_of(item["content"]))
        ):
            script, start = tags[-1], at
    done = len(model.results(items[start:]))
    for step in SCRIPTS[script] if script and tools_of(body) else []:
        if done <= 0:
            return None, [
                (f"reply{number}x{at}", *tool_call(act, body, project)) for at, act in enumerate(step)
            ]
        done -= len(step)
    return f"The {script} script is done. (reply{number}x)", []


class Provider:
    def __init__(self, project, log):
        self.project, self.log, self.lock = project, log, threading.Lock()
        self.numbers = itertools.count(1)
        self.cache, self.left_by, self.stored = set(), {}, {}

    def answer(self, route, body, transport):
        """The whole reply, and the events that stream it."""
        entry = {"at": time.time(), "transport": transport, "refusal": None, "missed": False, "usage": None}
        with self.lock:
            try:
                if previous := body.get("previous_response_id"):
                    require(previous in self.stored, "no response has that id")
                    body = {**body, "input": self.stored[previous] + body["input"]}
                    entry["transport"] += ", continued"
                {"messages": check_anthropic, "completions": check_chat, "responses": check_responses}[route](
                    body
                )
                return self.reply(route, body, entry)
            except RefusedError as error:
                entry["refusal"] = str(error)
                raise
            finally:
                with self.log.open("a") as file:
                    file.write(json.dumps({**entry, "body": body}) + "\n")

    def use_cache(self, route, body, number, entry):
        """Entries are written at breakpoints, and found only near one. OpenAI sets its own."""
        positions = list(prefixes(body))
        marks = [
            at for at, (position, _, _) in enumerate(positions) if '"cache_control"' in json.dumps(position)
        ]
        marks += [len(positions) - 1] if route != "messages" or "cache_control" in body else []
        near = [found for at in marks for found in positions[max(0, at - LOOKBACK_POSITIONS) : at + 1]]
        read = max((tokens for _, key, tokens in near if key in self.cache), default=0)
        self.cache |= {positions[at][1] for at in marks}
        self.left_by[number] = max((positions[at][2] for at in marks), default=0)
        earlier = re.findall(
            r"reply(\d+)x", json.dumps([item for item in model.history(body) if is_models(item)])
        )
        entry["missed"] = bool(earlier) and read < self.left_by[int(earlier[-1])]
        written = self.left_by[number] - read
        entry["usage"] = {"input": positions[-1][2], "cache_read": read, "cache_write": written, "output": 20}

    def reply(self, route, body, entry):
        number = next(self.numbers)
        self.use_cache(route, body, number, entry)
        tokens, read, written, _ = entry["usage"].values()
        prose, calls = decide(body, self.project, number) if body.get("generate", True) else (None, [])
        shape = {"messages": model.anthropic, "completions": model.chat, "responses": model.responses}[route]
        whole, events = shape(prose, [call[:3] for call in calls], number, tokens)
        details = {"cached_tokens": read, "cache_write_tokens": written}
        if route == "messages":
            cached = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
            whole["usage"] |= {"input_tokens": tokens - read - written, **cached}
            events[0]["message"]["model"] = whole["model"] = body["model"]
            *_, (_, signature) = signatures(body)
            think(whole, events, "-".join(signature))
            if body["max_tokens"] == 0:
                whole |= {"content": [], "stop_reason": "max_tokens"}
                whole["usage"]["output_tokens"] = entry["usage"]["output"] = 0
        elif route == "completions":
            whole["usage"]["prompt_tokens_details"] = details
        else:
            whole["usage"]["input_tokens_details"] = details
            for item, (_, _, arguments, namespace) in zip(whole["output"], calls, strict=False):
                if isinstance(arguments, str):
                    item |= {"type": "custom_tool_call", "input": json.loads(item.pop("arguments"))}
                item |= {"namespace": namespace} if namespace else {}
            if whole["output"]:
                reason(whole, events, number)
            self.stored[whole["id"]] = body["input"] + whole["output"]
        return whole, events


def is_models(item):
    return item.get("role") == "assistant" or item.get("type") in CALLS


def think(whole, events, signature):
    """Puts a signed thinking block first."""
    whole["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": signature})
    for event in events:
        event |= {"index": event["index"] + 1} if "index" in event else {}
    empty = {"type": "thinking", "thinking": "", "signature": ""}
    deltas = [
        {"type": "thinking_delta", "thinking": "Hm."},
        {"type": "signature_delta", "signature": signature},
    ]
    events[1:1] = [
        {"type": "content_block_start", "index": 0, "content_block": empty},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]


def reason(whole, events, number):
    """Puts a reasoning item first."""
    item = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"sealed{number}"}
    whole["output"].insert(0, item)
    for event in events:
        event |= {"output_index": event["output_index"] + 1} if "output_index" in event else {}
    events[1:1] = [
        {"type": f"response.output_item.{step}", "output_index": 0, "item": item}
        for step in ("added", "done")
    ]


def read_frame(stream):
    """A client's WebSocket message, or None when it closes."""
    head = stream.read(2)
    if len(head) < 2 or head[0] != 0x81:
        return None
    length = head[1] & 127
    if length > 125:
        length = int.from_bytes(stream.read(2 if length == 126 else 8), "big")
    mask = stream.read(4)
    return bytes(byte ^ key for byte, key in zip(stream.read(length), itertools.cycle(mask), strict=False))


def frame(event):
    text = json.dumps(event).ljust(126).encode()
    return struct.pack(">BBH", 0x81, 126, len(text)) + text


def serve(provider):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self, status, kind, text):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def do_POST(self):
            raw, route = (
                self.rfile.read(int(self.headers["content-length"])),
                self.path.split("?")[0].split("/")[-1],
            )
            if route not in ("messages", "completions", "responses"):
                return self.send_error(404)
            body = json.loads(raw)
            try:
                whole, events = provider.answer(route, body, "http")
            except RefusedError as error:
                refusal = {"type": "error", "error": {"type": "invalid_request_error", "message": str(error)}}
                return self.respond(400, "application/json", json.dumps(refusal))
            if body.get("stream"):
                return self.respond(200, "text/event-stream", "".join(map(model.event_text, events)))
            self.respond(200, "application/json", json.dumps(whole))

        def do_GET(self):
            if not (key := self.headers["sec-websocket-key"]):
                return self.send_error(404)
            accept = base64.b64encode(hashlib.sha1((key + SOCKET_GUID).encode()).digest()).decode()
            self.send_response(101)
            for header in (
                ("connection", "Upgrade"),
                ("upgrade", "websocket"),
                ("sec-websocket-accept", accept),
            ):
                self.send_header(*header)
            self.end_headers()
            self.close_connection = True
            while message := read_frame(self.rfile):
                try:
                    _, events = provider.answer("responses", json.loads(message), "socket")
                except RefusedError as error:
                    events = [{"type": "error", "status": 400, "error": {"message": str(error)}}]
                self.wfile.write(b"".join(map(frame, events)))

        def log_message(self, *_):
            pass

    model.listen(Handler)


if __name__ == "__main__":
    if "--own-network" in sys.argv:
        model.raise_loopback()
    serve(Provider(Path(sys.argv[1]), Path(sys.argv[2])))
