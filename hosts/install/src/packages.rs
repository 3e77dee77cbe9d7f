//! The plugins' files, from the npm tarball and the wheel.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::{DeflateDecoder, GzDecoder};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const UNPACKED_LIMIT: usize = 256 << 20;

/// By relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The folder that holds them.
pub struct Packages(pub PathBuf);

impl Packages {
    /// None if the folder has no tarball of this version.
    pub fn npm(&self) -> Result<Option<Files>> {
        let path = self.0.join(format!("jev-wasm-{VERSION}.tgz"));
        unpack(path.is_file().then_some(path), "dist/index.js", |file, files| {
            for entry in tar::Archive::new(GzDecoder::new(file)).entries()? {
                let entry = entry?;
                if entry.header().entry_type().is_file() {
                    let name = entry.path()?.into_owned();
                    add(files, name.strip_prefix("package")?, entry)?;
                }
            }
            Ok(())
        })
    }

    /// A folder plugin needs no pip in Hermes' environment, and outlives an upgrade that rebuilds it.
    pub fn hermes(&self) -> Result<Option<Files>> {
        unpack(self.wheel(), "jev_wasm/hermes/__init__.py", |file, files| {
            let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
            let wheel = rawzip::ZipArchive::from_file(file, &mut buffer)?;
            let mut headers = wheel.entries(&mut buffer);
            while let Some(header) = headers.next_entry()? {
                let name = PathBuf::from(String::from(header.file_path().try_normalize()?));
                if !header.is_dir() && name.starts_with("jev_wasm") {
                    let entry = wheel.get_entry(header.wayfinder())?;
                    add(files, &name, entry.verifying_reader(DeflateDecoder::new(entry.reader())))?;
                }
            }
            let manifest = format!(
                "name: jev-wasm\nversion: {VERSION}\ndescription: {}\n",
                "Shrinks what a coding agent sends to its model, with sandboxed WebAssembly stages"
            );
            files.insert("plugin.yaml".into(), manifest.into());
            files.insert("__init__.py".into(), include_bytes!("../plugins/hermes/__init__.py").into());
            Ok(())
        })
    }

    fn wheel(&self) -> Option<PathBuf> {
        use std::env::consts::{ARCH, OS};
        let tags: &[&str] = match (OS, ARCH) {
            ("windows", "x86_64") => &["win_amd64"],
            ("windows", _) => &["win_arm64"],
            ("macos", "aarch64") => &["macosx", "arm64"],
            _ => &[OS, ARCH],
        };
        let fits = |name: &str| {
            name.starts_with(&format!("jev_wasm-{VERSION}-"))
                && name.ends_with(".whl")
                && tags.iter().all(|tag| name.contains(tag))
        };
        let entries = std::fs::read_dir(&self.0).ok()?.flatten();
        entries.filter(|entry| fits(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).min()
    }
}

fn unpack(
    path: Option<PathBuf>,
    entry_point: &str,
    read: impl FnOnce(File, &mut Files) -> Result<()>,
) -> Result<Option<Files>> {
    let Some(path) = path else { return Ok(None) };
    let mut files = Files::new();
    let unpacked =
        File::open(&path).map_err(Into::into).and_then(|file| read(file, &mut files)).and_then(|()| {
            ensure!(files.contains_key(entry_point), "it has no {entry_point}");
            Ok(Some(files))
        });
    unpacked.with_context(|| format!("{}: cannot unpack it; build or download it again", path.display()))
}

fn add(files: &mut Files, name: &Path, content: impl Read) -> Result<()> {
    ensure!(name.components().all(|part| matches!(part, Component::Normal(_))), "a path leads out of it");
    let (room, mut bytes) = (UNPACKED_LIMIT - files.values().map(Vec::len).sum::<usize>(), Vec::new());
    content.take(room as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= room, "it holds over 256 MiB");
    files.insert(name.to_string_lossy().replace('\\', "/"), bytes);
    Ok(())
}
