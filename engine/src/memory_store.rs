//! A store that is gone with its process, for runs that must leave nothing behind.

use std::collections::HashMap;
use std::sync::Mutex;

use crate::Error;
use crate::bus::lock;
use crate::host::Store;

#[derive(Debug, Default)]
pub struct MemoryStore(Mutex<HashMap<String, Vec<u8>>>);

impl Store for MemoryStore {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        Ok(lock(&self.0)
            .get(name)
            .and_then(|bytes| bytes.get(offset as usize..))
            .unwrap_or_default()
            .to_vec())
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        lock(&self.0).entry(name.into()).or_default().extend_from_slice(bytes);
        Ok(())
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        lock(&self.0).insert(name.into(), bytes.into());
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        lock(&self.0).remove(name);
        Ok(())
    }
}
