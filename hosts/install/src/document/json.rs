//! JSON, with comments or as JSON5.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use super::Syntax;

pub struct Json;

fn parse(text: &str) -> Result<CstRootNode> {
    Ok(CstRootNode::parse(text, &ParseOptions { allow_missing_commas: false, ..ParseOptions::default() })?)
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(input).collect()),
        Value::Object(table) => {
            CstInputValue::Object(table.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

fn child(node: CstNode, key: &str) -> Option<CstNode> {
    match node.as_array() {
        Some(list) => list.elements().into_iter().nth(key.parse().ok()?),
        None => node.as_object()?.get(key)?.value(),
    }
}

fn edit(text: &str, parent: &[String], change: impl FnOnce(CstNode) -> Option<()>) -> Option<String> {
    let root = parse(text).ok()?;
    change(parent.iter().try_fold(root.object_value_or_set().into(), |node, key| child(node, key))?)?;
    Some(root.to_string())
}

impl Syntax for Json {
    fn read(&self, text: &str) -> Result<Value> {
        Ok(parse(text)?.to_serde_value().unwrap_or_default())
    }

    fn set(&self, text: &str, parent: &[String], key: &str, value: &Value) -> Option<String> {
        edit(text, parent, |node| {
            match (node.as_array(), node.as_object().and_then(|table| table.get(key))) {
                (Some(list), _) => drop(list.append(input(value))),
                (None, Some(property)) => property.set_value(input(value)),
                (None, None) => drop(node.as_object()?.append(key, input(value))),
            }
            Some(())
        })
    }

    fn remove(&self, text: &str, parent: &[String], key: &str) -> Option<String> {
        edit(text, parent, |node| match node.as_object() {
            Some(table) => table.get(key).map(|property| property.remove()),
            None => child(node, key).map(CstNode::remove),
        })
    }
}
