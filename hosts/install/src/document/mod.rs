//! A harness's configuration file, changed with its comments and layout kept.

mod dotenv;
mod json;
mod toml;
mod yaml;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::transaction::{Content, on_disk};

const BOM: &str = "\u{feff}";

/// The way to a value. In a list, a key is a position.
pub type Keys = Vec<String>;

pub fn keys(words: &[&str]) -> Keys {
    words.iter().map(|&word| word.into()).collect()
}

pub fn joined(keys: &[String], last: impl ToString) -> Keys {
    [keys, &[last.to_string()]].concat()
}

trait Syntax {
    fn read(&self, text: &str) -> Result<Value>;
    /// The parent exists. In a list, the value goes last.
    fn set(&self, text: &str, parent: &[String], key: &str, value: &Value) -> Option<String>;
    fn remove(&self, text: &str, parent: &[String], key: &str) -> Option<String>;
}

pub struct Document {
    syntax: &'static dyn Syntax,
    has_bom: bool,
    has_crlf: bool,
    text: String,
    value: Value,
}

impl Document {
    /// A file that does not exist is an empty one.
    pub fn load(path: &Path) -> Result<Document> {
        Document::of(path, &on_disk(path)?)
    }

    pub fn of(path: &Path, content: &Content) -> Result<Document> {
        Document::parse(path, content.as_deref().unwrap_or_default())
            .with_context(|| path.display().to_string())
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Document> {
        let syntax: &dyn Syntax = match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => &toml::Toml,
            Some("yaml") => &yaml::Yaml,
            None if path.ends_with(".env") => &dotenv::Dotenv,
            _ => &json::Json,
        };
        let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.context("it is not UTF-8; save it as UTF-8")?;
        let (has_bom, text) = (text.starts_with(BOM), text.trim_start_matches(BOM));
        let has_crlf = text.contains('\n') && text.matches('\n').count() == text.matches("\r\n").count();
        let text = if has_crlf { text.replace("\r\n", "\n") } else { text.into() };
        let value = read(syntax, &text).map_err(|problem| anyhow!("{problem}; correct it first"))?;
        Ok(Document { syntax, has_bom, has_crlf, text, value })
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    pub fn bytes(&self) -> Vec<u8> {
        let text = if self.has_crlf { self.text.replace('\n', "\r\n") } else { self.text.clone() };
        [if self.has_bom { BOM } else { "" }, &text].concat().into()
    }

    /// Whether it holds neither a setting nor a comment.
    pub fn is_blank(&self) -> bool {
        self.text.chars().all(|character| character.is_whitespace() || "{}".contains(character))
    }

    pub fn says_the_same(&self, other: &Document) -> bool {
        without_nulls(&self.value) == without_nulls(&other.value)
    }

    /// A null counts as absent, as a YAML key with nothing under it does to its readers.
    pub fn get(&self, keys: &[String]) -> Option<&Value> {
        self.value.pointer(&pointer(keys)).filter(|value| !value.is_null())
    }

    pub fn list(&self, keys: &[String]) -> Result<&[Value]> {
        match self.get(keys) {
            None => Ok(&[]),
            Some(Value::Array(elements)) => Ok(elements),
            Some(_) => bail!("{} is not a list; correct it first", keys.join(".")),
        }
    }

    /// Returns the parents that had to be made.
    pub fn set(&mut self, keys: &[String], value: &Value) -> Result<Vec<Keys>> {
        let present = (1..keys.len()).take_while(|&len| self.get(&keys[..len]).is_some()).count();
        let (parent, key) = (&keys[..present], &keys[present]);
        let value = keys[present + 1..].iter().rfold(value.clone(), |inner, key| json!({ key: inner }));
        let mut expected = self.value.clone();
        let table = expected.pointer_mut(&pointer(parent)).and_then(Value::as_object_mut);
        let table =
            table.with_context(|| format!("{} is not a table; correct it first", parent.join(".")))?;
        table.insert(key.clone(), value.clone());
        self.accept(self.syntax.set(&self.text, parent, key, &value), expected, keys)?;
        Ok((present + 1..keys.len()).map(|len| keys[..len].to_vec()).collect())
    }

    /// Returns the list and its parents, if they had to be made.
    pub fn push(&mut self, keys: &[String], value: &Value) -> Result<Vec<Keys>> {
        let mut expected = self.value.clone();
        let Some(list) = expected.pointer_mut(&pointer(keys)).and_then(Value::as_array_mut) else {
            self.list(keys)?;
            return Ok([self.set(keys, &json!([value]))?, vec![keys.into()]].concat());
        };
        list.push(value.clone());
        self.accept(self.syntax.set(&self.text, keys, "", value), expected, keys).map(|()| Vec::new())
    }

    pub fn remove(&mut self, keys: &[String]) -> Result<()> {
        let (key, parent) = keys.split_last().context("there is nothing to remove")?;
        let mut expected = self.value.clone();
        match expected.pointer_mut(&pointer(parent)) {
            Some(Value::Array(list)) => drop(list.remove(key.parse()?)),
            Some(Value::Object(table)) if table.contains_key(key) => drop(table.shift_remove(key)),
            _ => return Ok(()),
        }
        self.accept(self.syntax.remove(&self.text, parent, key), expected, keys)
    }

    /// Anchors, duplicate keys and the like can make an edit mean more, or less, than was asked.
    fn accept(&mut self, text: Option<String>, expected: Value, keys: &[String]) -> Result<()> {
        let text = text.filter(|text| read(self.syntax, text).is_ok_and(|value| value == expected));
        self.text = text.with_context(|| {
            format!(
                "{} cannot be changed safely as it is written; write it out plainly, once",
                keys.join(".")
            )
        })?;
        self.value = expected;
        Ok(())
    }
}

fn read(syntax: &dyn Syntax, text: &str) -> Result<Value> {
    let value = syntax.read(text)?;
    ensure!(value.is_object() || value.is_null(), "it is not a table of settings");
    Ok(if value.is_null() { json!({}) } else { value })
}

fn without_nulls(value: &Value) -> Value {
    let Value::Object(table) = value else { return value.clone() };
    table
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}

fn pointer(keys: &[String]) -> String {
    keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
}
