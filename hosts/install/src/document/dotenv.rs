//! A `.env` file, as the `dotenv` package of Node reads it. Lines that are no assignment are left alone.

use anyhow::Result;
use serde_json::Value;

use super::Syntax;

pub struct Dotenv;

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.trim().trim_start_matches("export ").split_once('=')?;
    let (name, rest) = (name.trim(), rest.trim());
    let quoted = |quote| Some(rest.strip_prefix(quote)?.split_once(quote)?.0);
    let value = ['"', '\'', '`'].into_iter().find_map(quoted).or(rest.split('#').next().map(str::trim))?;
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "_.-".contains(letter))
        .then_some((name, value))
}

fn assigns(line: &str, key: &str) -> bool {
    assignment(line).is_some_and(|(name, _)| name == key)
}

impl Syntax for Dotenv {
    fn read(&self, text: &str) -> Result<Value> {
        Ok(text.lines().filter_map(assignment).collect())
    }

    fn set(&self, text: &str, _: &[String], key: &str, value: &Value) -> Option<String> {
        let (value, mut lines) =
            (value.as_str()?, Vec::from_iter(text.split_inclusive('\n').map(String::from)));
        match lines.iter_mut().rfind(|line| assigns(line, key)) {
            Some(line) => {
                let (start, rest) = line.split_once('=')?;
                *line = format!("{start}={}", rest.replacen(assignment(line)?.1, value, 1));
            }
            None if text.is_empty() || text.ends_with('\n') => lines.push(format!("{key}={value}\n")),
            None => lines.push(format!("\n{key}={value}\n")),
        }
        Some(lines.concat())
    }

    fn remove(&self, text: &str, _: &[String], key: &str) -> Option<String> {
        Some(text.split_inclusive('\n').filter(|line| !assigns(line, key)).collect())
    }
}
