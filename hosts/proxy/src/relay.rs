//! Passes a reply on chunk by chunk, and reads a copy of it for the receipt.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::Response;
use futures_util::stream;
use jev_engine::base::json::Json;
use jev_engine::base::lock;

use super::api::bedrock;
use super::coding::Coding;
use super::exchange::Exchange;

/// A longer event or reply is passed on unread.
const READ_LIMIT: usize = 16 << 20;
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// Removes the headers that speak of one connection only.
pub fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|names| names.to_str().ok());
    let names = listed.flat_map(|names| names.split(',')).chain(HOP_BY_HOP);
    for name in names.filter_map(|name| name.trim().parse().ok()).collect::<Vec<HeaderName>>() {
        headers.remove(name);
    }
    headers
}

/// Cuts decoded bytes into the JSON values that they hold.
#[derive(Clone)]
struct Reader(Arc<Mutex<Reading>>);

struct Reading {
    exchange: Exchange,
    unread: Vec<u8>,
    /// Told from the first byte, since some servers name no content type.
    framing: Option<Framing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// A reply, or Gemini's list of them.
    OneValue,
    Lines,
    /// Its first bytes are a length.
    AwsEvents,
}

impl Reading {
    fn flush(&mut self) {
        let json = self.unread.strip_prefix(b"data:").unwrap_or(&self.unread);
        let json = str::from_utf8(json).unwrap_or_default();
        let list =
            json.trim_start().starts_with('[').then(|| Json::parse(json).unwrap_or_default().elements());
        match list {
            Some(replies) => replies.iter().for_each(|reply| self.exchange.hear(reply.raw())),
            None => self.exchange.hear(json),
        }
        self.unread.clear();
    }
}

impl Write for Reader {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut reading = lock(&self.0);
        reading.framing = reading.framing.or(bytes.trim_ascii_start().first().map(|first| match first {
            b'{' | b'[' => Framing::OneValue,
            0 => Framing::AwsEvents,
            _ => Framing::Lines,
        }));
        let is_lines = reading.framing == Some(Framing::Lines);
        for part in bytes.split_inclusive(|&byte| is_lines && byte == b'\n') {
            if reading.unread.len() + part.len() > READ_LIMIT {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            reading.unread.extend(part);
            if is_lines && part.ends_with(b"\n") {
                reading.flush();
            }
        }
        if reading.framing == Some(Framing::AwsEvents) {
            for event in bedrock::take_events(&mut reading.unread) {
                reading.exchange.hear(str::from_utf8(&event).unwrap_or_default());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Tap {
    reader: Reader,
    decoder: Option<Box<dyn Write + Send>>,
}

impl Tap {
    fn new(mut exchange: Exchange, reply: &reqwest::Response) -> Tap {
        exchange.set_status(reply.status().as_u16());
        let reader = Reader(Arc::new(Mutex::new(Reading { exchange, unread: Vec::new(), framing: None })));
        Tap {
            decoder: Coding::of(reply.headers()).and_then(|coding| coding.decoder(reader.clone()).ok()),
            reader,
        }
    }

    fn read(&mut self, chunk: &[u8]) {
        self.decoder.take_if(|decoder| decoder.write_all(chunk).and_then(|()| decoder.flush()).is_err());
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.decoder = None;
        lock(&self.reader.0).flush();
    }
}

/// A reply that breaks off upstream breaks off for the client too, so that it is not taken for whole.
pub fn relay(reply: reqwest::Response, exchange: Option<Exchange>) -> Response {
    let (status, headers) = (reply.status(), end_to_end(reply.headers().clone()));
    let tap = exchange.map(|exchange| Tap::new(exchange, &reply));
    let chunks = stream::try_unfold((reply, tap), |(mut reply, mut tap)| async move {
        match reply.chunk().await {
            Ok(Some(chunk)) => {
                tap.iter_mut().for_each(|tap| tap.read(&chunk));
                // The client has the whole of a reply of known length now, and may continue it at once.
                tap.take_if(|_| reply.content_length() == Some(0));
                Ok(Some((chunk, (reply, tap))))
            }
            Ok(None) => Ok(None),
            Err(error) => {
                let why = if error.is_timeout() { "the reply stalled" } else { "the reply broke off" };
                tap.iter().for_each(|tap| lock(&tap.reader.0).exchange.fail(why));
                // Lets the server write out what came before the break.
                tokio::task::yield_now().await;
                Err(error)
            }
        }
    });
    let mut response = Response::new(Body::from_stream(chunks));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}
