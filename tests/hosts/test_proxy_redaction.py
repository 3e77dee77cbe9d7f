"""A redacting stage holds on every route that carries results, also where the proxy edits nothing else."""

import http.client
import json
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
def address(cli, target, home):
    (home / "config.toml").write_text("deadline_ms = 60000")
    subprocess.run([cli, "stage", "add", target / "dist/examples/redact.wasm"], check=True)
    with HTTPServer(("127.0.0.1", 0), Echo) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        command = [cli, "proxy", "--port=0", f"--upstream=http://127.0.0.1:{upstream.server_port}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            yield proxy.stdout.readline().split("//")[1].strip()
            proxy.kill()
        upstream.shutdown()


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
