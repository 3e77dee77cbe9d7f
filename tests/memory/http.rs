use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::refs;
use jev_testing::Scratch;

pub struct Server {
    process: Child,
    address: String,
    token: String,
}

impl Server {
    pub fn start(scratch: &Scratch) -> Server {
        let mut process = scratch
            .command()
            .args(["memory", "serve", "--port", "0"])
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let token = std::fs::read_to_string(scratch.path("home/http-token")).unwrap();
        Server { process, address: line.split('/').nth(2).unwrap().into(), token }
    }

    fn request(&self, operation: &str, body: &str) -> String {
        format!(
            "POST /v1/{operation} HTTP/1.1\r\nHost: {}\r\nAuthorization: Bearer {}\r\nConnection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.address,
            self.token,
            body.len()
        )
    }

    fn send(&self, request: &str) -> (u16, Value) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (
            reply[9..12].parse().unwrap(),
            serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap(),
        )
    }

    pub fn post(&self, operation: &str, arguments: Value) -> (u16, Value) {
        self.send(&self.request(operation, &arguments.to_string()))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn every_operation_is_served() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    let ok = |operation, arguments| {
        let (status, result) = server.post(operation, arguments);
        assert_eq!(status, 200, "{result}");
        result
    };
    let [kiln, glaze] = ["kiln", "glaze"].map(|text| ok("capture", json!({"content": text}))["ref"].clone());
    ok("link", json!({"source": glaze, "target": kiln, "relation": "depends_on"}));
    assert_eq!(json!(refs(&ok("retrieve", json!({"query": "kiln"})))), json!([kiln, glaze]));
    ok("pin", json!({"ident": glaze}));
    assert_eq!(json!(refs(&ok("page_fault", json!({"query": "kiln"})))), json!([glaze, kiln]));
    assert_eq!(ok("hydrate", json!({"ref": kiln, "offset": 1}))["text"], "iln");
    assert_eq!(ok("feature", json!({"ref": kiln})), json!({"ref": kiln, "feature": null}));
    assert_eq!(ok("prune_plan", json!({"session": "s", "harness": "pi", "goal": "g"}))["supported"], false);
    assert_eq!(ok("status", json!({}))["sources"], 2);

    for (operation, arguments, status) in [
        ("hydrate", json!({"ref": kiln, "verbatim": true}), 400),
        ("retrieve", json!({"query": "kiln", "use_jev": true}), 400),
        ("retrieve", json!({"workspace": "/"}), 400),
        ("retrieve", json!({"max_chars": 1}), 400),
        ("status", json!([]), 400),
        ("hydrate", json!({"ref": "src_0000000000000000"}), 404),
        ("enrich", json!({}), 404),
    ] {
        assert_eq!(server.post(operation, arguments).0, status, "{operation}");
    }
}

#[test]
fn only_a_local_program_with_the_token_is_served() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch);
    assert!(server.address.starts_with("127.0.0.1:"));
    let good = server.request("status", "");
    for (old, new, status) in [
        ("Host: 127.0.0.1", "Host: localhost", 200),
        ("Authorization", "X-Other", 401),
        (&server.token, &server.token[1..], 401),
        ("Host: 127.0.0.1", "Host: 127.0.0.1.example", 403),
        ("Connection", "Origin: null\r\nConnection", 403),
        ("POST", "GET", 405),
        ("application/json", "text/plain", 415),
        ("Content-Length: 0\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 411),
        ("Content-Length: 0", "Content-Length: 8388609", 413),
        ("Content-Length: 0\r\n\r\n", "Content-Length: 1\r\n\r\n{", 400),
    ] {
        assert_eq!(server.send(&good.replace(old, new)).0, status, "{new}");
    }
    assert_eq!(Server::start(&scratch).token, server.token);
}
