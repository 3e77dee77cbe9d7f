"""strict.py at the addresses of Vertex and Bedrock, and a strict Gemini. It is run as model.py is."""

import base64
import hashlib
import itertools
import json
import re
import struct
import sys
import time
import zlib
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote

import model
import strict
from strict import RefusedError, require

BEDROCK_KEY = "a-bedrock-key"
VERTEX = r"/v1/projects/[\w-]+/locations/[\w-]+/publishers/anthropic/models/([^/@]+).*:(streamR|r)awPredict"
BEDROCK = r"/model/(?:\w+\.)?anthropic\.([^/]+)/invoke(-with-response-stream)?"
GEMINI = r"/v1beta1?/(?:publishers/google/)?models/([^/]+):(streamG|g)enerateContent"
UNSIGNED = "skip_thought_signature_validator"


def parts_of(content, kind):
    return [part[kind] for part in content["parts"] if kind in part]


def gemini_results(contents):
    answers = [answer for content in contents for answer in parts_of(content, "functionResponse")]
    return ["\n".join(answer["response"].values()) for answer in answers]


def gemini_tools(body):
    return [
        tool["name"] for group in body.get("tools") or [] for tool in group.get("functionDeclarations", [])
    ]


def signature(call):
    """It covers the call alone: Gemini does not bind it to what came before."""
    return base64.b64encode(
        hashlib.sha256(json.dumps([call["name"], call["args"]]).encode()).digest()
    ).decode()


def check_gemini(body):
    awaited = []
    for content in body["contents"]:
        require(
            content["role"] in ("user", "model") and content["parts"], "a content has no role or no parts"
        )
        answers = parts_of(content, "functionResponse")
        require([answer["name"] for answer in answers] == awaited, "calls and responses do not pair")
        require(all(isinstance(answer["response"], dict) for answer in answers), "a response is no object")
        require(all(text.strip() for text in gemini_results([content])), "blank text")
        calls = [part for part in content["parts"] if "functionCall" in part]
        for first in calls[:1]:
            valid = (signature(first["functionCall"]), UNSIGNED)
            require(first.get("thoughtSignature") in valid, "a call lacks its thought signature")
        awaited = [call["functionCall"]["name"] for call in calls]
    require(not awaited, "calls and responses do not pair")


def gemini_call(action, body):
    match action:
        case "read":
            return {"name": "read_file", "args": {"file_path": "inventory.py"}}
        case "recall":
            [name] = [name for name in gemini_tools(body) if name.endswith("jev_recall")]
            [*_, ref] = re.findall(r"jev_recall ref (\w+)", "".join(gemini_results(body["contents"])))
            return {"name": name, "args": {"ref": ref, "pattern": model.RECALLED}}
    _, arguments, _ = strict.tool_call(action, {"tools": [{"name": "Bash"}]}, None)
    return {"name": "run_shell_command", "args": arguments}


def gemini_parts(body):
    """The next step of the script that the user named last."""
    contents, script, start = body["contents"], None, 0
    for at, content in enumerate(contents):
        if tags := re.findall(r"\[\[(\w+)]]", "".join(parts_of(content, "text"))):
            script, start = tags[-1], at
    done = len(gemini_results(contents[start:]))
    for step in strict.SCRIPTS[script] if script and gemini_tools(body) else []:
        if done <= 0:
            first, *others = [gemini_call(action, body) for action in step]
            signed = {"functionCall": first, "thoughtSignature": signature(first)}
            return [signed, *({"functionCall": call} for call in others)]
        done -= len(step)
    return [{"text": f"The {script} script is done."}]


class Clouds(strict.Provider):
    def generate(self, body):
        """Gemini caches by itself, and reports how much of the prompt it had."""
        entry = {"at": time.time(), "transport": "gemini", "refusal": None, "missed": False, "usage": None}
        with self.lock:
            try:
                check_gemini(body)
                prompt = [json.dumps(content) for content in body["contents"]]
                prefixes = list(itertools.accumulate(prompt))
                read = max((len(prefix) // 4 for prefix in prefixes if prefix in self.cache), default=0)
                self.cache.add(prefixes[-1])
                tokens = len(prefixes[-1]) // 4
                entry["usage"] = {"input": tokens, "cache_read": read, "cache_write": 0, "output": 25}
                usage = {"promptTokenCount": tokens, "cachedContentTokenCount": read}
                candidate = {
                    "content": {"role": "model", "parts": gemini_parts(body)},
                    "finishReason": "STOP",
                }
                output = {"candidatesTokenCount": 20, "thoughtsTokenCount": 5, "totalTokenCount": tokens + 25}
                return {"candidates": [candidate], "usageMetadata": usage | output}
            except RefusedError as error:
                entry["refusal"] = str(error)
                raise
            finally:
                with self.log.open("a") as file:
                    file.write(json.dumps({**entry, "body": body}) + "\n")


def aws_frame(event):
    """One message of AWS's event stream."""
    named = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


def reply(provider, path, headers, body):
    """The content type and the bytes, or None for an unknown path."""

    def as_events(events):
        return "text/event-stream", "".join(map(model.event_text, events)).encode()

    def as_json(whole):
        return "application/json", json.dumps(whole).encode()

    def claude(cloud, name, version):
        require("model" not in body and body["anthropic_version"] == version, f"not a body for {cloud}")
        return provider.answer("messages", {**body, "model": name}, cloud)

    if found := re.fullmatch(GEMINI, path):
        whole = provider.generate(body)
        return as_json(whole) if found[2] == "g" else as_events([whole])
    if found := re.fullmatch(VERTEX, path):
        whole, events = claude("vertex", found[1], "vertex-2023-10-16")
        return as_events(events) if body.get("stream") else as_json(whole)
    if found := re.fullmatch(BEDROCK, path):
        require(headers["authorization"] == f"Bearer {BEDROCK_KEY}", "the key is wrong")
        whole, events = claude("bedrock", found[1], "bedrock-2023-05-31")
        frames = b"".join(map(aws_frame, events))
        return ("application/vnd.amazon.eventstream", frames) if found[2] else as_json(whole)
    return None


def serve(provider):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            try:
                status, answer = 200, reply(provider, unquote(self.path.split("?")[0]), self.headers, body)
            except RefusedError as error:
                status, answer = (
                    400,
                    ("application/json", json.dumps({"error": {"message": str(error)}}).encode()),
                )
            if not answer:
                return self.send_error(404)
            self.send_response(status)
            self.send_header("content-type", answer[0])
            self.end_headers()
            self.wfile.write(answer[1])

        def do_GET(self):
            self.send_error(404)

        def log_message(self, *_):
            pass

    model.listen(Handler)


if __name__ == "__main__":
    if "--own-network" in sys.argv:
        model.raise_loopback()
    serve(Clouds(Path(sys.argv[1]), Path(sys.argv[2])))
