//! What passes unchanged, and who is served.

use std::io::Read;
use std::sync::{Mutex, mpsc};

use super::upstream::{begin_stream, send_chunk};
use super::*;

fn recording() -> (String, mpsc::Receiver<Received>) {
    let (sender, received) = mpsc::channel();
    let url = serve(move |request, stream| {
        sender.send(request).unwrap();
        let headers = "retry-after: 7\r\nset-cookie: a=1\r\nset-cookie: b=2\r\nlocation: /elsewhere\r\n";
        respond(stream, 307, headers, "{ \"error\" : 1.0 }");
    });
    (url, received)
}

#[test]
fn routes_headers_statuses_and_bodies_pass_unchanged() {
    let (scratch, (url, received)) = (Scratch::new(), recording());
    let proxy = Proxy::start(&scratch, &format!("{url}/base/"), &[]);
    let editable = body(Format::Anthropic, &reread("a"), json!({}));
    let headers =
        "x-api-key: k\r\nanthropic-beta: a\r\nanthropic-beta: b\r\nconnection: x-hop\r\nx-hop: 1\r\n";
    for (line, body) in [
        ("GET /v1/models?after=a%2Fb", ""),
        ("DELETE /v1/responses/resp_1", ""),
        ("POST /v1/threads/t/messages", &editable),
        ("PUT /v1/messages", &editable),
        ("POST /v1/responses/compact", &body(Format::Responses, &reread("a"), json!({}))),
        (
            "POST /v1/messages?beta=true",
            "{ \"messages\" : [ {\"role\":\"user\",\"content\":\"\\ud800\"} ], \"n\":1.50 }",
        ),
    ] {
        let reply = proxy.ask(line, headers, body);
        let request = received.try_recv().unwrap();
        assert_eq!((&request.line, &*request.body), (&line.replace(" /", " /base/"), body.as_bytes()));
        let sent = |name| request.headers.iter().filter(move |(key, _)| key == name).map(|(_, value)| value);
        assert!(sent("anthropic-beta").eq(["a", "b"]) && sent("x-api-key").eq(["k"]));
        assert_eq!((request.header("x-hop"), request.header("host")), (None, url.strip_prefix("http://")));
        assert_eq!((reply.status(), &*reply.body), (307, &b"{ \"error\" : 1.0 }"[..]));
        assert_eq!(reply.header("retry-after"), Some("7"));
        assert_eq!(reply.headers.iter().filter(|(name, _)| name == "set-cookie").count(), 2);
        assert!(received.try_recv().is_err(), "the redirect was followed");
    }
}

#[test]
fn an_edit_changes_nothing_around_the_messages() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    for format in APIS {
        let messages = reread("a").render(format);
        let (head, tail) =
            (format!("{{\"z\": [1.50],\r\n\"{}\" : [", list(format)), "] , \"a\":\"]\\u00e9\"}\n");
        let pretty = serde_json::to_string_pretty(&messages).unwrap();
        let reply =
            proxy.ask(route(format), "", format!("\u{feff}{head}{}{tail}", &pretty[1..pretty.len() - 1]));
        assert!(reply.body.starts_with(head.as_bytes()) && reply.body.ends_with(tail.as_bytes()));
        assert_eq!(shortened(&results(format, &reply.json())), [2]);
        sent::assert_only_results_differ(format, &messages, reply.json()[list(format)].as_array().unwrap());
    }
}

#[test]
fn compressed_bodies_are_edited_and_stay_compressed() {
    let (scratch, (url, received)) = (Scratch::new(), recording());
    let proxy = Proxy::start(&scratch, &url, &[]);
    let plain = body(Format::Responses, &reread("a"), json!({}));
    let all = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    let level = flate2::Compression::best();
    for (coding, packed) in [
        ("gzip", all(&mut flate2::read::GzEncoder::new(plain.as_bytes(), level))),
        ("deflate", all(&mut flate2::read::ZlibEncoder::new(plain.as_bytes(), level))),
        ("zstd", zstd::encode_all(plain.as_bytes(), 3).unwrap()),
    ] {
        let header = format!("content-encoding: {coding}\r\n");
        proxy.ask("POST /v1/responses", &header, &packed);
        let request = received.try_recv().unwrap();
        let unpacked = match request.header("content-encoding").unwrap() {
            "gzip" => all(&mut flate2::read::GzDecoder::new(&*request.body)),
            "deflate" => all(&mut flate2::read::ZlibDecoder::new(&*request.body)),
            _ => zstd::decode_all(&*request.body).unwrap(),
        };
        assert_eq!(shortened(&results(Format::Responses, &serde_json::from_slice(&unpacked).unwrap())), [2]);

        let damaged = &packed[..packed.len() / 2];
        proxy.ask("POST /v1/responses", &header, damaged);
        assert_eq!(received.try_recv().unwrap().body, damaged);
    }
    for header in
        ["content-encoding: compress", "content-digest: sha-256=:x:", "authorization: AWS4-HMAC-SHA256 x"]
    {
        proxy.ask("POST /v1/responses", &format!("{header}\r\n"), &plain);
        assert_eq!(received.try_recv().unwrap().body, plain.as_bytes(), "{header}");
    }
}

/// The upstream sends no chunk until the client has the one before it.
#[test]
fn no_chunk_is_held_back() {
    let (go_on, may_go_on) = mpsc::channel::<&str>();
    let may_go_on = Mutex::new(may_go_on);
    let url = serve(move |_, stream| {
        begin_stream(stream);
        may_go_on.lock().unwrap().iter().for_each(|chunk| send_chunk(stream, chunk));
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &[]);
    let mut reply = proxy.begin("POST /v1/messages", "", body(Format::Anthropic, &reread("a"), json!({})));
    assert_eq!(Received::read(&mut reply).unwrap().status(), 200);
    for chunk in ["d", "ata: {\"half", "\":1}\n", "\n", ": ping\n\n", ""] {
        go_on.send(chunk).unwrap();
        let expected = format!("{:X}\r\n{chunk}\r\n", chunk.len());
        let mut got = vec![0; expected.len()];
        reply.read_exact(&mut got).unwrap();
        assert_eq!(got, expected.as_bytes());
    }
}

#[test]
fn only_local_programs_are_served_and_none_can_name_the_upstream() {
    let (scratch, (url, received), (other, received_by_other)) = (Scratch::new(), recording(), recording());
    let proxy = Proxy::start(&scratch, &url, &[]);
    assert!(proxy.address.starts_with("127.0.0.1:"));
    let other = other.strip_prefix("http://").unwrap();
    for (target, headers, status) in [
        ("GET /v1/models", "host: rebound.invalid\r\n", 403),
        ("GET /v1/models", "host: localhost.invalid:8790\r\n", 403),
        ("GET /v1/models", "host: localhost\r\nhost: rebound.invalid\r\n", 403),
        ("GET /v1/models", "", 403),
        ("GET /v1/models", "host: localhost\r\norigin: null\r\n", 403),
        ("GET /v1/models", "host: localhost\r\nsec-fetch-site: cross-site\r\n", 403),
        ("GET /v1/responses", "host: localhost\r\norigin: http://localhost\r\nupgrade: websocket\r\n", 403),
        (&format!("CONNECT {other}"), "host: localhost\r\n", 400),
        ("GET /v1/models", "host: LOCALHOST:1\r\nsec-fetch-mode: cors\r\n", 307),
        ("GET /v1/models", "host: [::1]:1\r\n", 307),
        (&format!("GET http://{other}/v1/models"), &format!("host: {other}\r\n"), 307),
        (&format!("GET //{other}/x"), &format!("host: localhost\r\nx-forwarded-host: {other}\r\n"), 307),
    ] {
        let mut stream = proxy.connect();
        write!(stream, "{target} HTTP/1.1\r\n{headers}\r\n").unwrap();
        assert_eq!(
            Received::read(&mut BufReader::new(stream)).unwrap().status(),
            status,
            "{target} {headers}"
        );
        assert_eq!(received.try_recv().is_ok(), status == 307);
    }
    assert!(received_by_other.try_recv().is_err());
}

#[test]
fn bad_flags_are_refused_with_the_fix() {
    let (scratch, url) = (Scratch::new(), echo());
    let port = url.rsplit(':').next().unwrap();
    for (upstream, words) in [
        ("127.0.0.1:1", "starts with https://"),
        (&url.replace("//", "//a:b@"), "credentials"),
        (&url, "own address"),
    ] {
        let ran = scratch.run(&["proxy", "--port", port, "--upstream", upstream]);
        assert!(ran.code == Some(2) && ran.stderr.contains(words), "{ran:?}");
    }
    let ran = scratch.run(&["proxy", "--port", port, "--upstream", &echo()]);
    assert_eq!(
        ran.error(),
        format!("cannot listen on 127.0.0.1:{port}: address in use; choose another --port")
    );
}
