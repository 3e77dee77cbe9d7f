//! Which harness a request comes from, and from which of its sessions and folders, and with which tools.

use axum::http::{HeaderMap, header};
use jev_engine::base::json::{Fields, Json};
use jev_engine::turn::origin::{Origin, project_in};

use crate::api::{CHATGPT_ACCOUNT, SUBSCRIPTION_TOKEN};

/// A word of each harness's `user-agent`.
const AGENTS: [(&str, &str); 6] = [
    ("claude-cli", "claude-code"),
    ("codex", "codex"),
    ("geminicli", "gemini"),
    ("opencode", "opencode"),
    ("openclaw", "openclaw"),
    ("hermes", "hermes"),
];
const SESSION_HEADERS: [&str; 3] = ["x-claude-code-session-id", "session-id", "session_id"];
/// What stands before the folder in a harness's own opening words.
const FOLDER_LEADS: [&str; 3] = ["Primary working directory: ", "<cwd>", "**Workspace Directories:**"];
const OPENING_MESSAGES: usize = 8;

pub fn of(headers: &HeaderMap) -> Origin {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let agent = text(header::USER_AGENT.as_str()).unwrap_or_default().to_ascii_lowercase();
    Origin {
        harness: AGENTS.iter().find(|(word, _)| agent.contains(word)).map_or("", |(_, name)| name).into(),
        session: SESSION_HEADERS.into_iter().find_map(text).unwrap_or_default().into(),
        project: String::new(),
        is_subscription: headers.contains_key(CHATGPT_ACCOUNT)
            || text(header::AUTHORIZATION.as_str()).is_some_and(|token| token.contains(SUBSCRIPTION_TOKEN)),
    }
}

/// Only what comes before the model's first words is searched, so that no tool's output can name a project.
pub fn project(body: &Fields, messages: &[Json]) -> String {
    let is_opening =
        |message: &&Json| matches!(&*message.fields().string("role"), "user" | "system" | "developer");
    let opening = messages.iter().take(OPENING_MESSAGES).take_while(is_opening).copied();
    let folder = |json: Json| {
        let lead = FOLDER_LEADS.into_iter().find(|lead| json.raw().contains(lead))?;
        let text = json.strings().find(|string| string.raw().contains(lead))?.string()?;
        text.split_once(lead)?.1.trim_start().split(['\n', '<']).next().map(project_in)
    };
    [body.get("system")].into_iter().chain(opening).find_map(folder).unwrap_or_default()
}

/// Codex gives its newer models their tools in the first item.
pub fn tools<'a>(body: &Fields<'a>, messages: &[Json<'a>]) -> Vec<Json<'a>> {
    let in_item = messages.first().filter(|_| !body.has("tools")).map(|first| first.fields().get("tools"));
    in_item.unwrap_or(body.get("tools")).elements()
}

/// Anthropic and OpenAI each have a faster service, at a higher price.
pub fn asks_for_speed(body: &Fields) -> bool {
    body.string("speed") == "fast" || matches!(&*body.string("service_tier"), "priority" | "fast")
}
