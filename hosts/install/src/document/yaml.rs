//! YAML, with one document in the file.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use yaml_edit::validator::{Rule, Validator};
use yaml_edit::{ScalarType, ScalarValue, YamlFile, YamlNode, YamlValue};

use super::Syntax;

pub struct Yaml;

fn to_json(value: &YamlValue) -> Value {
    match value {
        YamlValue::Sequence(list) => list.iter().map(to_json).collect(),
        YamlValue::Mapping(table) => table.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
        YamlValue::Scalar(scalar) => match scalar.scalar_type() {
            ScalarType::Null => Value::Null,
            ScalarType::Boolean => json!(scalar.to_bool()),
            ScalarType::Integer if scalar.to_i64().is_some() => json!(scalar.to_i64()),
            _ => json!(scalar.value()),
        },
        tagged => json!(tagged.to_string()),
    }
}

fn from_json(value: &Value) -> YamlValue {
    match value {
        Value::Array(list) => YamlValue::Sequence(list.iter().map(from_json).collect()),
        Value::Object(table) => {
            YamlValue::Mapping(table.iter().map(|(key, value)| (key.clone(), from_json(value))).collect())
        }
        Value::String(text) => ScalarValue::string(text).into(),
        other => ScalarValue::parse(other.to_string()).into(),
    }
}

fn edit(text: &str, parent: &[String], change: impl FnOnce(YamlNode) -> Option<()>) -> Option<String> {
    let file: YamlFile = text.parse().ok()?;
    let root = YamlNode::Mapping(file.document()?.as_mapping()?);
    change(parent.iter().try_fold(root, |node, key| node.get(key))?)?;
    Some(file.to_string())
}

impl Syntax for Yaml {
    fn read(&self, text: &str) -> Result<Value> {
        let value = YamlValue::parse_raw(text)?;
        // The parser lets this pass, and Hermes does not.
        let faults =
            text.parse::<YamlFile>()?.document().map(|document| Validator::new().validate(&document));
        let has_tab = faults.iter().flatten().any(|fault| fault.rule == Rule::InvalidTabUsage);
        ensure!(!has_tab, "it is indented with a tab");
        Ok(to_json(&value))
    }

    fn set(&self, text: &str, parent: &[String], key: &str, value: &Value) -> Option<String> {
        if self.read(text).ok()?.is_null() {
            let comments =
                if text.trim().is_empty() { String::new() } else { format!("{}\n", text.trim_end()) };
            return Some(format!("{comments}{}\n", from_json(&json!({ key: value })).to_string().trim_end()));
        }
        edit(text, parent, |node| match node.as_sequence() {
            Some(list) => {
                list.push(from_json(value));
                Some(())
            }
            None => node.as_mapping().map(|table| table.set(key, from_json(value))),
        })
    }

    fn remove(&self, text: &str, parent: &[String], key: &str) -> Option<String> {
        edit(text, parent, |node| match node.as_sequence() {
            Some(list) => list.remove(key.parse().ok()?).map(drop),
            None => node.as_mapping()?.remove(key).map(drop),
        })
    }
}
