//! What trim keeps of a result.

use serde_json::{Value, json};

use jev_testing::expand::assert_expands;
use jev_testing::sent::{assert_only_results_differ, outputs};
use jev_testing::{Call, Format, Scratch, Talk, chatter, listing, recall_key};

const STUB: &str = "File unchanged since last read. Refer to the earlier result.";

fn aged(call: Call) -> Talk {
    Talk::new("Go").call(call).user("Next").busy(40)
}

/// `expect` gets the results as they are sent with no past.
#[track_caller]
fn check_with(profile: &str, tools: Value, talk: &Talk, expect: impl Fn(&[String])) {
    for format in Format::ALL {
        let (scratch, original) = (Scratch::new(), talk.render(format));
        let carrier = scratch.carrier(json!({"profile": profile}));
        let sent = carrier.send_with(format, &original, json!({"cold": true, "tools": tools})).messages;
        assert_only_results_differ(format, &original, &sent);
        assert_expands(format, &original, &sent);
        expect(&outputs(format, &sent));
    }
}

#[track_caller]
fn check(talk: &Talk, expect: impl Fn(&[String])) {
    check_with("balanced", json!(["jev_recall"]), talk, expect);
}

#[track_caller]
fn check_keeps(call: Call, kept: &[&str]) {
    let size = call.output[0].len();
    check(&aged(call), |sent| {
        assert!(sent[0].len() < size / 2, "{}", sent[0]);
        assert!(kept.iter().all(|kept| sent[0].split('\n').any(|line| line == *kept)), "{}", sent[0]);
    });
}

#[track_caller]
fn check_whole(talk: &Talk) {
    let original = outputs(Format::Pi, &talk.render(Format::Pi));
    check(talk, |sent| assert_eq!(sent[0], original[0]));
}

#[test]
fn the_head_the_tail_and_lines_with_facts_stay() {
    let facts = ["wrote target/release/kiln", "commit 3fa94c01d2", "TypeError: no glaze", "pub fn fire()"];
    let middle: String =
        facts.iter().enumerate().map(|(at, fact)| format!("{}{fact}\n", chatter(at, 40))).collect();
    let output = format!("first\n{middle}{}last", chatter(9, 40));
    check_keeps(Call::shell("make", &output), &[&facts[..], &["first", "last"]].concat());
}

#[test]
fn a_failure_keeps_every_error_line() {
    let errors: Vec<String> =
        (0..25).map(|at| format!("error: {}", chatter(at + 50, 1).trim_end())).collect();
    let log: String =
        errors.iter().enumerate().map(|(at, error)| format!("{}{error}\n", chatter(at, 5))).collect();
    let call = Call { failed: true, ..Call::shell("make", &format!("Exit code: 2\n{log}")) };
    check_keeps(call, &errors.iter().map(String::as_str).collect::<Vec<_>>());
}

/// The result as it first arrives under `lean`.
#[track_caller]
fn check_arrival(call: Call, kept: &[&str]) {
    let size = call.output[0].len();
    check_with("lean", json!(["jev_recall"]), &Talk::new("Go").call(call), |sent| {
        assert!(
            sent[0].len() < size * 2 / 3 && kept.iter().all(|kept| sent[0].contains(kept)),
            "{}",
            sent[0]
        );
    });
}

#[test]
fn an_arriving_log_keeps_every_path_before_any_count() {
    let paths = Vec::from_iter((0..40).map(|at| format!("wrote out/glazes/part-{}.bin", "x".repeat(at))));
    let counts = |at: usize| String::from_iter((0..9).map(|row| format!("ok {}\n", 1000 + 9 * at + row)));
    let steps =
        paths.iter().enumerate().map(|(at, path)| format!("{}{}{path}\n", counts(at), chatter(at, 4)));
    let log = String::from_iter(steps);
    check_arrival(Call::shell("make", &log), &Vec::from_iter(paths.iter().map(String::as_str)));
}

#[test]
fn one_long_line_keeps_both_ends() {
    let records =
        json!(Vec::from_iter((0..300).map(|at| json!({"depot": format!("żółć-{at}")})))).to_string();
    let unbroken = format!("first{}last", "漢".repeat(3000));
    for (output, ends) in [(records, ["\"żółć-0\"", "\"żółć-299\""]), (unbroken, ["first", "last"])] {
        check_arrival(Call::shell("./depots", &output), &ends);
        check(&aged(Call::shell("./depots", &output)), |sent| {
            assert!(sent[0].len() < 1500 && ends.iter().all(|end| sent[0].contains(end)), "{}", sent[0]);
        });
    }
}

#[test]
fn a_failed_assertion_keeps_its_values_whatever_the_exit_code() {
    for report in [
        "FAIL cart.spec.js\n  rounds the total\n\n    Expected: cobalt\n    Received: ochre\n",
        "thread 'glaze' panicked at here:\nassertion `left == right` failed\n  left: cobalt\n right: ochre\n",
        ">       assert glaze == wanted\nE       AssertionError\nE         - cobalt\nE         + ochre\n",
        "--- FAIL: TestGlaze\n    glaze() = ochre, not cobalt\n",
    ] {
        for failed in [true, false] {
            let log = format!("{}{report}{}", chatter(0, 150), chatter(1, 150));
            check_arrival(Call { failed, ..Call::shell("test | tail -400", &log) }, &[report]);
            check_keeps(Call { failed, ..Call::shell("test", &log) }, &Vec::from_iter(report.lines()));
        }
    }
}

#[test]
fn a_line_with_a_credential_is_never_cut() {
    let line = format!("pushing with ghp_{} as usual", "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5");
    let filler = |topic| listing(topic, 150);
    check_keeps(Call::shell("push", &format!("{}{line}\n{}", filler("before"), filler("after"))), &[&line]);
}

#[test]
fn the_users_answers_stay_whole() {
    for tool in ["request_user_input", "functions.request_user_input", "AskUserQuestion", "mcp__ui__ask_user"]
    {
        check_whole(&aged(Call::new(tool, json!({"question": "How far?"}), &chatter(0, 200))));
    }
}

#[test]
fn a_later_batch_leaves_a_trimmed_result_as_it_is() {
    let builds = (0..30).map(|at| Call::shell(&format!("make {at}"), &listing(&format!("unit{at}"), 140)));
    let (talk, scratch) = (builds.fold(Talk::new("Go"), Talk::call), Scratch::new());
    let replies = scratch.carrier(json!({"profile": "balanced"})).play_slowly(Format::Pi, &talk, "gpt-5");
    let firsts = replies[1..].iter().map(|reply| outputs(Format::Pi, &reply.messages).remove(0));
    let mut versions = Vec::from_iter(firsts);
    versions.dedup();
    assert!(replies.iter().filter(|reply| reply.rewrote().is_some()).count() > 2);
    assert_eq!(versions.len(), 2);
}

#[test]
fn instructions_that_a_harness_appended_stay() {
    let (text, rules) = (chatter(0, 200), chatter(1, 8));
    let kept: Vec<&str> = rules.lines().collect();
    check_keeps(Call::read("a", &format!("{text}<system-reminder>\n{rules}</system-reminder>")), &kept);
    check_keeps(Call::read("a", &format!("{{\"content\": {}}}\n\n{rules}", json!(text))), &kept);
}

#[test]
fn reports_instruction_files_and_small_results_stay_whole() {
    let text = chatter(0, 200);
    check_whole(&aged(Call::new("Task", json!({"prompt": "Survey"}), &text)));
    check_whole(&aged(Call::new("skill", json!({"name": "deploy"}), &text)));
    check_whole(&aged(Call::shell("cat docs/AGENTS.md", &text)));
    check_whole(&aged(Call::shell("make", &chatter(0, 4))));
}

#[test]
fn a_file_that_is_being_worked_on_stays_whole() {
    let talk = aged(Call::read("/repo/src/kiln.rs", &listing("kiln", 100)));
    check(&talk, |sent| assert!(sent[0].contains(" cut")));
    check_whole(&talk.call(Call::new("edit", json!({"path": "src/kiln.rs"}), "Done")));
}

#[test]
fn a_superseded_read_shrinks_to_a_note() {
    let talk = aged(Call::read("a", &listing("before", 100))).call(Call::read("a", &listing("after", 100)));
    check(&talk, |sent| {
        assert!(
            sent[0].starts_with("[jev: output lines 1-100 cut; jev_recall ref ")
                && sent[0].lines().count() == 1
        );
    });
}

#[test]
fn text_that_a_recent_pointer_needs_stays() {
    let text = format!("{}{}{}", chatter(0, 100), chatter(1, 10), chatter(2, 100));
    check(&aged(Call::shell("make", &text)).call(Call::shell("make again", &chatter(1, 10))), |sent| {
        assert!(sent[0].contains(&chatter(1, 10)) && sent[0].contains(" cut"));
        assert!(sent[41].contains("same as output lines 101-110 of bash"));
    });
}

#[test]
fn an_old_write_keeps_its_arguments() {
    let talk = aged(Call::write("a.rs", &listing("kiln", 200)));
    for profile in ["balanced", "lean"] {
        check_with(profile, json!(["jev_recall"]), &talk, |sent| assert_eq!(sent[0], "Written."));
    }
}

#[test]
fn each_gap_is_marked_in_place_with_its_line_range() {
    let output = format!("{}found src/keys/live.pem\n{}", chatter(0, 100), chatter(1, 100));
    check(&aged(Call::shell("list-keys", &output)), |sent| {
        let lines: Vec<&str> = sent[0].lines().collect();
        let at = lines.iter().position(|line| line.starts_with("found ")).unwrap();
        assert!(lines[at - 1].starts_with("[jev: output lines ") && lines[at - 1].contains("-100 cut"));
        assert!(lines[at + 1].starts_with("[jev: output lines 102-"));
    });
}

#[test]
fn a_note_offers_only_the_recall_tool_that_the_model_has() {
    let talk = aged(Call::shell("make", &chatter(0, 400)));
    for tools in [json!([]), json!(["read", "notjev_recall"])] {
        check_with("lean", tools, &talk, |sent| assert_eq!(sent[0], chatter(0, 400)));
    }
    let tools = json!([{"type": "function", "function": {"name": "mcp__jev__jev_recall"}}]);
    check_with("lean", tools, &talk, |sent| assert!(sent[0].contains("; mcp__jev__jev_recall ref ")));
}

#[test]
fn only_lean_cuts_large_command_output_on_arrival_and_asking_again_gets_it_all() {
    let call = || Call::shell("make", &chatter(0, 400));
    let talk = Talk::new("Go").call(call()).call(call());
    check(&talk, |sent| assert_eq!(sent[0], chatter(0, 400)));
    for format in Format::ALL {
        let scratch = Scratch::new();
        let replies = scratch.carrier(json!({"profile": "lean"})).play_slowly(format, &talk, "gpt-5");
        let sent = outputs(format, &replies[2].messages);
        assert!(sent[0].contains(" cut"));
        assert_eq!(sent[1], chatter(0, 400));
    }
}

#[test]
fn balanced_cuts_only_huge_output_on_arrival_and_never_a_file_or_a_diff() {
    let huge = chatter(0, 600);
    check(&Talk::new("Go").call(Call::shell("make", &huge)), |sent| assert!(sent[0].len() < 2000));
    check_whole(&Talk::new("Go").call(Call::read("a", &huge)));
    check_whole(&Talk::new("Go").call(Call::shell("git status; cat a", &huge)));
    check_whole(&Talk::new("Go").call(Call::shell("git show main:a | nl -ba", &huge)));
    check_whole(&Talk::new("Go").call(Call::new("mcp__forge__fetch_file", json!({"name": "a"}), &huge)));
    check_whole(&Talk::new("Go").call(Call::shell("gh pr diff", &format!("@@ -1 +1 @@\n{huge}"))));
}

#[test]
fn the_target_of_an_unchanged_stub_stays() {
    let talk = Talk::new("Go").call(Call::read("a", &listing("kiln", 100))).call(Call::read("a", STUB));
    check_whole(&talk.user("Next").busy(40));
}

#[test]
fn after_a_cut_a_reread_comes_in_full_and_a_stub_names_the_way_back() {
    let text = chatter(0, 200);
    for format in Format::ALL {
        let resent = |output| {
            let (scratch, talk) =
                (Scratch::new(), aged(Call::read("a", &text)).call(Call::read("a", output)));
            let carrier = scratch.carrier(json!({"profile": "balanced"}));
            let sent = outputs(format, &carrier.play_slowly(format, &talk, "gpt-5").pop().unwrap().messages);
            assert!(sent[0].contains(" cut"));
            (sent[0].clone(), sent[41].clone())
        };
        let (old, new) = resent(&text);
        assert!(text.lines().all(|line| new.contains(line) || old.contains(line)));
        let (old, stub) = resent(STUB);
        let key = recall_key(&old);
        assert_eq!(
            stub,
            format!(
                "[jev: the earlier result is shortened above; jev_recall ref {key} returns it whole]\n{STUB}"
            )
        );
    }
}

#[test]
fn what_a_pointer_in_the_input_names_stays() {
    let read = |command| Call::shell(command, &chatter(1, 200));
    let talk = Talk::new("Go").call(read("make")).call(read("make all")).user("Next").busy(40);
    for format in Format::ALL {
        let scratch = Scratch::new();
        let shortened = scratch.carrier(json!({})).once(format, &talk.render(format)).messages;
        assert!(outputs(format, &shortened)[1].ends_with("1 call back]\n"));
        let fields = json!({"cold": true, "tools": ["jev_recall"]});
        let trimmed = scratch.carrier(json!({"profile": "lean"})).send_with(format, &shortened, fields);
        assert_eq!(outputs(format, &trimmed.messages)[..2], outputs(format, &shortened)[..2]);
    }
}

#[test]
fn a_file_that_lists_no_tools_is_trimmed_only_when_recall_is_promised() {
    let messages = json!(aged(Call::shell("make", &chatter(1, 200))).render(Format::Pi)).to_string();
    let is_cut = |flags: &[&str]| {
        let arguments = [&["run", "--profile", "balanced", "-"], flags].concat();
        Scratch::new().pipe(&arguments, &messages).ok().contains(" cut; jev_recall ref ")
    };
    assert_eq!((is_cut(&[]), is_cut(&["--with-recall"])), (false, true));
}
