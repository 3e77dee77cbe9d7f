//! The jev-wasm home: files that only their owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jev_engine::Error;
use jev_engine::store::{Listed, Store};

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(path: impl Into<PathBuf>) -> Home {
        Home(path.into())
    }

    /// `JEV_WASM_HOME`, or `~/.jev/wasm`.
    pub fn locate() -> Result<Home, Error> {
        Home::named("JEV_WASM_HOME", "wasm")
    }

    pub(crate) fn named(variable: &str, folder: &str) -> Result<Home, Error> {
        let chosen = std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
        let path = chosen.or_else(|| Some(std::env::home_dir()?.join(".jev").join(folder)));
        path.map(Home).ok_or_else(|| Error::Config(format!("there is no home directory; set {variable}")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Keeps out everyone else who holds this name, until the file is dropped or its process dies.
    pub fn hold(&self, name: &str) -> Result<File, Error> {
        self.append(name, b"")?;
        attempt(name, || {
            let file = File::options().write(true).open(self.0.join(name))?;
            file.lock().map(|()| file)
        })
    }

    /// Opens the file, and makes it and its directory if they are missing.
    fn create(&self, name: &str, options: &mut OpenOptions) -> io::Result<File> {
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(options, 0o600);
        match options.create(true).open(self.0.join(name)) {
            Err(error) if is_missing(&error) => options.open(self.prepare(name)?),
            opened => opened,
        }
    }

    /// The file's path, with its directory made.
    pub(crate) fn prepare(&self, name: &str) -> io::Result<PathBuf> {
        let (path, mut builder) = (self.0.join(name), DirBuilder::new());
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }
}

pub(crate) fn attempt<T>(name: &str, operation: impl FnOnce() -> io::Result<T>) -> Result<T, Error> {
    operation().map_err(|error| Error::Store { name: name.into(), problem: error.kind().to_string() })
}

/// Writes a file that only its owner can read, whole or not at all.
pub fn save(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A config.toml that links into someone's dotfiles stays a link.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // Renaming would put a file in the place of /dev/null.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Store for Home {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        attempt(name, || {
            let mut bytes = Vec::new();
            match File::open(self.0.join(name)) {
                Ok(mut file) => file
                    .seek(SeekFrom::Start(offset))
                    .and_then(|_| file.read_to_end(&mut bytes))
                    .map(|_| bytes),
                Err(error) if is_missing(&error) => Ok(bytes),
                Err(error) => Err(error),
            }
        })
    }

    fn size(&self, name: &str) -> Option<u64> {
        let file = self.0.join(name).metadata();
        file.map_or_else(|error| is_missing(&error).then_some(0), |file| Some(file.len()))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        attempt(name, || self.create(name, File::options().append(true))?.write_all(bytes))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        attempt(name, || save(&self.prepare(name)?, bytes))
    }

    /// It is cut to length last, so that the same bytes again never look different to a reader.
    fn overwrite(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        attempt(name, || {
            let mut file = self.create(name, File::options().write(true))?;
            file.write_all(bytes)?;
            if file.metadata()?.len() > bytes.len() as u64 {
                file.set_len(bytes.len() as u64)
            } else {
                Ok(())
            }
        })
    }

    fn sync_soon(&self, name: &str) {
        crate::syncer::sync_soon(self.0.join(name));
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        attempt(name, || {
            fs::remove_file(self.0.join(name))
                .or_else(|error| if is_missing(&error) { Ok(()) } else { Err(error) })
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, Error> {
        // Another process may delete a file meanwhile.
        let describe = |entry: fs::DirEntry| {
            let file = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            let modified =
                file.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
            Some(Listed { name: entry.file_name().into_string().ok()?, size: file.len(), modified })
        };
        attempt(folder, || match fs::read_dir(self.0.join(folder)) {
            Err(error) if is_missing(&error) => Ok(Vec::new()),
            entries => Ok(entries?.flatten().filter_map(describe).collect()),
        })
    }
}
