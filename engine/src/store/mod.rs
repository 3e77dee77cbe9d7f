pub mod scratch;

use crate::Error;

pub const LEDGERS: &str = "ledger";
/// Where copies are kept for a recall that runs in another process. The folder names the format.
pub const COPIES: &str = "outputs/v1";

/// Files under the jev-wasm home, named by relative paths. Other processes may use them too.
pub trait Store: Send + Sync {
    /// The bytes from `offset` on. A missing file is empty.
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error>;
    /// A missing file has size 0. None if the store cannot tell, or if nobody else can change it.
    fn size(&self, _name: &str) -> Option<u64> {
        None
    }
    /// In one write, so that two processes never interleave.
    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error>;
    /// Atomically.
    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error>;
    /// In place, and without waiting for the disk. It is for files whose readers can tell damage, or bear it.
    fn overwrite(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.replace(name, bytes)
    }
    /// Has the file written to the disk, and returns without waiting for that.
    fn sync_soon(&self, _name: &str) {}
    /// A missing file is no error.
    fn remove(&self, name: &str) -> Result<(), Error>;
    /// The files in a folder. A store that is not on a disk lists none.
    fn list(&self, _folder: &str) -> Result<Vec<Listed>, Error> {
        Ok(Vec::new())
    }
}

#[derive(serde::Deserialize)]
pub struct Listed {
    pub name: String,
    pub size: u64,
    /// Unix milliseconds.
    pub modified: u64,
}
