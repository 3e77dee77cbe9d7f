//! Keeps what is slow to build under a hash of its sources, since a fresh clone's dates tell cargo nothing.

use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};
use xshell::Shell;

/// A folder that `build` has filled, now or from the same `sources`, which are files or folders.
/// The xtask's own source counts too, as it names the tools and their flags.
pub fn built(
    sh: &Shell,
    name: &str,
    sources: &[impl AsRef<Path>],
    build: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hash = Sha256::new();
    for source in sources.iter().map(AsRef::as_ref).chain(["xtask/src", "xtask/Cargo.lock"].map(Path::new)) {
        add(sh, &crate::root().join(source), &mut hash)?;
    }
    let folder = crate::target().join("reused").join(name);
    crate::tools::once(sh, &folder, &hex::encode(hash.finalize()), || build(&sh.create_dir(&folder)?))?;
    Ok(folder)
}

fn add(sh: &Shell, path: &Path, hash: &mut Sha256) -> Result<()> {
    hash.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    if path.is_dir() {
        sh.read_dir(path)?.iter().try_for_each(|entry| add(sh, entry, hash))?;
    } else {
        hash.update(Sha256::digest(sh.read_binary_file(path)?));
    }
    hash.update("/");
    Ok(())
}
