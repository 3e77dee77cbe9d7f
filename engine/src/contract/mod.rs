//! The types of `wit/bus.wit`, which documents them.

use serde::{Deserialize, Serialize};

pub use jev_rules as rules;

pub const VERSION: &str = "2.0.0";
pub const COMPONENT_LIMIT: usize = 128 << 20;
/// The name on the engine's own notes, which no stage may take.
pub const ENGINE: &str = "jev";

/// Why a component whose `stage` export has this name cannot run here, if it cannot.
pub fn check_exports<'a>(exports: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
    let version = exports.into_iter().find_map(|name| name.strip_prefix("jev:bus/stage@")).ok_or(
        "this component is not a stage: it does not export jev:bus/stage; build it against wit/bus.wit",
    )?;
    let release = |version: &str| -> Option<(u32, u32)> {
        let mut numbers = version.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    };
    match (release(version), release(VERSION)) {
        (Some(theirs), Some(ours)) if theirs.0 == ours.0 && theirs.1 <= ours.1 => Ok(()),
        _ => Err(format!(
            "this stage was built for jev:bus@{version} and this jev-wasm has {VERSION}; \
             upgrade jev-wasm, or rebuild the stage against {VERSION}"
        )),
    }
}

/// Why these bytes are not a component, if their header says so.
pub fn check_header(bytes: &[u8]) -> Result<(), String> {
    match bytes {
        _ if bytes.len() > COMPONENT_LIMIT => Err("it is over the limit of 128 MiB; build it smaller".into()),
        [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(()),
        [0, b'a', b's', b'm', ..] => {
            Err("this is a core wasm module, not a component; wrap it with `wasm-tools component new`".into())
        }
        _ => Err("this is not a WebAssembly file; give a stage's name or its .wasm component".into()),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub item: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ToolKind {
    Read,
    Search,
    Shell,
    Write,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    Error,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCall {
    pub tool: String,
    pub kind: ToolKind,
    pub paths: Vec<String>,
    pub digest: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ToolResult {
    pub call: Option<u32>,
    pub status: Status,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body {
    System,
    User,
    Prose,
    Call(ToolCall),
    Result(ToolResult),
    Opaque,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub message: u32,
    pub key: String,
    pub id: Option<String>,
    pub body: Body,
    pub size: u32,
    pub joins: Vec<u32>,
    pub editable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    ToolResultRead,
    ToolResultAny,
    AssistantProse,
    MessageRemove,
    SystemAppend,
}

impl Claim {
    pub fn overlaps(self, other: Claim) -> bool {
        let on_results = |claim| matches!(claim, Claim::ToolResultRead | Claim::ToolResultAny);
        self == other || on_results(self) && on_results(other)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readable {
    pub system: bool,
    pub user: bool,
    pub prose: bool,
    pub calls: bool,
    pub results: bool,
    pub native: bool,
}

impl Readable {
    pub fn allows(self, body: &Body) -> bool {
        match body {
            Body::System => self.system,
            Body::User => self.user,
            Body::Prose => self.prose,
            Body::Call(_) => self.calls,
            Body::Result(_) => self.results,
            Body::Opaque => false,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub priority: i32,
    pub claims: Vec<Claim>,
    pub shares: bool,
    pub redacts: bool,
    pub reads: Readable,
}

#[derive(Debug, Clone)]
pub enum Change {
    Splice { at: Span, note: String },
    Replace { item: u32, note: String },
    RemoveMessage(u32),
    AppendSystem(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Timing {
    OnArrival,
    WhenItPays,
    Now,
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub changes: Vec<Change>,
    pub needs: Vec<Span>,
    pub timing: Timing,
}

#[derive(Debug, Clone, Copy)]
pub struct Need {
    pub span: Span,
    pub by: Span,
}

#[derive(Debug, Clone)]
pub struct Marks {
    pub item: u32,
    pub hidden: Vec<Span>,
    pub needed: Vec<Need>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Session {
    pub id: String,
    pub format: String,
    pub settings: String,
}

#[derive(Debug, Clone)]
pub struct Turn {
    pub keep: u32,
    pub items: Vec<Item>,
    pub frontier: u32,
    pub marks: Vec<Marks>,
    pub approvals: Option<Vec<String>>,
    pub recall_tool: Option<String>,
    pub bound: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Proposal {
    pub withdraw: Vec<u32>,
    pub restore: Vec<u32>,
    pub edits: Vec<Edit>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone)]
pub struct Question {
    pub name: String,
    pub instructions: String,
}

#[derive(Debug, Clone)]
pub struct Inquiry {
    pub state: String,
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone)]
pub struct Preview {
    pub plan: String,
    pub edits: Vec<Edit>,
    pub notes: Vec<Note>,
    pub inquiries: Vec<Inquiry>,
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub name: String,
    pub probability: Option<f64>,
}
