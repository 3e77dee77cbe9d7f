//! TOML. Only tables are changed, since no harness keeps a list of ours in it.

use anyhow::{Result, anyhow};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item};

use super::Syntax;

pub struct Toml;

fn item(value: &Value) -> Option<Item> {
    let Value::Object(fields) = value else {
        return value.serialize(toml_edit::ser::ValueSerializer::new()).ok().map(Item::Value);
    };
    let mut table = toml_edit::Table::new();
    table.set_implicit(true);
    for (key, value) in fields {
        table.insert(key, item(value)?);
    }
    Some(Item::Table(table))
}

fn edit(text: &str, parent: &[String], change: impl FnOnce(&mut Item) -> Option<()>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    change(parent.iter().try_fold(document.as_item_mut(), |item, key| item.get_mut(key))?)?;
    Some(document.to_string())
}

impl Syntax for Toml {
    fn read(&self, text: &str) -> Result<Value> {
        toml_edit::de::from_str(text).map_err(|error| {
            let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start)];
            anyhow!("line {}: {}", before.split(|&byte| byte == b'\n').count(), error.message().trim())
        })
    }

    fn set(&self, text: &str, parent: &[String], key: &str, value: &Value) -> Option<String> {
        edit(text, parent, |table| {
            let (table, mut new) = (table.as_table_like_mut()?, item(value)?);
            match (table.get_mut(key).and_then(Item::as_value_mut), new.as_value_mut()) {
                // In place, so that the comments around it stay.
                (Some(old), Some(new)) => {
                    *new.decor_mut() = old.decor().clone();
                    std::mem::swap(old, new);
                }
                _ => drop(table.insert(key, new)),
            }
            Some(())
        })
    }

    fn remove(&self, text: &str, parent: &[String], key: &str) -> Option<String> {
        let mut comments = String::new();
        let text = edit(text, parent, |item| {
            let of_key = item.as_table_like()?.key(key)?.leaf_decor().clone();
            let removed = item.as_table_like_mut()?.remove(key)?;
            // The comments above it are the user's, and may be about what comes before it.
            let above = removed.as_table().map_or(&of_key, |table| table.decor()).prefix();
            comments = above.and_then(|text| text.as_str()).unwrap_or_default().trim_end().into();
            if let Some(table) = item.as_table_mut().filter(|table| table.is_empty() && table.is_implicit()) {
                table.set_implicit(false);
            }
            Some(())
        })?;
        Some(if comments.is_empty() { text } else { format!("{text}{comments}\n") })
    }
}
