//! What view adds to the system prompt. Each request here comes from a new process.

use serde_json::{Value, json};

use jev_testing::{Format, Scratch};

fn appended(scratch: &Scratch, session: &str, length: usize, evidence: Option<&str>) -> Option<String> {
    let message = |at| json!({"role": if at % 2 == 0 { "user" } else { "assistant" }, "content": format!("message {at}")});
    let messages: Vec<Value> = (0..length).map(message).collect();
    let fields = json!({"session": session, "evidence": evidence});
    scratch.carrier(json!({})).send_with(Format::OpenAi, &messages, fields).outcome.system_append
}

#[test]
fn the_first_request_chooses_for_good() {
    let scratch = Scratch::new();
    for (length, offered) in [(1, Some("first")), (1, Some("a retry's")), (3, None), (5, Some("later"))] {
        assert_eq!(appended(&scratch, "a", length, offered).as_deref(), Some("first"));
    }
    assert_eq!(appended(&scratch, "a fork", 7, Some("the fork's")).as_deref(), Some("first"));
}

#[test]
fn a_conversation_that_began_without_gets_none() {
    let scratch = Scratch::new();
    assert_eq!(appended(&scratch, "a", 1, None), None);
    assert_eq!(appended(&scratch, "a", 1, Some("a retry's")), None);
    assert_eq!(appended(&scratch, "a", 3, Some("later")), None);
    assert_eq!(appended(&Scratch::new(), "going on before we came", 3, Some("later")), None);
}

#[test]
fn conversations_that_open_with_the_same_words_do_not_share_it() {
    let scratch = Scratch::new();
    let sessions = [("a", Some("of one workspace")), ("b", None), ("c", Some("of another"))];
    for length in [1, 3] {
        for (session, evidence) in sessions {
            assert_eq!(appended(&scratch, session, length, evidence).as_deref(), evidence);
        }
    }
}
