//! Session files as they really are: damaged, compressed, forked, undone, and among other files.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use super::rows::{Claude, DAY, codex, codex_row, codex_turn, lines, total, with};
use jev_testing::{Scratch, listing};

fn replayed(content: impl AsRef<[u8]>) -> Value {
    let scratch = Scratch::new();
    scratch.write("file", content);
    total(&scratch, "file")
}

fn sent(content: impl AsRef<[u8]>) -> String {
    json!(Scratch::new().pipe(&["run", "-"], content).messages()).to_string()
}

#[test]
fn a_damaged_line_costs_only_that_line() {
    let (scratch, rows) = (Scratch::new(), Claude::new("a").turns(6).rows);
    let (head, tail) = (lines(&rows[..6]).into_bytes(), lines(&rows[6..]).into_bytes());
    let damages: [&[u8]; 5] = [
        b"{\"type\":\"progress\",\"data\":{\"half\":\"of",
        b"{\"type\":\"user\",\"text\":\"caf\xc3",
        &[0; 4096],
        b"\0\0\0\n",
        b"17\n",
    ];
    for damage in damages {
        for (file, line) in
            [([&head, damage, &tail], 7), ([&head, &tail, damage], 13), ([damage, &head, &tail], 1)]
        {
            scratch.write("s.jsonl", file.concat());
            let ran = scratch.run(&["replay", "--json", "--quick", "s.jsonl"]);
            assert_eq!(ran.json()["total"]["requests"], 6, "{damage:?} in line {line}");
            assert!(ran.stderr.contains(&format!("s.jsonl: line {line} is damaged")), "{}", ran.stderr);
        }
        let messages = scratch.pipe(&["run", "-"], [&head, damage, &tail].concat()).messages();
        assert_eq!(messages.len(), 12, "{damage:?}");
    }
}

#[test]
fn a_lost_row_of_a_pi_session_does_not_cut_off_what_came_before() {
    let row = |id: u8| json!({"type": "message", "id": format!("{id}"), "parentId": id.checked_sub(1).map(|id| id.to_string()), "message": {"role": "user", "content": format!("row {id}")}});
    let sent = sent(format!("{}{{\"type\":\"mess\n{}", lines(&[row(0), row(1)]), lines(&[row(3)])));
    assert_eq!(sent.matches("row ").count(), 3, "{sent}");
}

#[test]
fn a_compressed_rollout_is_read_and_a_fork_counts_only_its_own_requests() {
    let (scratch, steps) = (Scratch::new(), ["one", "two", "one more"]);
    let parent = lines(&codex(json!({"id": "parent"}), &steps));
    let child = lines(&[codex_row("session_meta", json!({"id": "child", "forked_from_id": "parent"}))])
        + &parent
        + &lines(&codex_turn("own"));
    scratch.write("s/a-child.jsonl", child.replace("10:00:00", "11:00:00"));
    assert_eq!(
        total(&scratch, "s")["requests"],
        4,
        "without its parent, the copy is all that shows those requests"
    );
    scratch.write("s/b-parent.jsonl.zst", zstd::encode_all(parent.as_bytes(), 1).unwrap());
    scratch.write("s/c-stranger.jsonl", lines(&codex(json!({"id": "alike"}), &steps[..1])));
    let found = total(&scratch, "s");
    assert_eq!(
        (&found["requests"], &found["recorded"]),
        (&json!(5), &json!({"input": 2000, "cache_read": 3000, "cache_write": 0, "output": 50}))
    );
    assert_eq!(scratch.run(&["run", "s/b-parent.jsonl.zst"]).messages().len(), 6);
}

#[test]
fn a_resumed_claude_code_session_counts_its_copied_requests_once() {
    let (scratch, original) = (Scratch::new(), Claude::new("a").turns(3));
    scratch.write("p/a.jsonl", original.text());
    scratch
        .write("p/b.jsonl", original.turns(2).text().replace("\"sessionId\":\"a\"", "\"sessionId\":\"b\""));
    assert_eq!(total(&scratch, "p")["recorded"]["output"], 5 * Claude::OUTPUT_TOKENS);
}

#[test]
fn an_undone_turn_is_not_sent_again_but_was_paid_for() {
    let mut rollout = codex(json!({"id": "s"}), &["paint it red", "paint it mauve", "paint it pink"]);
    rollout.push(codex_row("event_msg", json!({"type": "thread_rolled_back", "num_turns": 2})));
    rollout.extend(codex_turn("paint it blue"));
    let mut transcript = Claude::new("a")
        .prompt("paint it red")
        .answer()
        .prompt("paint it mauve")
        .answer()
        .prompt("paint it blue")
        .answer()
        .rows;
    transcript[4]["parentUuid"] = transcript[2]["parentUuid"].clone();
    for (rows, output) in [(rollout, 40), (transcript, 3 * Claude::OUTPUT_TOKENS)] {
        let sent = sent(lines(&rows));
        assert_eq!(
            ["red", "mauve", "pink", "blue"].map(|colour| sent.contains(colour)),
            [true, false, false, true]
        );
        assert_eq!(replayed(lines(&rows))["recorded"]["output"], output);
    }
}

#[test]
fn attachments_are_sent_as_reminders_and_unknown_rows_are_reported_once() {
    let (scratch, mut rows) =
        (Scratch::new(), Claude::new("a").prompt("Go").call("Bash", json!({}), "fine").answer().rows);
    let attached = |attachment| json!({"type": "attachment", "sessionId": "a", "attachment": attachment});
    let more = [
        attached(json!({"type": "edited_text_file", "snippet": "1\tfn kiln()"})),
        attached(json!({"type": "hook_success", "content": "", "stdout": "only logged"})),
        json!({"type": "hologram", "sessionId": "a"}),
    ];
    rows.splice(2..2, more);
    let messages = scratch.pipe(&["run", "-"], lines(&rows)).messages();
    let reminder = json!({"type": "text", "text": "<system-reminder>\n1\tfn kiln()\n</system-reminder>"});
    assert_eq!(messages[2]["content"], json!([rows[5]["message"]["content"][0], reminder]));
    scratch.write("p/a.jsonl", lines(&rows));
    scratch.write("p/b.jsonl", lines(&rows));
    let warning = "jev-wasm: warning: left out rows of unknown types: \"hologram\" of claude-code (2)\n";
    assert_eq!(scratch.run(&["replay", "--quick", "p"]).stderr, warning);
}

fn opencode_v2_messages() -> Vec<Value> {
    let message = |at: u64, kind, fields| {
        with(json!({"id": format!("msg_{at}"), "type": kind, "time": {"created": DAY + at}}), fields)
    };
    let tokens = json!({"input": 900, "output": 9, "reasoning": 1, "cache": {"read": 5000, "write": 0}});
    let reply = |at, block| {
        message(at, "assistant", json!({"model": {"id": "gpt-5"}, "content": [block], "tokens": tokens}))
    };
    let read = |at: u64, path| {
        let state = json!({"status": "completed", "input": {"path": path}, "content": [{"type": "text", "text": listing("kiln", 40)}]});
        reply(at, json!({"type": "tool", "id": format!("call_{at}"), "name": "read", "state": state}))
    };
    vec![
        message(0, "user", json!({"text": "Go"})),
        read(1, "a"),
        read(2, "b"),
        reply(3, json!({"type": "text", "text": "Done."})),
    ]
}

fn hermes_messages() -> Vec<Value> {
    let calls = json!([{"id": "c", "type": "function", "function": {"name": "terminal", "arguments": "{}"}}]);
    let messages = [
        json!({"role": "user", "content": "Go"}),
        json!({"role": "assistant", "content": "", "tool_calls": calls}),
        json!({"role": "tool", "tool_call_id": "c", "content": "fine"}),
        json!({"role": "assistant", "content": "Done."}),
    ];
    (1..)
        .zip(messages)
        .map(|(id, message)| with(message, json!({"id": id, "timestamp": DAY / 1000 + id})))
        .collect()
}

#[test]
fn the_exports_of_opencode_v2_and_hermes_are_read() {
    let export = format!("{:#}", json!({"info": {"id": "ses_1"}, "messages": opencode_v2_messages()}));
    assert!(sent(&export).contains("[jev: "));
    assert_eq!(
        replayed(export)["recorded"],
        json!({"input": 2700, "cache_read": 15_000, "cache_write": 0, "output": 30})
    );

    let usage =
        json!({"input_tokens": 701, "cache_read_tokens": 333, "cache_write_tokens": 0, "output_tokens": 7});
    let session = |id| {
        with(
            json!({"id": id, "source": "cli", "model": "gpt-5", "message_count": 4, "messages": hermes_messages()}),
            usage.clone(),
        )
    };
    let found = replayed(lines(&[session("a"), session("b")]));
    assert_eq!(
        (&found["requests"], &found["recorded"]),
        (&json!(4), &json!({"input": 1402, "cache_read": 666, "cache_write": 0, "output": 14}))
    );
    assert_eq!(replayed(lines(&[session("a")]))["requests"], 2);
}

fn gemini_chat() -> Vec<Value> {
    let tokens = json!({"input": 500, "cached": 100, "output": 20, "thoughts": 5});
    let reply = |id, fields| {
        with(
            json!({"id": id, "type": "gemini", "content": "", "model": "gemini-2.5-pro", "tokens": tokens}),
            fields,
        )
    };
    let result =
        json!([{"functionResponse": {"id": "c", "name": "read_file", "response": {"output": "kiln"}}}]);
    vec![
        json!({"sessionId": "g", "projectHash": "0a"}),
        json!({"id": "1", "type": "user", "content": [{"text": "Go"}]}),
        reply("2", json!({})),
        reply("2", json!({"toolCalls": [{"id": "c", "name": "read_file", "args": {}, "result": result}]})),
        json!({"id": "3", "type": "user", "content": result}),
        reply("4", json!({"content": "Undone."})),
        json!({"$rewindTo": "4"}),
        reply("5", json!({"content": "Done."})),
    ]
}

#[test]
fn a_gemini_chat_is_the_last_version_of_each_message() {
    let rows = gemini_chat();
    let expected = json!([
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "read_file", "args": {}}}]},
        {"role": "user", "parts": rows[4]["content"]},
        {"role": "model", "parts": [{"text": "Done."}]},
    ]);
    assert_eq!(sent(lines(&rows)), expected.to_string());
    let document = with(rows[0].clone(), json!({"messages": [rows[1], rows[3], rows[7]]}));
    assert_eq!(sent(format!("{document:#}")), expected.to_string());
    assert_eq!(
        replayed(lines(&rows))["recorded"],
        json!({"input": 1200, "cache_read": 300, "cache_write": 0, "output": 75})
    );
}

fn write_databases(scratch: &Scratch) {
    let open = |name, schema| {
        scratch.write(name, "");
        let database = Connection::open(scratch.path(name)).unwrap();
        database.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema}")).unwrap();
        database
    };
    let opencode = open(
        ".local/share/opencode/opencode.db",
        r#"CREATE TABLE session_v2 (id, directory); INSERT INTO session_v2 VALUES ('new', '/src/kiln');
        CREATE TABLE session_message (id, session_id, type, seq, data);
        CREATE TABLE session (id, directory); INSERT INTO session VALUES ('old', '/src/kiln');
        CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);
        INSERT INTO message VALUES ('m2', 'old', 2, '{"role":"assistant","modelID":"gpt-5","tokens":{"input":8,"output":4}}'),
            ('m1', 'old', 1, '{"role":"user"}'), ('m3', 'old', 3, '{"ro');
        INSERT INTO part VALUES ('p1', 'm1', '{"type":"text","text":"Go"}'), ('p2', 'm2', '{"type":"text","text":"Done."}');"#,
    );
    for (seq, message) in opencode_v2_messages().iter().enumerate().rev() {
        let row = (message["id"].as_str(), message["type"].as_str(), seq as i64, message.to_string());
        opencode.execute("INSERT INTO session_message VALUES (?, 'new', ?, ?, ?)", row).unwrap();
    }
    let hermes = open(
        ".hermes/state.db",
        "CREATE TABLE sessions (id, source, model, input_tokens, output_tokens); INSERT INTO sessions VALUES ('h', 'cli', 'gpt-5', 900, 7);
        CREATE TABLE messages (id, session_id, role, content, tool_calls, tool_call_id, timestamp);",
    );
    for message in hermes_messages() {
        let insert = "INSERT INTO messages SELECT ?1 ->> 'id', 'h', ?1 ->> 'role', ?1 ->> 'content', ?1 ->> 'tool_calls', ?1 ->> 'tool_call_id', ?1 ->> 'timestamp'";
        hermes.execute(insert, [message.to_string()]).unwrap();
    }
}

#[test]
fn without_an_argument_every_harness_is_found_and_nothing_is_touched() {
    let scratch = Scratch::new();
    let replay = || -> jev_testing::Ran {
        let mut command = scratch.command();
        for variable in
            ["CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME", "HERMES_HOME", "PI_CODING_AGENT_DIR", "XDG_DATA_HOME"]
        {
            command.env_remove(variable);
        }
        command
            .env("CODEX_HOME", scratch.path("moved"))
            .args(["replay", "--json", "--quick"])
            .output()
            .unwrap()
            .into()
    };
    assert!(replay().error().starts_with("found no request to a model in the harnesses' usual folders"));

    let subagent =
        Claude::new("b").turns(1).rows.into_iter().map(|row| with(row, json!({"isSidechain": true})));
    scratch.write(".claude/projects/p/a.jsonl", Claude::new("a").turns(2).text());
    scratch.write(".claude/projects/p/a/subagents/agent-1.jsonl", lines(&Vec::from_iter(subagent)));
    scratch.write(".claude/projects/p/a/subagents/agent-1.meta.json", r#"{"agentType":"Explore"}"#);
    scratch.write(".claude/projects/p/a/tool-results/1.json", "{\"any\": ");
    scratch.write(".claude/projects/p/sessions-index.json", "{\n\"entries\": []\n}");
    scratch.write(".claude/projects/p/empty.jsonl", "");
    scratch.write("moved/sessions/2026/12/rollout.jsonl", lines(&codex(json!({"id": "c"}), &["Go"])));
    scratch.write(".gemini/tmp/p/chats/session-1.jsonl", lines(&gemini_chat()));
    scratch.write(
        ".gemini/tmp/p/logs.json",
        r#"[{"sessionId":"g","messageId":0,"type":"user","message":"Go"}]"#,
    );
    scratch.write(
        ".pi/agent/sessions/p/1.jsonl",
        fs::read(jev_testing::repository("examples/session.jsonl")).unwrap(),
    );
    write_databases(&scratch);

    let contents =
        || Vec::from_iter(scratch.files("").into_iter().map(|file| (fs::read(&file).unwrap(), file)));
    let (before, ran) = (contents(), replay());
    assert!(before == contents());
    assert_eq!(ran.stderr, "");
    let report = ran.json();
    let group =
        |name| report["groups"].as_array().unwrap().iter().find(|group| group["name"] == name).unwrap();
    let outputs = ["claude-code", "codex", "gemini", "hermes", "opencode"]
        .map(|name| group(name)["recorded"]["output"].as_u64().unwrap());
    assert_eq!(outputs, [300, 10, 75, 7, 34]);
    assert!(group("pi")["requests"].as_u64().unwrap() > 50);
}
