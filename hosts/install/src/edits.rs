//! Puts one item in place, finds it again, and takes it out.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jev_engine::base::canonical::sha256;
use serde_json::Value;

use super::NAME;
use super::document::{Document, Keys, joined};
use super::packages::Files;
use super::record::{Install, Item, Shape};
use super::transaction::{Transaction, refuse_links};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    Added,
    Updated,
    Removed,
    /// The user has made it their own.
    Kept,
}

fn strings(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.replace('\\', "/").trim_end_matches('/').into()],
        Value::Array(list) => list.iter().flat_map(strings).collect(),
        Value::Object(table) => table.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

pub fn has_mark(element: &Value, mark: &str) -> bool {
    let mark = mark.replace('\\', "/");
    strings(element).iter().any(|text| *text == mark || text.ends_with(&format!("/{mark}")))
}

/// Whether a plugin list's element is our package, but not the copy that ends in `mark`.
pub fn names_us(element: &Value, mark: &str) -> bool {
    let is_ours =
        |text: &String| text.rsplit(['/', ':']).next().and_then(|last| last.split('@').next()) == Some(NAME);
    !has_mark(element, mark) && strings(element).iter().any(is_ours)
}

/// Where our element is. In a group of hooks that the user has added to, only the one hook is ours.
pub fn find_element(document: &Document, keys: &[String], mark: &str) -> Result<Option<Keys>> {
    let list = document.list(keys)?;
    let Some(at) = list.iter().position(|element| has_mark(element, mark)) else { return Ok(None) };
    match list[at]["hooks"].as_array() {
        Some(hooks) if hooks.len() > 1 => find_element(document, &joined(&joined(keys, at), "hooks"), mark),
        _ => Ok(Some(joined(keys, at))),
    }
}

/// The user may set more in our entry. It is ours for as long as it starts our command.
fn is_same_entry(found: &Value, ours: &Value) -> bool {
    found.is_object() && found["command"] == ours["command"]
}

/// As an entry that the user added by hand does.
fn starts_our_command(entry: &Value) -> bool {
    strings(&entry["command"])
        .first()
        .is_some_and(|program| Path::new(program).file_stem() == Some(NAME.as_ref()))
}

pub fn is_in_place(item: &Item) -> Result<bool> {
    let document = || Document::load(&item.path);
    Ok(match &item.shape {
        Shape::Files { hashes } => hashes.keys().all(|name| item.path.join(name).is_file()),
        Shape::Entry { keys, value } => document()?
            .get(keys)
            .is_some_and(|found| is_same_entry(found, value) || starts_our_command(found)),
        Shape::Element { keys, mark } => find_element(&document()?, keys, mark)?.is_some(),
        Shape::Setting { keys, value, .. } => document()?.get(keys) == Some(value),
    })
}

pub struct Editor<'a> {
    pub transaction: &'a mut Transaction,
    pub install: &'a mut Install,
}

impl Editor<'_> {
    /// `change` also returns the tables and lists that it made.
    fn edit(
        &mut self,
        path: &Path,
        change: impl FnOnce(&mut Document) -> Result<(Effect, Vec<Keys>)>,
    ) -> Result<Effect> {
        refuse_links(path, &self.install.root)?;
        let mut document = Document::of(path, &self.transaction.read(path)?)?;
        let (effect, made) = change(&mut document).with_context(|| path.display().to_string())?;
        self.install.configs.entry(path.into()).or_default().made.extend(made);
        if !matches!(effect, Effect::None | Effect::Kept) {
            self.transaction.stage(path, Some(document.bytes()))?;
        }
        Ok(effect)
    }

    pub fn put_entry(
        &mut self,
        path: &Path,
        keys: &[String],
        value: &Value,
        old: Option<&Value>,
    ) -> Result<Effect> {
        self.edit(path, |document| {
            let Some(found) = document.get(keys).cloned() else {
                return Ok((Effect::Added, document.set(keys, value)?));
            };
            let is_current = is_same_entry(&found, value) && found["args"] == value["args"];
            let effect = match old {
                Some(old) if is_same_entry(&found, old) => {
                    let mut effect = Effect::None;
                    for key in
                        [old, value].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys())
                    {
                        match value.get(key) {
                            _ if old[key] == value[key] || found[key] == value[key] => continue,
                            Some(field) => drop(document.set(&joined(keys, key), field)?),
                            None => document.remove(&joined(keys, key))?,
                        }
                        effect = Effect::Updated;
                    }
                    effect
                }
                _ if is_current => Effect::None,
                Some(_) => Effect::Kept,
                None if starts_our_command(&found) => Effect::Kept,
                None => bail!("{} is taken by something else; rename or remove that first", keys.join(".")),
            };
            Ok((effect, Vec::new()))
        })
    }

    pub fn put_setting(&mut self, path: &Path, keys: &[String], value: &Value) -> Result<Effect> {
        self.edit(path, |document| match document.get(keys) {
            Some(found) if found == value => Ok((Effect::None, Vec::new())),
            Some(_) => Ok((Effect::Updated, document.set(keys, value)?)),
            None => Ok((Effect::Added, document.set(keys, value)?)),
        })
    }

    pub fn has_element(&mut self, path: &Path, keys: &[String], mark: &str) -> Result<bool> {
        let mut is_there = false;
        self.edit(path, |document| {
            is_there = find_element(document, keys, mark)?.is_some();
            Ok((Effect::None, Vec::new()))
        })?;
        Ok(is_there)
    }

    pub fn put_element(&mut self, path: &Path, keys: &[String], mark: &str, value: &Value) -> Result<Effect> {
        self.edit(path, |document| match find_element(document, keys, mark)? {
            Some(_) => Ok((Effect::None, Vec::new())),
            None => Ok((Effect::Added, document.push(keys, value)?)),
        })
    }

    /// Makes the folder hold `files` in place of those that `old` lists.
    pub fn put_files(
        &mut self,
        folder: &Path,
        files: &Files,
        old: &BTreeMap<String, String>,
    ) -> Result<Effect> {
        let mut effect = Effect::None;
        for name in files.keys().chain(old.keys().filter(|name| !files.contains_key(*name))) {
            let path = folder.join(name);
            refuse_links(&path, &self.install.root)?;
            let (found, wanted) = (self.transaction.read(&path)?, files.get(name));
            let change = match (&found, old.get(name)) {
                (found, _) if found.as_ref() == wanted => continue,
                (None, _) => Effect::Added,
                (Some(found), Some(hash)) if sha256(found) != *hash => Effect::Kept,
                (Some(_), Some(_)) if files.is_empty() => Effect::Removed,
                (Some(_), Some(_)) => Effect::Updated,
                (Some(_), None) => bail!("{}: it is not ours; move it away first", path.display()),
            };
            if change != Effect::Kept {
                self.transaction.stage(&path, wanted.cloned())?;
            }
            effect = effect.max(change);
        }
        Ok(effect)
    }

    pub fn remove(&mut self, item: &Item) -> Result<Effect> {
        let place = |document: &Document| match &item.shape {
            Shape::Entry { keys, .. } | Shape::Setting { keys, .. } => {
                Ok(document.get(keys).map(|_| keys.clone()))
            }
            Shape::Element { keys, mark } => find_element(document, keys, mark),
            Shape::Files { .. } => Ok(None),
        };
        if let Shape::Files { hashes } = &item.shape {
            let effect = self.put_files(&item.path, &Files::new(), hashes)?;
            return self.remove_compiled_python(&item.path).map(|()| effect);
        }
        self.edit(&item.path, |document| {
            let effect = match (place(document)?, &item.shape) {
                (None, _) => Effect::None,
                (Some(keys), Shape::Entry { value, .. })
                    if document.get(&keys).is_some_and(|found| !is_same_entry(found, value)) =>
                {
                    Effect::Kept
                }
                (Some(keys), Shape::Setting { value, .. }) if document.get(&keys) != Some(value) => {
                    Effect::Kept
                }
                (Some(keys), Shape::Setting { replaced: Some(theirs), .. }) => {
                    document.set(&keys, theirs).map(|_| Effect::Removed)?
                }
                (Some(keys), _) => document.remove(&keys).map(|()| Effect::Removed)?,
            };
            Ok((effect, Vec::new()))
        })
    }

    fn remove_compiled_python(&mut self, folder: &Path) -> Result<()> {
        let mut files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| {
            entry.file_type().is_file()
                && entry.path().parent().is_some_and(|parent| parent.ends_with("__pycache__"))
        });
        files.try_for_each(|entry| self.transaction.stage(entry.path(), None))
    }

    /// Takes out the tables and lists that were made for entries which have gone.
    pub fn remove_empty_parents(&mut self, path: &Path) -> Result<()> {
        let mut made = self.install.configs.get(path).map(|config| config.made.clone()).unwrap_or_default();
        let is_empty = |value: &Value| {
            value.as_object().is_some_and(|table| table.is_empty())
                || value.as_array().is_some_and(Vec::is_empty)
        };
        self.edit(path, |document| {
            let mut effect = Effect::None;
            for keys in made.clone().iter().rev() {
                if document.get(keys).is_some_and(is_empty) {
                    document.remove(keys)?;
                    made.remove(keys);
                    effect = Effect::Removed;
                }
            }
            Ok((effect, Vec::new()))
        })?;
        self.install.configs.entry(path.into()).or_default().made = made;
        Ok(())
    }
}
