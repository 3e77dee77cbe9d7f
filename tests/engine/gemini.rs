//! What only Gemini's format has. The other tests run in it too.

use jev_engine::contract::{Body, Status};
use serde_json::{Value, json};

use jev_testing::{Call, Format, Scratch, Talk, fixture, listing};

fn contents(calls: &[Value], answers: &[Value]) -> Vec<Value> {
    let parts =
        |key: &str, values: &[Value]| values.iter().map(|value| json!({key: value})).collect::<Value>();
    vec![
        json!({"parts": [{"text": "Go"}]}),
        json!({"role": "model", "parts": parts("functionCall", calls)}),
        json!({"role": "user", "parts": parts("functionResponse", answers)}),
    ]
}

/// Each result's call, as an item, and its status.
fn results(contents: &[Value]) -> Vec<(Option<u32>, Status)> {
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"stages": []}));
    carrier.once(Format::Gemini, contents);
    carrier.latest(|conversation| {
        let items = (0..conversation.outline().len()).map(|item| conversation.outline().item(item).body);
        items
            .filter_map(|body| if let Body::Result(it) = body { Some((it.call, it.status)) } else { None })
            .collect()
    })
}

#[test]
fn results_pair_by_id_or_else_by_order() {
    let paired = |calls: [Option<&str>; 2], answers: [Option<&str>; 2]| {
        let named = |id| json!({"id": id, "name": "ls"});
        results(&contents(&calls.map(named), &answers.map(named)))
            .into_iter()
            .map(|it| it.0)
            .collect::<Vec<_>>()
    };
    let (a, b) = (Some("a"), Some("b"));
    assert_eq!(paired([a, b], [b, a]), [Some(2), Some(1)]);
    assert_eq!(paired([a, b], [b, None]), [Some(2), Some(1)]);
    assert_eq!(paired([a, b], [Some("c"), a]), [None, Some(1)]);
    for (calls, answers) in [([None; 2], [None; 2]), ([a, b], [None; 2]), ([None; 2], [a, b])] {
        assert_eq!(paired(calls, answers), [Some(1), Some(2)]);
    }
}

#[test]
fn an_error_or_an_exit_code_is_a_failure() {
    let status = |name: &str, response: Value| {
        results(&contents(&[json!({"name": name})], &[json!({"name": name, "response": response})]))[0].1
    };
    let exited = |code: u8| json!({"output": format!("Output: x\nExit Code: {code}\nProcess Group PGID: 7")});
    assert_eq!(status("read_file", json!({"error": "No such file"})), Status::Error);
    assert_eq!(status("run_shell_command", exited(2)), Status::Error);
    assert_eq!(status("run_shell_command", exited(0)), Status::Ok);
    assert_eq!(status("read_file", exited(2)), Status::Ok);
}

#[test]
fn only_the_strings_of_a_response_change_whatever_its_shape() {
    let text = listing("kiln", 30);
    let talk = |response: Value| {
        let step = |path: &str, response: &Value| {
            let call = json!({"function_call": {"name": "cat", "args": {"path": path}}, "thought_signature": "c2ln"});
            let image = json!({"inline_data": {"mime_type": "image/png", "data": "b25l"}});
            let answer = json!({"function_response": {"name": "cat", "response": response}});
            [
                json!({"role": "model", "parts": [{"text": "Look."}, call]}),
                json!({"role": "user", "parts": [image, answer]}),
            ]
        };
        [
            &[json!({"role": "user", "parts": [{"text": "Go"}]})][..],
            &step("a", &json!({"result": text})),
            &step("b", &response),
        ]
        .concat()
    };
    let sent = |contents: &[Value]| Scratch::new().carrier(json!({})).once(Format::Gemini, contents).messages;
    let nested =
        |text: &str| json!({"size": 1.5, "content": [{"type": "text", "text": text}], "isError": false});

    let shortened = sent(&talk(nested(&text)));
    let pointer =
        shortened[4]["parts"][1]["function_response"]["response"]["content"][0]["text"].as_str().unwrap();
    assert!(pointer.starts_with("[jev: 30 lines same as"), "{pointer}");
    assert_eq!(shortened, talk(nested(pointer)));
    let referring = talk(json!({"output": text, "image": {"$ref": "a.png"}}));
    assert_eq!(sent(&referring), referring);
}

#[test]
fn a_stage_that_was_built_before_the_format_works_on_it() {
    let talk = |output: &str| Talk::new("Go").call(Call::shell("make", output)).render(Format::Gemini);
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"stages": [fixture("frozen/hello-2.0.0.wasm")]}));
    let sent = carrier.send(Format::Gemini, &talk(&format!("café\n{}", "x".repeat(3000)))).messages;
    assert_eq!(sent, talk("café\n[a very long line was left out]"));
}
