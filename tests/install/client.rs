//! Both ends of a request through a proxy that `install` or `wrap` set up.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use jev_testing::{Call, Format, Talk, listing};
use serde_json::json;

use super::upstream::{Received, respond, serve};

/// It echoes each request.
pub struct Gateway {
    pub url: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Gateway {
    pub fn new() -> Gateway {
        let paths = Arc::new(Mutex::new(Vec::new()));
        let seen = paths.clone();
        let url = serve(move |request, stream| {
            seen.lock().unwrap().push(request.line);
            respond(stream, 200, "", request.body);
        });
        Gateway { url, paths }
    }

    pub fn paths(&self) -> Vec<String> {
        self.paths.lock().unwrap().clone()
    }
}

/// Sends a conversation with a repeat as Claude Code would, and returns the reply's body.
pub fn post(base_url: &str) -> String {
    let read = Call::read("a.rs", &listing("a", 60));
    let talk = Talk::new("Look at a.rs.").call(read.clone()).busy(1).call(read);
    let body = json!({"model": "some-model", "messages": talk.render(Format::Anthropic)}).to_string();
    let address = base_url.trim_start_matches("http://");
    let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let mut stream = TcpStream::connect(host).unwrap();
    let headers = format!("host: {host}\r\nuser-agent: claude-cli/2.1.358\r\ncontent-length: {}", body.len());
    write!(stream, "POST {path}/v1/messages HTTP/1.1\r\n{headers}\r\n\r\n{body}").unwrap();
    String::from_utf8(Received::read(&mut BufReader::new(stream)).unwrap().body).unwrap()
}
