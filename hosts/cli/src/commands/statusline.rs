use std::io::{IsTerminal, Read, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jev_engine::base::json::Json;
use jev_native::Home;
use jev_sessions::spending::status_line;

const INPUT_LIMIT: u64 = 1 << 20;
const USAGE: &str = "give the JSON of Claude Code's status line on stdin, with its \"session_id\"";

/// Print one line for Claude Code's status line: the session's cost, its saving, and the cache's time left
///
/// It reads what Claude Code gives a status line command on stdin. To use it, put this in
/// ~/.claude/settings.json: "statusLine": {"type": "command", "command": "jev-wasm statusline"}
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm statusline < status.json")]
pub struct Statusline {}

impl Statusline {
    pub fn run(self) -> Result<()> {
        ensure!(!std::io::stdin().is_terminal(), USAGE);
        let mut input = Vec::new();
        std::io::stdin().take(INPUT_LIMIT).read_to_end(&mut input)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&input);
        let session = Json::parse(&text)
            .ok()
            .and_then(|status| status.fields().get("session_id").string())
            .context(USAGE)?;
        Ok(writeln!(std::io::stdout(), "{}", status_line(&Home::locate()?, &session, jev_native::now())?)?)
    }
}
