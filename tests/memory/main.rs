//! Memory through the real binary: the command line, hooks and HTTP. tests/hosts has MCP.

mod commands;
mod durability;
mod evaluator;
mod evidence;
mod forgetting;
mod hooks;
mod http;
mod import;
mod relevance;
mod retrieval;
mod secrets;

use std::path::PathBuf;

use serde_json::{Value, json};

use jev_testing::{Ran, Scratch};

trait Remembering {
    fn try_memory(&self, arguments: &[&str]) -> Ran;
    fn memory(&self, arguments: &[&str]) -> Value;
    /// Returns the ref.
    fn capture(&self, text: &str) -> String;
    fn found(&self, query: &str) -> Vec<String>;
    /// The hook's answer to an event of this session.
    fn hook(&self, session: &str, name: &str, event: Value) -> Value;
    /// What a prompt in this session is given.
    fn evidence(&self, session: &str, prompt: &str) -> String;
    fn database_file(&self) -> PathBuf;
    fn database(&self) -> rusqlite::Connection;
    /// Whether any file of the home holds these bytes.
    fn stores(&self, text: &str) -> bool;
}

impl Remembering for Scratch {
    fn try_memory(&self, arguments: &[&str]) -> Ran {
        self.run(&[&["memory", "--json"], arguments].concat())
    }

    #[track_caller]
    fn memory(&self, arguments: &[&str]) -> Value {
        self.try_memory(arguments).json()
    }

    #[track_caller]
    fn capture(&self, text: &str) -> String {
        self.pipe(&["memory", "capture", "--file", "-"], text).ok().trim().into()
    }

    #[track_caller]
    fn found(&self, query: &str) -> Vec<String> {
        refs(&self.memory(&["retrieve", "--", query]))
    }

    #[track_caller]
    fn hook(&self, session: &str, name: &str, mut event: Value) -> Value {
        let fields = event.as_object_mut().unwrap();
        fields.entry("cwd").or_insert(json!(self.path("")));
        fields.extend([("session_id".into(), json!(session)), ("hook_event_name".into(), json!(name))]);
        let ran = self.pipe(&["hook", "--harness", "claude-code"], event.to_string());
        assert_eq!(ran.stderr, "");
        ran.json()
    }

    #[track_caller]
    fn evidence(&self, session: &str, prompt: &str) -> String {
        let answer = self.hook(session, "UserPromptSubmit", json!({"prompt": prompt}));
        answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap_or_default().into()
    }

    fn database_file(&self) -> PathBuf {
        self.memory(&["status"])["database"].as_str().unwrap().into()
    }

    fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.database_file()).unwrap()
    }

    fn stores(&self, text: &str) -> bool {
        let holds = |file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text);
        self.files("home").into_iter().any(holds)
    }
}

fn refs(pack: &Value) -> Vec<String> {
    pack["evidence"].as_array().unwrap().iter().map(|found| found["ref"].as_str().unwrap().into()).collect()
}

fn shell(command: &str, stdout: &str) -> Value {
    let response = json!({"stdout": stdout, "stderr": "", "interrupted": false, "isImage": false});
    json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": response})
}
