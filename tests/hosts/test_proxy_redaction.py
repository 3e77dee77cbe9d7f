"""A redacting stage holds on every route that carries results, also where the proxy edits nothing else."""

import http.client
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

KEY = "sk-" + "planted0fake" * 3


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def address(request, cli, target, home):
    (home / "config.toml").write_text("deadline_ms = 60000")
    subprocess.run([cli, "stage", "add", target / "dist/examples/redact.wasm"], check=True)
    with HTTPServer(("127.0.0.1", 0), Echo) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        command = [cli, "proxy", "--port=0", f"--upstream=http://127.0.0.1:{upstream.server_port}"]
        command += getattr(request, "param", [])
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            yield re.search(r"//([\d.:]+)", proxy.stdout.readline())[1]
            proxy.kill()
        upstream.shutdown()


def post(address, route, body, **headers):
    connection = http.client.HTTPConnection(address)
    connection.request("POST", f"/v1/{route}", body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read().decode()


@pytest.mark.parametrize("address", [[], ["--dry-run"]], indirect=True)
def test_no_shape_of_output_carries_the_key(address):
    text = f"key={KEY}\nport=80"
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    items = [
        {"type": "function_call_output", "call_id": "a", "output": text},
        {"type": "shell_call_output", "call_id": "b", "output": [{"stdout": "", "stderr": text}]},
        {"type": "apply_patch_call_output", "call_id": "c", "status": "failed", "output": text},
        {"type": "mcp_call", "id": "d", "name": "env", "arguments": "{}", "output": text},
        {"type": "future_call_output", "call_id": "e", "parts": [{"anything": text}]},
    ]
    blocks = [
        {"type": "tool_result", "tool_use_id": "f", "content": [document]},
        {"type": "mcp_tool_result", "tool_use_id": "g", "content": [{"type": "text", "text": text}]},
        {"type": "tool_result", "tool_use_id": "h", "caller": {"type": "program"}, "content": text},
    ]
    bodies = [("responses", {"input": [item]}) for item in items]
    bodies += [("messages", {"messages": [{"role": "user", "content": [block]}]}) for block in blocks]
    for route, body in bodies:
        status, sent = post(address, route, json.dumps(body))
        assert (status, "port=80" in sent, KEY in sent) == (200, True, False), (body, sent)


def test_what_cannot_be_checked_is_not_sent(address):
    body = json.dumps({"input": [{"type": "function_call_output", "call_id": "a", "output": KEY}]})
    for route, text, headers in [
        ("responses", body + ",", {}),
        ("responses", body, {"content-encoding": "compress"}),
        ("responses", body, {"content-md5": "signed"}),
        ("batches", body, {}),
    ]:
        status, answer = post(address, route, text, **headers)
        assert (status, KEY in answer, "could not check it" in answer) == (400, False, True), answer
    assert post(address, "embeddings", '{"input": "plain"}')[0] == 200


def test_no_route_carries_the_key(address):
    for number, (route, fields) in enumerate(
        [
            ("responses", {}),
            ("responses", {"previous_response_id": "never seen"}),
            ("responses", {"truncation": "auto"}),
            ("responses/input_tokens", {}),
            ("responses/compact", {}),
        ]
    ):
        output = {"type": "function_call_output", "call_id": f"c{number}", "output": f"key={KEY}\nport=80"}
        connection = http.client.HTTPConnection(address)
        connection.request("POST", f"/v1/{route}", json.dumps({**fields, "input": [output]}))
        sent = connection.getresponse().read().decode()
        assert "port=80" in sent
        assert KEY not in sent, (route, fields)
