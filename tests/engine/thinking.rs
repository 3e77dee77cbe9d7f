//! Batches in a history that a model has bound its thinking to.

use serde_json::{Value, json};

use jev_testing::sent::outputs;
use jev_testing::{Call, Format, HOUR, Scratch, Talk, Turn, chatter};

const BOUND: &str = "claude-opus-5-6";
const FORMATS: [Format; 6] =
    [Format::Pi, Format::OpenCode, Format::OpenCodeV2, Format::OpenAi, Format::Anthropic, Format::Responses];

fn thought(talk: Talk, calls: Vec<Call>) -> Talk {
    let (thinking, text) =
        (Some(format!("Thought {}.", talk.0.len())), calls.is_empty().then(|| "Done.".into()));
    talk.then(Turn::Model { thinking, text, calls })
}

/// Two small results, then large ones. Its turn is in progress.
fn working() -> Talk {
    let output = |step| if step < 2 { format!("ok {step}") } else { chatter(step, 200) };
    (0..20).fold(Talk::new("Go"), |talk, step| {
        thought(talk, vec![Call::shell(&format!("make {step}"), &output(step))])
    })
}

fn prompted() -> Talk {
    thought(working(), Vec::new()).user("Next")
}

fn thoughts(sent: &[Value]) -> Vec<usize> {
    let text = json!(sent).to_string();
    text.split("Thought ").skip(1).map(|rest| rest.split('.').next().unwrap().parse().unwrap()).collect()
}

fn fields(model: &str, now: u64) -> Value {
    json!({"model": model, "tools": ["jev_recall"], "now": now})
}

/// The last request, after the cache of the work before it has ended.
fn after_a_pause(scratch: &Scratch, format: Format, profile: &str, talk: &Talk, model: &str) -> Vec<Value> {
    let carrier = scratch.carrier(json!({"profile": profile, "settings": {"trim": {"arrival_bytes": 1 << 30, "bound_arrival_bytes": 1 << 30}}}));
    carrier.send_with(format, &working().render(format), fields(BOUND, 0));
    carrier.send_with(format, &talk.render(format), fields(model, 9 * HOUR)).messages
}

fn cuts(format: Format, sent: &[Value]) -> usize {
    outputs(format, sent).iter().filter(|output| output.contains("jev_recall")).count()
}

#[test]
fn a_new_prompt_cuts_old_results_and_leaves_out_the_thinking_after_them_for_good() {
    for format in FORMATS {
        let scratch = Scratch::new();
        let sent = after_a_pause(&scratch, format, "balanced", &prompted(), BOUND);
        // OpenCode keeps a result in the message of the thinking before it.
        let kept: &[usize] = if format == Format::OpenCode { &[1, 2] } else { &[1, 2, 3] };
        assert_eq!((cuts(format, &sent) > 0, &*thoughts(&sent)), (true, kept), "{format}");

        let next = thought(prompted(), vec![Call::shell("ls", "a")]).render(format);
        let later = scratch.carrier(json!({"stages": []})).send(format, &next).messages;
        assert!(later.starts_with(&sent), "{format}");
        assert_eq!(thoughts(&later), [kept, &[23]].concat(), "{format}");
    }
}

#[test]
fn a_reply_keeps_its_thinking_although_the_prompt_before_it_was_a_passing_reminder() {
    for format in FORMATS {
        let scratch = Scratch::new();
        after_a_pause(&scratch, format, "balanced", &prompted(), BOUND);
        let next = thought(thought(working(), Vec::new()), vec![Call::shell("ls", "a")]).render(format);
        let sent = scratch.carrier(json!({"stages": []})).send(format, &next).messages;
        assert_eq!((cuts(format, &sent) > 0, thoughts(&sent).last()), (true, Some(&22)), "{format}");
    }
}

#[track_caller]
fn check_unchanged(toml: &str, profile: &str, talk: &Talk, model: &str) {
    for format in FORMATS {
        let scratch = Scratch::new();
        scratch.configure(format!("deadline_ms = 60000\n{toml}"));
        let sent = after_a_pause(&scratch, format, profile, talk, model);
        assert_eq!((cuts(format, &sent), thoughts(&sent)), (0, thoughts(&talk.render(format))), "{format}");
    }
}

#[test]
fn a_turn_in_progress_keeps_its_past_even_after_a_reminder() {
    check_unchanged("", "lean", &working().busy(1), BOUND);
    check_unchanged("", "lean", &working().user("<system-reminder>Mind the time</system-reminder>"), BOUND);
}

#[test]
fn lossless_and_the_setting_keep_all_thinking() {
    check_unchanged("", "lossless", &prompted(), BOUND);
    check_unchanged("drop_thinking = false", "lean", &prompted(), BOUND);
}

#[test]
fn a_request_on_a_fallback_model_leaves_a_bound_history_alone() {
    check_unchanged("", "lean", &prompted(), "claude-fable-5");
    check_unchanged("", "lean", &working().busy(1), "gpt-5");
}

#[test]
fn thinking_goes_wherever_it_stands_in_its_message() {
    let (mut talk, format) = (prompted().render(Format::Anthropic), Format::Anthropic);
    let (sealed, said) =
        (json!({"type": "redacted_thinking", "data": "x"}), json!({"type": "text", "text": "Done."}));
    let last = talk.len() - 2;
    talk[last]["content"] = json!([sealed, sealed, said, sealed, said, sealed, sealed]);
    talk.insert(last, json!({"role": "assistant", "content": [sealed]}));
    let scratch = Scratch::new();
    let carrier = scratch.carrier(json!({"profile": "balanced"}));
    carrier.send_with(format, &working().render(format), fields(BOUND, 0));
    let spaced = format!(
        "{:#}",
        json!({"format": "anthropic", "session": "s1", "messages": talk, "model": BOUND, "tools": ["jev_recall"], "now": 9 * HOUR})
    );
    let result: Value = serde_json::from_str(&carrier.transform(&spaced).unwrap().0).unwrap();
    let expected = [json!({"role": "assistant", "content": [said, said]}), talk[last + 2].clone()];
    assert_eq!(result["messages"].as_array().unwrap()[last..], expected);
}
