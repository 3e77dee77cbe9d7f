//! Upgraded connections.

use std::io::Read;

use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use super::*;

fn accept(request: &Received, stream: &mut TcpStream) {
    let key = derive_accept_key(request.header("sec-websocket-key").unwrap_or_default().as_bytes());
    let head = "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: websocket";
    write!(stream, "{head}\r\nsec-websocket-accept: {key}\r\n\r\n").unwrap();
}

#[test]
fn responses_over_a_socket_are_edited_turn_by_turn() {
    let items = reread("a").render(Format::Responses);
    let calls: Vec<Value> = items.iter().skip(1).step_by(2).cloned().collect();
    let url = serve(move |request, stream| {
        accept(&request, stream);
        let mut socket = WebSocket::from_raw_socket(stream, Role::Server, None);
        for step in 0..4 {
            let got = socket.read().unwrap();
            socket.send(got).unwrap();
            let item = calls.get(step).map(|call| json!({"type": "response.output_item.done", "item": call}));
            let usage = json!({"input_tokens": 10 + step});
            let response =
                json!({"id": format!("r{step}"), "status": "completed", "output": [], "usage": usage});
            for event in item.into_iter().chain([json!({"type": "response.completed", "response": response})])
            {
                socket.send(event.to_string().into()).unwrap();
            }
        }
        let got = socket.read().unwrap();
        socket.send(got).unwrap();
        socket.close(Some(CloseFrame { code: CloseCode::Policy, reason: "enough".into() })).unwrap();
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &[]);
    let (mut socket, _) =
        tungstenite::client(format!("ws://{}/v1/responses", proxy.address), proxy.connect()).unwrap();
    for step in 0..4usize {
        let previous = step.checked_sub(1).map(|before| format!("r{before}"));
        let request = json!({"type": "response.create", "store": false, "previous_response_id": previous, "input": [items[2 * step]]});
        socket.send(request.to_string().into()).unwrap();
        let got = socket.read().unwrap().into_text().unwrap();
        assert_eq!(
            (got.as_str() == request.to_string().as_str(), got.contains("[jev: ")),
            (step < 3, step == 3)
        );
        while !socket.read().unwrap().into_text().unwrap().contains("response.completed") {}
    }
    socket.send(Message::text("not JSON")).unwrap();
    assert_eq!(socket.read().unwrap(), Message::text("not JSON"));
    assert!(matches!(socket.read().unwrap(), Message::Close(Some(frame)) if frame.reason == "enough"));
    assert_eq!(receipts(&scratch, 4)[3]["usage"]["input"], 13);
}

#[test]
fn any_other_upgrade_is_a_tunnel_and_a_refusal_is_passed_on() {
    let url = serve(|request, stream| {
        if request.line.contains("responses") {
            return respond(stream, 426, "", format!("{:?}", request.header("sec-websocket-extensions")));
        }
        assert_eq!(request.header("sec-websocket-extensions"), Some("permessage-deflate"));
        accept(&request, stream);
        let _ = std::io::copy(&mut &*stream, &mut &*stream);
    });
    let scratch = Scratch::new();
    let proxy = Proxy::start(&scratch, &url, &[]);
    let headers =
        "connection: Upgrade\r\nupgrade: websocket\r\nsec-websocket-extensions: permessage-deflate\r\n";
    let refusal = proxy.ask("GET /v1/responses", headers, "");
    assert_eq!((refusal.status(), &*refusal.body), (426, &b"None"[..]));

    let mut tunnel = proxy.begin("GET /v1/realtime", headers, "");
    assert_eq!(Received::read(&mut tunnel).unwrap().status(), 101);
    tunnel.get_mut().write_all(b"\xc1\x00any").unwrap();
    let mut back = [0; 5];
    tunnel.read_exact(&mut back).unwrap();
    assert_eq!(&back, b"\xc1\x00any");
}
