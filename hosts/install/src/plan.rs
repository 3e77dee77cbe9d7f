//! The way from what the install record says to what is wanted, and its execution.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jev_engine::base::canonical::sha256;
use jev_engine::store::Store;
use serde::Serialize;
use serde_json::json;

use super::document::{Document, Keys};
use super::edits::{Editor, Effect, find_element};
use super::harness::{Harness, Places};
use super::plugin_command::PluginCommand;
use super::record::{self, Install, Item, Part, Record, Shape};
use super::service::{self, Routes, Service};
use super::transaction::{Transaction, on_disk, remove_empty_folders};
use super::wanted::{Means, Wanted, WantedItem};

pub const BACKUPS: &str = "install/backups";

/// What happens to one harness.
#[derive(Serialize)]
pub struct Section {
    pub harness: Harness,
    pub root: PathBuf,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    /// Why it stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

#[derive(PartialEq, Serialize)]
pub struct Step {
    pub action: &'static str,
    pub what: &'static str,
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// A plugin that the harness's own command has yet to add to its list.
struct Pending {
    command: PluginCommand,
    config: PathBuf,
    keys: Keys,
    mark: String,
}

struct Job {
    install: Install,
    pending: Option<Pending>,
}

pub struct Plan<'a> {
    places: &'a Places,
    record: Record,
    /// The installed proxy as it will be.
    pub service: Option<Service>,
    transaction: Transaction,
    jobs: Vec<Job>,
    /// The files that are backed up before they change.
    configs: BTreeSet<PathBuf>,
    pub sections: Vec<Section>,
}

impl Section {
    fn record(&mut self, item: &Item, effect: Effect, command: Option<String>) {
        let action = match effect {
            Effect::None => return,
            Effect::Added => "add",
            Effect::Updated => "update",
            Effect::Removed => "remove",
            Effect::Kept => {
                let (what, path) = (item.part.title(), item.path.display());
                return self.notes.push(format!("The {what} in {path} is as you wrote it, so that stays."));
            }
        };
        let step = Step { action, what: item.part.title(), path: item.path.clone(), command };
        let is_same_place = |other: &&mut Step| (other.what, &other.path) == (step.what, &step.path);
        match self.steps.iter_mut().find(is_same_place) {
            Some(other) if other.action != action => other.action = "update",
            Some(_) => {}
            None => self.steps.push(step),
        }
    }
}

fn backup_name(path: &Path, bytes: &[u8]) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    format!("{BACKUPS}/{}-{}", &sha256(bytes)[..16], name.trim_start_matches('.'))
}

impl<'a> Plan<'a> {
    pub fn new(places: &'a Places) -> Result<Plan<'a>> {
        let record = Record::load(&places.home)?;
        Ok(Plan {
            places,
            record,
            // The record can make a damaged one again.
            service: Service::load(&places.home).ok().flatten(),
            transaction: Transaction::default(),
            jobs: Vec::new(),
            configs: BTreeSet::new(),
            sections: Vec::new(),
        })
    }

    /// Those that the plan has not dealt with yet.
    pub fn installed(&self) -> &[Install] {
        &self.record.installs
    }

    /// Either file may have been lost.
    pub fn routes(&self) -> Routes {
        let served = self.service.iter().map(|service| &service.routes);
        served.chain(self.installed().iter().map(|install| &install.routes)).flat_map(Routes::clone).collect()
    }

    pub fn will_have(&self, is_it: impl Fn(&Install) -> bool) -> bool {
        self.installed().iter().chain(self.jobs.iter().map(|job| &job.install)).any(is_it)
    }

    /// With nothing wanted, this uninstalls. A harness that cannot be changed is skipped whole.
    pub fn reach(&mut self, blank: Install, wanted: impl FnOnce(Option<&Install>) -> Result<Wanted>) {
        let (harness, root, before) = (blank.harness, blank.root.clone(), self.transaction.clone());
        let is_it = |old: &Install| old.harness == harness && old.root == root;
        let old = self.installed().iter().find(|old| is_it(old)).cloned();
        let empty =
            || Section { harness, root: root.clone(), steps: Vec::new(), notes: Vec::new(), skipped: None };
        let staged = wanted(old.as_ref())
            .and_then(|wanted| self.stage(empty(), old.unwrap_or(blank.clone()), blank, wanted));
        match staged {
            Ok(()) => self.record.installs.retain(|old| !is_it(old)),
            Err(reason) => {
                self.transaction = before;
                self.sections.push(Section { skipped: Some(format!("{reason:#}")), ..empty() });
            }
        }
    }

    fn stage(&mut self, mut section: Section, old: Install, blank: Install, wanted: Wanted) -> Result<()> {
        let Wanted { items, routes, notes } = wanted;
        section.notes = notes;
        let mut install = Install { configs: old.configs, routes, ..blank };
        let is_config = |item: &&Item| !matches!(item.shape, Shape::Files { .. });
        for item in items.iter().map(|wanted| &wanted.item).chain(&old.items).filter(is_config) {
            self.note_original(&mut install, &item.path)?;
        }

        let (mut editor, mut pending) =
            (Editor { transaction: &mut self.transaction, install: &mut install }, None);
        let gone: Vec<&Item> = old
            .items
            .iter()
            .filter(|item| !items.iter().any(|wanted| wanted.item.has_place_of(item)))
            .collect();
        for item in &gone {
            section.record(item, editor.remove(item)?, None);
        }
        for WantedItem { item, means } in items {
            let before = old.items.iter().find(|old| old.has_place_of(&item)).map(|old| &old.shape);
            let mut command_line = None;
            let effect = match (&item.shape, means, before) {
                (_, Means::Files(files), Some(Shape::Files { hashes })) => {
                    editor.put_files(&item.path, &files, hashes)?
                }
                (_, Means::Files(files), _) => editor.put_files(&item.path, &files, &BTreeMap::new())?,
                (Shape::Element { keys, mark }, Means::Value(value), _) => {
                    editor.put_element(&item.path, keys, mark, &value)?
                }
                (Shape::Entry { keys, .. }, Means::Value(value), Some(Shape::Entry { value: old, .. })) => {
                    editor.put_entry(&item.path, keys, &value, Some(old))?
                }
                (Shape::Entry { keys, .. }, Means::Value(value), _) => {
                    editor.put_entry(&item.path, keys, &value, None)?
                }
                (Shape::Setting { keys, .. }, Means::Value(value), _) => {
                    editor.put_setting(&item.path, keys, &value)?
                }
                (Shape::Element { keys, mark }, Means::Command(command), _)
                    if !editor.has_element(&item.path, keys, mark)? =>
                {
                    command_line = Some(command.describe());
                    section.notes.extend(command.caveat().map(String::from));
                    pending = Some(Pending {
                        command,
                        config: item.path.clone(),
                        keys: keys.clone(),
                        mark: mark.clone(),
                    });
                    Effect::Added
                }
                _ => Effect::None,
            };
            section.record(&item, effect, command_line);
            editor.install.items.push(item);
        }
        for path in BTreeSet::from_iter(gone.into_iter().filter(is_config).map(|item| &item.path)) {
            Editor { transaction: &mut self.transaction, install: &mut install }
                .remove_empty_parents(path)?;
            self.leave_config(&mut install, path)?;
        }
        if let Some(service) = &mut self.service {
            service.routes.retain(|name, _| !old.routes.contains_key(name));
            service.routes.extend(install.routes.clone());
        }
        self.jobs.push(Job { install, pending });
        self.sections.push(section);
        Ok(())
    }

    fn note_original(&mut self, install: &mut Install, path: &Path) -> Result<()> {
        self.configs.insert(path.into());
        let content = self.transaction.read(path)?;
        let hash = sha256(content.as_deref().unwrap_or_default());
        let config = install.configs.entry(path.into()).or_insert_with(|| record::Config {
            is_new: content.is_none(),
            original: content.as_ref().map(|bytes| backup_name(path, bytes)),
            written: hash.clone(),
            ..record::Config::default()
        });
        if config.written != hash {
            config.original = None;
        }
        Ok(())
    }

    /// Once our last entry is out of a file that only we changed, it is what it was, byte for byte.
    fn leave_config(&mut self, install: &mut Install, path: &Path) -> Result<()> {
        if install.items.iter().any(|item| item.path == path) {
            return Ok(());
        }
        let (config, content) =
            (install.configs.remove(path).unwrap_or_default(), self.transaction.read(path)?);
        if config.is_new && Document::of(path, &content)?.is_blank() {
            return self.transaction.stage(path, None);
        }
        let Some(name) = config.original else { return Ok(()) };
        let original =
            Some(self.places.home.read(&name, 0)?).filter(|bytes| backup_name(path, bytes) == name);
        // Entries that were found in place, after a record was lost, are in the backup too.
        let (restored, left) = (Document::of(path, &original)?, Document::of(path, &content)?);
        if original.is_some() && content.is_some() && restored.says_the_same(&left) {
            self.transaction.stage(path, original)?;
        }
        Ok(())
    }

    pub fn removes(&self, part: Part) -> bool {
        let mut steps = self.sections.iter().flat_map(|section| &section.steps);
        steps.any(|step| (step.action, step.what) == ("remove", part.title()))
    }

    /// Wholly, or not at all. `last` is a step that cannot be undone.
    pub fn apply(&mut self, last: impl FnOnce() -> Result<()>) -> Result<()> {
        let Err(error) = self.write().and_then(|()| last()) else { return Ok(()) };
        let stuck: Vec<String> =
            self.transaction.roll_back().iter().map(|path| path.display().to_string()).collect();
        Err(match stuck.is_empty() {
            true => anyhow!("{error:#}. Nothing was changed"),
            false => anyhow!(
                "{error:#}. These could not be put back, and have backups in {}: {}",
                self.places.home.path().join(BACKUPS).display(),
                stuck.join(", ")
            ),
        })
    }

    fn write(&mut self) -> Result<()> {
        let service_file = self.places.home.path().join(service::FILE);
        if let Some(mut service) = self.service.clone() {
            // New routes come first and old ones go last, so that no kill leaves a base URL without its upstream.
            let mut routes =
                Service::load(&self.places.home).ok().flatten().map(|old| old.routes).unwrap_or_default();
            routes.extend(service.routes);
            service.routes = routes;
            self.transaction.write_first(&service_file, service.content()?)?;
        }
        self.flush()?;
        for at in 0..self.jobs.len() {
            if let Some(pending) = self.jobs[at].pending.take() {
                self.add_plugin(at, &pending)?;
                self.flush()?;
            }
        }
        for Job { mut install, .. } in self.jobs.drain(..).filter(|job| !job.install.items.is_empty()) {
            for (path, config) in &mut install.configs {
                // A change that the harness made on its own is not worth a new record.
                if self.transaction.has_written(path) {
                    config.written = sha256(on_disk(path)?.unwrap_or_default());
                }
            }
            self.record.installs.push(install);
        }
        if let Some(service) = &self.service {
            self.transaction.stage(&service_file, service.content()?)?;
        }
        let (made, emptied) = self.transaction.folders();
        self.record.folders.extend(made);
        let ours = emptied.into_iter().filter(|folder| folder.ends_with("__pycache__"));
        remove_empty_folders(ours.chain(self.record.folders.clone()));
        self.record.folders.retain(|folder| folder.exists());
        self.transaction.stage(&self.places.home.path().join(record::FILE), self.record.content()?)?;
        self.transaction.flush()
    }

    fn flush(&mut self) -> Result<()> {
        for (path, before) in self.transaction.changes() {
            let is_users = self.configs.contains(path) && !self.transaction.has_written(path);
            if let Some(bytes) = before.as_ref().filter(|_| is_users) {
                self.places.home.replace(&backup_name(path, bytes), bytes)?;
            }
        }
        self.transaction.flush()
    }

    /// These commands write the whole file anew, without its comments. So only their new element is kept.
    fn add_plugin(&mut self, job: usize, Pending { command, config, keys, mark }: &Pending) -> Result<()> {
        let mut element = json!(command.folder);
        if command.can_run()? {
            let left = Document::of(config, &self.transaction.observe(config, || command.run())?)?;
            let added = find_element(&left, keys, mark)?.and_then(|place| left.get(&place).cloned());
            element = added.with_context(|| {
                format!(
                    "`{}` did not add the plugin to {} in {}",
                    command.describe(),
                    keys.join("."),
                    config.display()
                )
            })?;
        }
        let mut editor = Editor { transaction: &mut self.transaction, install: &mut self.jobs[job].install };
        editor.put_element(config, keys, mark, &element).map(drop)
    }
}
