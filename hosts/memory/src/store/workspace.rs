use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// A folder of the home.
pub const DATABASES: &str = "memory";

/// The folder that a memory belongs to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workspace(String);

impl Workspace {
    /// The git worktree that holds `folder`, or else the folder itself, since agents change directory.
    /// A repository of dotfiles in the user's home does not make one workspace of everything below it.
    pub fn of(folder: &Path) -> Result<Workspace> {
        let resolved = dunce::canonicalize(folder).ok().filter(|path| path.is_dir()).ok_or_else(|| {
            Error::Input(format!("the workspace {} is no folder; check the path", folder.display()))
        })?;
        let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
        let mut below_home = resolved.ancestors().take_while(|&path| Some(path) != home.as_deref());
        let root = below_home.find(|path| path.join(".git").exists()).unwrap_or(&resolved);
        Ok(Workspace(root.to_str().map_or_else(|| format!("{root:?}"), String::from)))
    }

    /// For a recorded path, whose folder may be gone.
    pub(crate) fn recorded(path: &str) -> Workspace {
        Workspace::of(Path::new(path)).unwrap_or_else(|_| Workspace(path.into()))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    /// A file each, so that no query, and no word count behind a ranking, can reach another's text.
    pub(crate) fn database(&self, home: &Path) -> PathBuf {
        home.join(DATABASES).join(format!("{}.sqlite3", &jev_engine::base::canonical::sha256(&self.0)[..32]))
    }
}
