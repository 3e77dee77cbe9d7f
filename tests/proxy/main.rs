//! The real `jev-wasm proxy`, between a client and an upstream that are both ours.

mod batches;
mod clouds;
mod conversations;
mod faults;
mod judging;
mod pings;
mod receipts;
mod sockets;
mod transport;
mod upstream;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use upstream::{Received, respond, serve};

use jev_testing::{Call, Format, Scratch, Talk, listing, sent};

const PATIENCE: Duration = Duration::from_secs(60);
const APIS: [Format; 3] = [Format::Anthropic, Format::OpenAi, Format::Responses];

struct Proxy {
    process: Child,
    address: String,
}

impl Proxy {
    fn start(scratch: &Scratch, upstream: &str, flags: &[&str]) -> Proxy {
        let log = std::fs::File::options().append(true).create(true).open(scratch.path("log")).unwrap();
        let mut command = scratch.command();
        command.args(["proxy", "--port", "0", "--upstream", upstream]).args(flags);
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut greeting = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let (_, address) = greeting.split_once("http://").expect("the proxy did not start");
        Proxy { process, address: address.split([',', '\n']).next().unwrap().into() }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// `headers` are whole lines.
    fn begin(&self, line: &str, headers: &str, body: impl AsRef<[u8]>) -> BufReader<TcpStream> {
        let (mut stream, body) = (self.connect(), body.as_ref());
        let head = format!(
            "{line} HTTP/1.1\r\nhost: {}\r\n{headers}content-length: {}\r\n\r\n",
            self.address,
            body.len()
        );
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        BufReader::new(stream)
    }

    fn ask(&self, line: &str, headers: &str, body: impl AsRef<[u8]>) -> Received {
        Received::read(&mut self.begin(line, headers, body)).expect("no reply came")
    }

    /// With an upstream that echoes, the results as it got them.
    fn send(&self, format: Format, talk: &Talk) -> Vec<String> {
        self.send_with(format, talk, "", json!({}))
    }

    fn send_with(&self, format: Format, talk: &Talk, headers: &str, fields: Value) -> Vec<String> {
        results(format, &self.ask(route(format), headers, body(format, talk, fields)).json())
    }
}

/// With SIGKILL.
impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Received {
    fn status(&self) -> u16 {
        self.line.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

fn echo() -> String {
    serve(|request, stream| respond(stream, 200, "", request.body))
}

fn route(format: Format) -> &'static str {
    match format {
        Format::Anthropic => "POST /v1/messages",
        Format::OpenAi => "POST /v1/chat/completions",
        _ => "POST /v1/responses",
    }
}

fn list(format: Format) -> &'static str {
    match format {
        Format::Responses => "input",
        Format::Gemini => "contents",
        _ => "messages",
    }
}

fn body(format: Format, talk: &Talk, mut fields: Value) -> String {
    fields[list(format)] = talk.render(format).into();
    fields["model"] = fields["model"].as_str().unwrap_or("some-model").into();
    fields.to_string()
}

fn results(format: Format, body: &Value) -> Vec<String> {
    sent::outputs(format, body[list(format)].as_array().unwrap())
}

/// Its last result repeats its first.
fn reread(name: &str) -> Talk {
    let read = Call::read("a.rs", &listing(name, 60));
    Talk::new("Look at a.rs.").call(read.clone()).busy(1).call(read)
}

/// Which results were shortened.
fn shortened(results: &[String]) -> Vec<usize> {
    (0..results.len()).filter(|&at| results[at].contains("[jev: ")).collect()
}

/// A receipt is written when its reply has ended, which the client may see first.
fn receipts(scratch: &Scratch, count: usize) -> Vec<Value> {
    let start = Instant::now();
    loop {
        let text = std::fs::read_to_string(scratch.path("home/receipts/v2.jsonl")).unwrap_or_default();
        let found: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        if found.len() >= count || start.elapsed() > PATIENCE {
            assert_eq!(found.len(), count, "{text}");
            return found;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
