//! Each fault gives the right error or a pass-through, and the next request works.

use std::io::Read;
use std::net::Shutdown;
use std::sync::mpsc;

use super::upstream::{begin_stream, send_chunk, wait_for_close};
use super::*;

const FORMAT: Format = Format::Anthropic;

/// It misbehaves as the request's `x-act` says, and tells when the proxy has hung up on it.
fn unreliable() -> (String, mpsc::Receiver<&'static str>) {
    let (tell, told) = mpsc::channel();
    let url = serve(move |request, stream| {
        let Some(act) = request.header("x-act") else { return respond(stream, 200, "", request.body) };
        let _ = tell.send("asked");
        if act.starts_with("stream") {
            begin_stream(stream);
            send_chunk(stream, "data: first\n\n");
        }
        if act.ends_with("stall") {
            wait_for_close(stream);
            let _ = tell.send("closed");
        }
        let _ = stream.shutdown(Shutdown::Both);
    });
    (url, told)
}

fn begin(proxy: &Proxy, act: &str) -> BufReader<TcpStream> {
    proxy.begin(route(FORMAT), &format!("x-act: {act}\r\n"), body(FORMAT, &reread("a"), json!({})))
}

#[track_caller]
fn assert_works(proxy: &Proxy, name: &str) {
    assert_eq!(shortened(&proxy.send(FORMAT, &reread(name))), [2]);
}

#[test]
fn an_upstream_that_is_down_gives_502_until_it_is_back() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    // Bound but not listening, so that the port stays ours while connections are refused.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (scratch, url) = (Scratch::new(), format!("http://{}", socket.local_addr().unwrap()));
    let proxy = Proxy::start(&scratch, &url, &[]);
    let reply = proxy.ask("POST /v1/messages?key=hunter2", "", body(FORMAT, &reread("a"), json!({})));
    let message = reply.json()["error"]["message"].to_string();
    assert!(reply.status() == 502 && message.contains(&url) && message.contains("refused"), "{message}");
    assert_eq!(receipts(&scratch, 1)[0]["note"], "the upstream did not answer");
    assert!(!(message + &std::fs::read_to_string(scratch.path("log")).unwrap()).contains("hunter2"));

    let listener = runtime.block_on(async { socket.listen(8).unwrap().into_std().unwrap() });
    listener.set_nonblocking(false).unwrap();
    std::thread::spawn(move || {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        let request = Received::read(&mut stream).unwrap();
        respond(stream.get_mut(), 200, "", request.body);
    });
    assert_works(&proxy, "a");
}

#[test]
fn a_stall_or_a_break_is_never_taken_for_a_whole_reply() {
    let (scratch, (url, _)) = (Scratch::new(), unreliable());
    let proxy = Proxy::start(&scratch, &url, &["--timeout", "3"]);
    let [mut hung_up, mut silent, broken, stalled] =
        ["break", "stall", "stream, break", "stream, stall"].map(|act| begin(&proxy, act));
    assert_eq!(Received::read(&mut hung_up).unwrap().status(), 502);
    let timed_out = Received::read(&mut silent).unwrap();
    assert_eq!((timed_out.status(), &timed_out.json()["error"]["type"]), (504, &json!("timeout_error")));
    for mut reply in [broken, stalled] {
        assert_eq!(Received::read(&mut reply).unwrap().status(), 200);
        let mut rest = String::new();
        reply.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "D\r\ndata: first\n\n\r\n", "there must be no last chunk");
    }
    let notes = Vec::from_iter(receipts(&scratch, 4).iter().map(|receipt| receipt["note"].clone()));
    assert!(notes.contains(&json!("the reply stalled")) && notes.contains(&json!("the reply broke off")));
    assert_works(&proxy, "b");
}

#[test]
fn a_client_that_leaves_takes_its_upstream_request_with_it() {
    let (scratch, (url, told)) = (Scratch::new(), unreliable());
    let proxy = Proxy::start(&scratch, &url, &[]);
    for act in ["stall", "stream, stall"] {
        let mut client = begin(&proxy, act);
        assert_eq!(told.recv_timeout(PATIENCE), Ok("asked"));
        if act != "stall" {
            Received::read(&mut client).unwrap();
        }
        drop(client);
        assert_eq!(told.recv_timeout(PATIENCE), Ok("closed"));
    }
    let half = "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\nx-act: stall\r\ncontent-length: 99\r\n\r\n{";
    proxy.connect().write_all(half.as_bytes()).unwrap();
    assert_works(&proxy, "b");
    assert!(told.try_recv().is_err(), "half a request was passed on");
    receipts(&scratch, 3);
}

#[test]
fn a_body_that_cannot_be_read_is_the_providers_to_refuse() {
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let good = body(FORMAT, &reread("a"), json!({}));
    let bodies = [
        Vec::new(),
        b"model=x".into(),
        b"\xff\xfe{\0}\0".into(),
        b"[]".into(),
        b"{\"messages\":\"hi\"}".into(),
        b"{\"messages\":[1,null]}".into(),
        good[..good.len() - 9].into(),
        format!("{{\"messages\":null,{}", &good[1..]).into(),
        format!("{{\"messages\":{}", "[".repeat(100_000)).into_bytes(),
    ];
    for body in &bodies {
        assert_eq!(&proxy.ask(route(FORMAT), "", body).body, body);
    }
    assert!(receipts(&scratch, bodies.len()).iter().all(|receipt| receipt["note"].is_string()));

    let mut stream = proxy.connect();
    write!(stream, "POST /v1/messages HTTP/1.1\r\nhost: localhost\r\ncontent-length: 200000000\r\n\r\n")
        .unwrap();
    assert_eq!(Received::read(&mut BufReader::new(stream)).unwrap().status(), 413);
    assert_works(&proxy, "a");
}

/// A limit of zero on the size of files fails every write, to the log too, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn on_a_full_disk_old_edits_stay_and_no_new_one_is_made() {
    // SAFETY: it sets no handler. The proxy inherits it, and so gets an error in place of the signal.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &echo(), &[]);
    let allow = |bytes| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the limit outlives the call, and the process is our child.
        let status = unsafe {
            libc::prlimit(proxy.process.id() as i32, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut())
        };
        assert_eq!(status, 0);
    };
    let again = |talk: Talk| talk.busy(1).call(Call::read("a.rs", &listing("a", 60)));
    assert_works(&proxy, "a");
    allow(0);
    assert_eq!(shortened(&proxy.send(FORMAT, &again(reread("a")))), [2]);
    allow(libc::RLIM_INFINITY);
    assert_eq!(shortened(&proxy.send(FORMAT, &again(again(reread("a"))))), [2, 6]);
}

#[test]
fn a_kill_in_mid_request_loses_no_edit() {
    let (scratch, (url, told)) = (Scratch::new(), unreliable());
    let proxy = Proxy::start(&scratch, &url, &[]);
    let mut client = begin(&proxy, "stall");
    told.recv_timeout(PATIENCE).unwrap();
    drop(proxy);
    assert!(Received::read(&mut client).is_none());
    // As if the kill had come in the middle of a write.
    for file in [scratch.files("home/ledger").remove(0), scratch.path("home/receipts/v2.jsonl")] {
        let written = std::fs::read_to_string(&file).unwrap_or_default();
        scratch.write(file.to_str().unwrap(), written + "\n{\"v\":1,\"at");
    }
    let proxy = Proxy::start(&scratch, &url, &[]);
    assert_eq!(shortened(&proxy.send(FORMAT, &reread("a").busy(1))), [2]);
    receipts(&scratch, 1);
}
