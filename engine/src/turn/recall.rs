//! The `jev_recall` tool: hidden text, whole or in part.

use regex_lite::{Regex, RegexBuilder};

use crate::Error;
use crate::base::json::Json;
use crate::contract::Body;
use crate::edit::checked::CheckedEdit;
use crate::store::COPIES;
use crate::store::Store;
use crate::turn::conversation::Conversation;

pub const DESCRIPTION: &str = "Returns the original text of a tool result that a `[jev: … cut …]` note shortened, \
    as it was at the time. Give `lines` or `pattern` to get only a part.";

pub const SCHEMA: &str = r#"{"type":"object","properties":{
"ref":{"type":"string","description":"The ref in the note."},
"lines":{"type":"string","description":"Output lines as the notes count them, such as 31-150."},
"pattern":{"type":"string","description":"A regular expression. Matching lines come back with their positions."}
},"required":["ref"]}"#;

pub struct Query {
    key: String,
    lines: Option<(usize, usize)>,
    pattern: Option<Regex>,
}

impl Query {
    pub fn new(key: &str, lines: Option<&str>, pattern: Option<&str>) -> Result<Query, Error> {
        let key = key.trim().to_ascii_lowercase();
        if !(1..=40).contains(&key.len()) || !key.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        {
            return Err(Error::Input("that is no ref; give the one in the note, such as 3fa94c01d2".into()));
        }
        // What is no regular expression was most likely meant literally.
        let compile = |pattern: &str| {
            let build = |source: &str| RegexBuilder::new(source).case_insensitive(true).build();
            build(pattern)
                .or_else(|_| build(&regex_lite::escape(pattern)))
                .map_err(|_| Error::Input("the pattern is too large; shorten it".into()))
        };
        Ok(Query {
            key,
            lines: lines.filter(|lines| !lines.trim().is_empty()).map(parse_range).transpose()?,
            pattern: pattern.filter(|pattern| !pattern.is_empty()).map(compile).transpose()?,
        })
    }

    /// From the tool's arguments.
    pub fn parse(arguments: &str) -> Result<Query, Error> {
        let fields = Json::parse(arguments).map_err(|error| error.explain(arguments))?.fields();
        // Models write numbers and lists where a string is asked for.
        let text = |name| {
            fields
                .find(name)
                .filter(|value| !value.is_null())
                .map(|value| value.string().unwrap_or(value.raw().into()))
        };
        Query::new(&text("ref").unwrap_or_default(), text("lines").as_deref(), text("pattern").as_deref())
    }

    /// From the conversation's own history.
    pub fn in_history(&self, conversation: &Conversation) -> Option<String> {
        let outline = conversation.outline();
        let is_it = |&item: &u32| {
            matches!(outline.body(item), Body::Result(_))
                && content_key(&outline.key(item)) == content_key(&self.key)
        };
        (0..outline.len())
            .find(is_it)
            .map(|item| self.select(&conversation.in_force.redactions.text(outline, item)))
    }

    /// From the saved copy that a result of this conversation names in a note.
    pub fn behind_note(&self, conversation: &Conversation, store: &dyn Store) -> Option<String> {
        let (outline, mention) = (conversation.outline(), format!(" ref {} ", self.key));
        let names_it = |item| {
            matches!(outline.body(item), Body::Result(_))
                && outline
                    .text(item)
                    .lines()
                    .any(|line| line.starts_with("[jev: ") && line.contains(&mention))
        };
        (0..outline.len()).any(names_it).then(|| self.in_store(store).ok()?)?
    }

    /// From the saved copies.
    pub fn in_store(&self, store: &dyn Store) -> Result<Option<String>, Error> {
        let copy = store.read(&copy_name(&self.key), 0)?;
        if copy.is_empty() {
            return Ok(None);
        }
        let parts = str::from_utf8(&copy).ok().and_then(|copy| copy.split_once('\n'));
        let (_, text) = parts.filter(|&(first, text)| first == checksum(text)).ok_or_else(|| {
            Error::Input("the saved copy with that ref is damaged; run the tool again".into())
        })?;
        Ok(Some(self.select(text)))
    }

    fn select(&self, text: &str) -> String {
        let (first, last) = self.lines.unwrap_or((1, usize::MAX));
        let lines = (1..).zip(text.split_inclusive('\n')).skip(first - 1).take(last - first + 1);
        let selected: String = match &self.pattern {
            Some(pattern) => lines
                .filter(|(_, line)| pattern.is_match(line.trim_end_matches(['\r', '\n'])))
                .map(|(at, line)| format!("{at}:{line}"))
                .collect(),
            None => lines.map(|(_, line)| line).collect(),
        };
        if selected.trim().is_empty() {
            return format!(
                "[jev: nothing but blank lines, or none, match; the result has {} lines]",
                text.lines().count()
            );
        }
        selected
    }
}

fn parse_range(text: &str) -> Result<(usize, usize), Error> {
    let bare = text.trim().trim_matches(['[', ']']);
    let (first, last) = bare.split_once(['-', '–', ',', ':']).unwrap_or((bare, bare));
    let last = if last.trim().is_empty() { Ok(usize::MAX) } else { last.trim().parse() };
    match (first.trim().parse(), last) {
        (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok((first, last)),
        _ => Err(Error::Input(format!("{text:.40?} is no line range; write it as 31-150, counting from 1"))),
    }
}

/// Equal results have the same key but for a count at its end.
fn content_key(key: &str) -> &str {
    key.split('-').next().unwrap_or(key)
}

/// A copy's first line.
fn checksum(text: &str) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
}

fn copy_name(key: &str) -> String {
    format!("{COPIES}/{}.txt", content_key(key))
}

/// Saves each result whose note names its key, with credentials masked.
pub(crate) fn save_copies(
    store: &dyn Store,
    conversation: &Conversation,
    edit: &CheckedEdit,
) -> Result<(), Error> {
    let outline = conversation.outline();
    for cuts in edit.cuts.chunk_by(|a, b| a.at.anchor == b.at.anchor) {
        let item = outline.item_at(cuts[0].at.anchor);
        let key = outline.key(item);
        if cuts.iter().any(|cut| cut.note.contains(&key)) {
            let redacted = conversation.in_force.redactions.text(outline, item);
            let text = crate::base::secrets::mask(&redacted);
            let (name, copy) = (copy_name(&key), format!("{}\n{text}", checksum(&text)));
            store.overwrite(&name, copy.as_bytes())?;
            store.sync_soon(&name);
        }
    }
    Ok(())
}

/// Deletes the saved copies that hold what memory has forgotten. Returns how many went.
pub fn forget(store: &dyn Store, is_forgotten: impl Fn(&str) -> bool) -> Result<usize, Error> {
    let mut count = 0;
    for file in store.list(COPIES)? {
        let name = format!("{COPIES}/{}", file.name);
        let copy = store.read(&name, 0)?;
        let copy = String::from_utf8_lossy(&copy);
        if is_forgotten(copy.split_once('\n').map_or(&copy, |(_, text)| text)) {
            store.remove(&name)?;
            count += 1;
        }
    }
    Ok(count)
}
