//! A request as a carrier hands it over.

mod snapshot;

pub use snapshot::Snapshot;

use crate::Error;
use crate::base::json;
use crate::base::json::{Fields, Json};
use crate::outline::Outline;
use crate::outline::format::{Format, detect};
pub use crate::outline::recall_tool::{RECALL_TOOL, is_recall_tool, recall_tool};
use crate::provider::cache::{Billed, Stated};
use crate::turn::origin::{Origin, project_in};

const SESSION_LIMIT: usize = 500;

/// Everything in a snapshot but its messages.
#[derive(Debug, Clone, Default)]
pub struct Request {
    pub format: Format,
    pub session: String,
    pub model: String,
    /// As the model knows it, which over MCP has a prefix.
    pub recall_tool: Option<String>,
    /// Unix milliseconds.
    pub now: u64,
    /// It has no past: everything is arriving.
    pub cold: bool,
    /// It goes to the harness's summariser, and is no part of the conversation.
    pub compaction: bool,
    /// The harness will compact soon, and lose the cache with that.
    pub near_limit: bool,
    /// It only shows the bus a history, for a command or a recall. Nothing is sent.
    pub peek: bool,
    /// As JSON.
    pub receipts: Option<String>,
    /// Those that jev-prune-kit saved for this session. Unlike `receipts`, a reset takes them back.
    pub prune_kit_receipts: Option<String>,
    pub pinned: Vec<u32>,
    /// What the host retrieved from memory. It counts only in a conversation's first request.
    pub evidence: Option<String>,
    pub may_edit: MayEdit,
    /// More results will join it before it is sent, so it is no request to count.
    pub partial: bool,
    /// The cache markers in its messages outrank this.
    pub cache: Stated,
    /// What the provider billed for the request before it, where the carrier says so only now.
    pub last_billed: Option<Billed>,
    /// The carrier will send the pings that the outcome asks for.
    pub may_ping: bool,
    pub origin: Origin,
}

/// How far a request is open to new edits. Redaction goes on regardless.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MayEdit {
    #[default]
    Anything,
    /// The provider holds the earlier messages, and they cannot be sent again.
    Arrivals,
    /// The provider may drop messages itself, so no note can rely on one; or it is to summarise them.
    Nothing,
}

fn bad_field(name: &str, expected: &str) -> Error {
    Error::Input(format!("the snapshot's \"{name}\" must be {expected}"))
}

fn billed(usage: &Fields) -> Billed {
    let [all, read, written] =
        ["input", "cache_read", "cache_write"].map(|key| usage.get(key).number().unwrap_or(0.0) as u64);
    Billed { all, read, written }
}

impl Request {
    /// `format` and `session` stand in for fields that are absent, and `now` for the snapshot's time.
    pub fn read(
        fields: &Fields,
        format: Option<Format>,
        session: Option<&str>,
        now: u64,
    ) -> Result<Request, Error> {
        let given = |name| fields.find(name).filter(|value| !value.is_null());
        let string = |name, expected| {
            given(name).map(|value| value.string().ok_or_else(|| bad_field(name, expected))).transpose()
        };
        let flag = |name| match given(name) {
            Some(value) if !value.is_true() && !value.is_false() => Err(bad_field(name, "true or false")),
            value => Ok(value.is_some_and(Json::is_true)),
        };
        let list = |name, expected| match given(name) {
            Some(value) if !value.is_array() => Err(bad_field(name, expected)),
            value => Ok(value.unwrap_or_default().elements()),
        };

        let number = |name| {
            let read = |value: Json| value.number().filter(|number| (0.0..1e9).contains(number));
            given(name)
                .map(|value| read(value).ok_or_else(|| bad_field(name, "a number, 0 or more")))
                .transpose()
        };
        // As in a body for Anthropic. A flag names a harness's own summariser.
        let asks_for_compaction = fields.get("compaction").is_object();

        let format = match format {
            Some(format) => format,
            None => string("format", "a string")?
                .ok_or_else(|| bad_field("format", &format!("given: one of {}", Format::names())))?
                .parse()?,
        };
        let expected = "a string of 1 to 500 characters";
        let session = string("session", expected)?.map(String::from).or(session.map(String::from));
        let session = session.filter(|session| (1..=SESSION_LIMIT).contains(&session.chars().count()));
        let now = given("now").map_or(Some(now as f64), Json::number).filter(|&now| now >= 0.0);
        let pinned = list("pinned", "a list of message positions")?.into_iter().map(|at| at.raw().parse());
        let tools = list("tools", "a list of tool names")?;
        let project = project_in(&string("project", "a folder's path")?.unwrap_or_default());
        Ok(Request {
            format,
            origin: Origin { session: session.clone().unwrap_or_default(), project, ..Origin::default() },
            session: session.ok_or_else(|| bad_field("session", expected))?,
            model: string("model", "a string")?.unwrap_or_default().into(),
            recall_tool: recall_tool(tools),
            may_edit: match given("may_edit").map(|value| value.string().unwrap_or_default()).as_deref() {
                _ if asks_for_compaction => MayEdit::Nothing,
                None | Some("anything") => MayEdit::Anything,
                Some("arrivals") => MayEdit::Arrivals,
                Some("nothing") => MayEdit::Nothing,
                Some(_) => return Err(bad_field("may_edit", "anything, arrivals or nothing")),
            },
            partial: flag("partial")?,
            cache: Stated {
                lifetime_ms: number("cache_seconds")?
                    .map(|seconds| (seconds * 1000.0) as u64)
                    .or(Stated::in_body(fields).lifetime_ms),
                write: number("cache_write")?,
            },
            last_billed: given("usage")
                .filter(|usage| usage.is_object())
                .map(|usage| billed(&usage.fields())),
            may_ping: false,
            now: now.ok_or_else(|| bad_field("now", "Unix time in milliseconds"))? as u64,
            cold: flag("cold")?,
            compaction: !asks_for_compaction && flag("compaction")?,
            evidence: string("evidence", "a string")?.filter(|text| !text.trim().is_empty()).map(Into::into),
            near_limit: flag("near_limit")?,
            peek: flag("peek")?,
            receipts: fields.find("receipts").map(|receipts| receipts.raw().into()),
            prune_kit_receipts: receipts_in_format(fields.get("kit_receipts"), format),
            pinned: pinned
                .collect::<Result<_, _>>()
                .map_err(|_| bad_field("pinned", "a list of message positions"))?,
        })
    }
}

/// Refuses what is no message, and a history whose tool calls are all in another format.
pub(crate) fn check_messages(changed: &[(usize, Json)], outline: &Outline) -> Result<(), Error> {
    if let Some((at, _)) = changed.iter().find(|(_, message)| !message.is_object()) {
        return Err(Error::Input(format!("message {} is not a JSON object; remove or correct it", at + 1)));
    }
    if outline.raw_bytes() > json::SIZE_LIMIT {
        return Err(json::too_large());
    }
    if outline.has_calls() {
        return Ok(());
    }
    let mut signs = changed.iter().filter_map(|&(at, message)| Some((at, detect(message)?)));
    let fits = |at| outline.raw(at).and_then(|raw| detect(Json::trusted(raw))) == Some(outline.format());
    match signs.find(|&(_, format)| format != outline.format()) {
        Some((at, format)) if !(0..outline.message_count()).any(fits) => Err(Error::Input(format!(
            "message {} is in the {format} format, not {}; give the format as {format} (--format {format})",
            at + 1,
            outline.format()
        ))),
        _ => Ok(()),
    }
}

/// Receipts of another format, as after a change of Hermes' API mode, would void the user's own with them.
pub fn receipts_in_format(receipts: Json, format: Format) -> Option<String> {
    let first = *receipts.elements().first()?;
    (first.fields().string("format") == format.name()).then(|| receipts.raw().into())
}
