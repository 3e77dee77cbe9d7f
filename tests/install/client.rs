//! Both ends of a request through a proxy that `install` or `wrap` set up.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jev_testing::{Call, Format, Talk, listing};
use serde_json::{Value, json};

use super::upstream::{Received, respond, serve};

/// It echoes each request.
pub struct Gateway {
    pub url: String,
    paths: Arc<Mutex<Vec<String>>>,
    pings: Receiver<String>,
}

impl Gateway {
    pub fn new() -> Gateway {
        let paths = Arc::new(Mutex::new(Vec::new()));
        let (seen, (tell, pings)) = (paths.clone(), mpsc::channel());
        let url = serve(move |request, stream| {
            if request.json()["max_tokens"] == 0 {
                let _ = tell.send(request.header("x-claude-code-session-id").unwrap().into());
            }
            let usage = json!({"input_tokens": 1, "cache_creation_input_tokens": 900});
            let reply = json!({"usage": usage, "got": request.json()});
            seen.lock().unwrap().push(request.line);
            respond(stream, 200, "", reply.to_string());
        });
        Gateway { url, paths, pings }
    }

    /// The session that it is for.
    pub fn next_ping(&self) -> String {
        self.pings.recv_timeout(Duration::from_secs(60)).expect("no ping came")
    }

    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}

/// Sends a conversation with a repeat as Claude Code would, and returns the reply's body.
pub fn post(base_url: &str) -> String {
    post_with(base_url, "", json!({}))
}

/// With a key and a cache, so that it is worth pings.
pub fn post_in(base_url: &str, session: &str) {
    let headers = format!("x-api-key: {session}\r\nx-claude-code-session-id: {session}\r\n");
    post_with(base_url, &headers, json!({"max_tokens": 900, "cache_control": {"type": "ephemeral"}}));
}

/// `headers` are whole lines.
pub fn post_with(base_url: &str, headers: &str, mut body: Value) -> String {
    let read = Call::read("a.rs", &listing("a", 60));
    let talk = Talk::new("Look at a.rs.").call(read.clone()).busy(1).call(read);
    (body["model"], body["messages"]) = (json!("claude-opus-5-6"), json!(talk.render(Format::Anthropic)));
    let body = body.to_string();
    let address = base_url.trim_start_matches("http://");
    let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let mut stream = TcpStream::connect(host).unwrap();
    let headers =
        format!("{headers}host: {host}\r\nuser-agent: claude-cli/2.1.358\r\ncontent-length: {}", body.len());
    write!(stream, "POST {path}/v1/messages HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    String::from_utf8(Received::read(&mut BufReader::new(stream)).unwrap().body).unwrap()
}
