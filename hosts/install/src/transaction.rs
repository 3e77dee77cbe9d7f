//! Changes to other programs' files: staged in memory, written atomically, and undone together.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

const SIZE_LIMIT: u64 = 128 << 20;

/// None is a file that does not exist.
pub type Content = Option<Vec<u8>>;

#[derive(Clone)]
struct Change {
    before: Content,
    after: Content,
}

#[derive(Clone, Default)]
pub struct Transaction {
    staged: BTreeMap<PathBuf, Change>,
    written: Vec<(PathBuf, Change)>,
    made_folders: Vec<PathBuf>,
}

pub fn on_disk(path: &Path) -> Result<Content> {
    let cannot = |error: std::io::Error| anyhow!("{}: cannot read it ({})", path.display(), error.kind());
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(cannot)?,
    };
    ensure!(metadata.is_file(), "{}: it is not a file; move it away", path.display());
    ensure!(metadata.len() <= SIZE_LIMIT, "{}: it is over 128 MiB", path.display());
    let mut bytes = Vec::new();
    File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(cannot)?;
    Ok(Some(bytes))
}

/// The file, and the folders above it that lie in the harness's root, must be no links.
pub fn refuse_links(path: &Path, root: &Path) -> Result<()> {
    let mut parts = path.ancestors().take_while(|part| *part == path || part.starts_with(root));
    parts.find(|part| part.is_symlink()).map_or(Ok(()), |link| {
        Err(anyhow!(
            "{}: it is a symbolic link, and what it leads to may be shared; name the real folder with --root",
            link.display()
        ))
    })
}

fn put(path: &Path, content: &Content) -> std::io::Result<()> {
    let Some(bytes) = content else { return fs::remove_file(path) };
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_data()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

impl Transaction {
    /// The file as it will be.
    pub fn read(&mut self, path: &Path) -> Result<Content> {
        if !self.staged.contains_key(path) {
            let before = on_disk(path)?;
            self.staged.insert(path.into(), Change { after: before.clone(), before });
        }
        Ok(self.staged[path].after.clone())
    }

    pub fn stage(&mut self, path: &Path, after: Content) -> Result<()> {
        let is_change = self.read(path)? != after;
        let is_read_only = fs::metadata(path).is_ok_and(|file| file.permissions().readonly());
        ensure!(!(is_change && is_read_only), "{}: it is read-only; make it writable", path.display());
        self.staged.entry(path.into()).and_modify(|change| change.after = after);
        Ok(())
    }

    /// The files that will be changed, with what they hold now.
    pub fn changes(&self) -> impl Iterator<Item = (&Path, &Content)> {
        let changed = self.staged.iter().filter(|(_, change)| change.before != change.after);
        changed.map(|(path, change)| (&**path, &change.before))
    }

    pub fn has_written(&self, path: &Path) -> bool {
        self.written.iter().any(|(written, _)| written == path)
    }

    /// The folders that were made, and those that lost a file.
    pub fn folders(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let removed = self.written.iter().filter(|(_, change)| change.after.is_none());
        (
            self.made_folders.clone(),
            removed.filter_map(|(path, _)| path.parent()).map(PathBuf::from).collect(),
        )
    }

    pub fn flush(&mut self) -> Result<()> {
        for (path, change) in std::mem::take(&mut self.staged) {
            if change.before == change.after {
                continue;
            }
            ensure!(on_disk(&path)? == change.before, "{}: it changed meanwhile; try again", path.display());
            let folder = path.parent().context("a file has no folder")?;
            let missing = folder.ancestors().take_while(|folder| !folder.exists());
            self.made_folders.extend(missing.map(PathBuf::from));
            put(&path, &change.after)
                .map_err(|error| anyhow!("{}: cannot write it ({})", path.display(), error.kind()))?;
            self.written.push((path, change));
        }
        Ok(())
    }

    /// Writes this one now, while the others stay staged.
    pub fn write_first(&mut self, path: &Path, content: Content) -> Result<()> {
        let others = std::mem::take(&mut self.staged);
        let written = self.stage(path, content).and_then(|()| self.flush());
        self.staged = others;
        written
    }

    /// Lets another program change a file, and puts the file back. Returns what the program had left.
    pub fn observe(&mut self, path: &Path, program: impl FnOnce() -> Result<()>) -> Result<Content> {
        let before = on_disk(path)?;
        let result = program();
        let left = on_disk(path)?;
        if left != before {
            put(path, &before).with_context(|| format!("{}: cannot put it back", path.display()))?;
        }
        result.map(|()| left)
    }

    /// Returns the files that could not be put back, or that someone else has changed since.
    pub fn roll_back(&mut self) -> Vec<PathBuf> {
        let mut stuck = Vec::new();
        for (path, change) in self.written.drain(..).rev() {
            if !on_disk(&path).is_ok_and(|now| now == change.after) || put(&path, &change.before).is_err() {
                stuck.push(path);
            }
        }
        remove_empty_folders(self.made_folders.drain(..));
        stuck
    }
}

pub fn remove_empty_folders(folders: impl IntoIterator<Item = PathBuf>) {
    let mut folders = Vec::from_iter(folders);
    folders.sort();
    // One that is not empty stays.
    folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
}
