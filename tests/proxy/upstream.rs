//! A server on loopback that does with each request whatever the test says, down to the bytes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::Value;

#[derive(Debug, Clone, Default)]
pub struct Received {
    /// Such as `POST /v1/messages`.
    pub line: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Received {
    /// A request, or a reply of known length. None if the connection ends first.
    pub fn read(stream: &mut impl BufRead) -> Option<Received> {
        let mut lines = stream.by_ref().lines().map_while(Result::ok);
        let line = lines.next()?.trim_end_matches(" HTTP/1.1").into();
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into()));
        let mut received = Received { line, headers: lines.map_while(header).collect(), body: Vec::new() };
        received.body =
            vec![0; received.header("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut received.body).ok().map(|()| received)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// `headers` are whole lines.
pub fn respond(stream: &mut TcpStream, status: u16, headers: &str, body: impl AsRef<[u8]>) {
    let head = format!("HTTP/1.1 {status} \r\n{headers}content-length: {}\r\n\r\n", body.as_ref().len());
    let _ = stream.write_all(&[head.as_bytes(), body.as_ref()].concat());
}

pub fn begin_stream(stream: &mut TcpStream) {
    let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
    stream.write_all(head.as_bytes()).unwrap();
}

/// An empty one ends the stream.
pub fn send_chunk(stream: &mut TcpStream, text: &str) {
    let _ = stream.write_all(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes());
}

pub fn wait_for_close(stream: &mut TcpStream) {
    let _ = stream.read_to_end(&mut Vec::new());
}

/// Returns its address.
pub fn serve(answer: impl Fn(Received, &mut TcpStream) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                stream.set_nodelay(true).unwrap();
                let mut stream = BufReader::new(stream);
                while let Some(request) = Received::read(&mut stream) {
                    answer(request, stream.get_mut());
                }
            });
        }
    });
    url
}
