//! A request as a carrier hands it over.

use std::sync::Arc;

use crate::Error;
use crate::base::json;
use crate::base::json::{Fields, Json, JsonError, Problem, skip_space};
use crate::outline::format::{Format, detect};
use crate::outline::{Delta, Outline};

pub const RECALL_TOOL: &str = "jev_recall";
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
}

/// How far a request is open to new edits. Redaction goes on regardless.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MayEdit {
    #[default]
    Anything,
    /// The provider holds the earlier messages.
    Arrivals,
    /// The provider may drop messages itself, so no note can rely on one.
    Nothing,
}

fn bad_field(name: &str, expected: &str) -> Error {
    Error::Input(format!("the snapshot's \"{name}\" must be {expected}"))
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
        Ok(Request {
            format,
            session: session.ok_or_else(|| bad_field("session", expected))?,
            model: string("model", "a string")?.unwrap_or_default().into(),
            recall_tool: recall_tool(tools),
            may_edit: MayEdit::Anything,
            now: now.ok_or_else(|| bad_field("now", "Unix time in milliseconds"))? as u64,
            cold: flag("cold")?,
            compaction: flag("compaction")?,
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

pub fn is_recall_tool(name: &str) -> bool {
    let is_plain = name.len() <= 100 && name.bytes().all(|byte| byte.is_ascii_graphic());
    is_plain && name.strip_suffix(RECALL_TOOL).is_some_and(|prefix| !prefix.ends_with(char::is_alphanumeric))
}

/// The recall tool's name, if it is among these tools or in one of their namespaces.
pub fn recall_tool(tools: Vec<Json>) -> Option<String> {
    tools.into_iter().filter(|tool| tool.raw().contains(RECALL_TOOL)).find_map(|tool| {
        let own = tool_name(tool).filter(|name| is_recall_tool(name));
        own.or_else(|| recall_tool(tool.fields().get("tools").elements()))
    })
}

/// A name, or a tool's definition in a request body.
fn tool_name(tool: Json) -> Option<String> {
    let fields = tool.fields();
    let name =
        [tool, fields.get("name"), fields.object("function").get("name")].into_iter().find_map(Json::string);
    name.map(String::from)
}

/// A JSON object with its `messages` taken apart.
pub struct Snapshot<'a> {
    pub fields: Fields<'a>,
    pub messages: Option<Vec<Json<'a>>>,
    /// The previous request that the messages were compared with, and how they differ from it.
    since: Option<(Arc<Outline>, Delta<'a>)>,
}

impl<'a> Snapshot<'a> {
    /// `last` gives the previous request of the session, if the fields so far name one. A message
    /// that is byte for byte the same as there is not parsed again.
    pub fn parse(text: &'a str, last: impl Fn(&Fields) -> Option<Arc<Outline>>) -> Result<Self, JsonError> {
        Snapshot::parse_list(text, "messages", |fields, _| last(fields))
    }

    /// The same for messages under the key `list`. `last` also gets the text from the first of them on.
    pub fn parse_list(
        text: &'a str,
        list: &str,
        last: impl Fn(&Fields, &str) -> Option<Arc<Outline>>,
    ) -> Result<Self, JsonError> {
        let mut envelope = Snapshot { fields: Fields::default(), messages: None, since: None };
        let mut reader = Reader { text, at: 0 };
        reader.expect("{")?;
        while reader.has_more("}", envelope.fields.0.is_empty() && envelope.messages.is_none())? {
            let key = reader.value(1)?;
            if !key.is_string() {
                return Err(JsonError::syntax("key must be a string", key.range_in(text).start));
            }
            reader.expect(":")?;
            if key.string().is_some_and(|key| key == list) && reader.take("[") {
                let last = last(&envelope.fields, &text[reader.at..]);
                let (messages, delta) = reader.messages(last.as_deref())?;
                (envelope.messages, envelope.since) = (Some(messages), last.map(|last| (last, delta)));
            } else {
                envelope.fields.0.push((key, reader.value(1)?));
            }
        }
        match skip_space(text, reader.at) {
            end if end == text.len() => Ok(envelope),
            rest => Err(JsonError::syntax("text follows the value", rest)),
        }
    }

    /// How the messages differ from `outline`. They are compared only if parsing has not done so.
    pub fn delta(&mut self, outline: &Arc<Outline>) -> Delta<'a> {
        match self.since.take() {
            Some((last, delta)) if Arc::ptr_eq(&last, outline) => delta,
            _ => outline.delta(self.messages.as_deref().unwrap_or_default()),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, token: &str) -> bool {
        self.at = skip_space(self.text, self.at);
        let found = self.text[self.at..].starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), JsonError> {
        match self.take(token) {
            true => Ok(()),
            false if self.at == self.text.len() => {
                Err(JsonError { problem: Problem::CutOff, offset: self.at })
            }
            false => Err(JsonError::syntax(&format!("expected `{token}`"), self.at)),
        }
    }

    fn has_more(&mut self, closer: &str, is_first: bool) -> Result<bool, JsonError> {
        if self.take(closer) {
            return Ok(false);
        }
        if is_first { Ok(true) } else { self.expect(",").map(|()| true) }
    }

    fn value(&mut self, depth: usize) -> Result<Json<'a>, JsonError> {
        let value;
        (value, self.at) = Json::parse_at(self.text, self.at, depth)?;
        Ok(value)
    }

    fn messages(&mut self, last: Option<&Outline>) -> Result<(Vec<Json<'a>>, Delta<'a>), JsonError> {
        let (mut messages, mut changed) = (Vec::new(), Vec::new());
        while self.has_more("]", messages.is_empty())? {
            messages.push(match last.and_then(|last| last.raw(messages.len())) {
                Some(known) if self.take(known) => Json::trusted(&self.text[self.at - known.len()..self.at]),
                _ => self.value(2).inspect(|&message| changed.push((messages.len(), message)))?,
            });
        }
        let delta = Delta { len: messages.len(), changed };
        Ok((messages, delta))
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
