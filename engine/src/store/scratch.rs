//! Stores for runs that must leave nothing behind.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::Error;
use crate::base::lock;
use crate::store::Store;

/// It is gone with its process.
#[derive(Debug, Default)]
pub struct ScratchStore(Mutex<HashMap<String, Vec<u8>>>);

impl Store for ScratchStore {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        Ok(lock(&self.0)
            .get(name)
            .and_then(|bytes| bytes.get(offset as usize..))
            .unwrap_or_default()
            .to_vec())
    }

    fn size(&self, name: &str) -> Option<u64> {
        Some(lock(&self.0).get(name).map_or(0, |bytes| bytes.len() as u64))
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

/// Another store, with every write thrown away.
pub struct ReadOnly(pub Arc<dyn Store>);

impl Store for ReadOnly {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        self.0.read(name, offset)
    }

    fn append(&self, _name: &str, _bytes: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn replace(&self, _name: &str, _bytes: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn remove(&self, _name: &str) -> Result<(), Error> {
        Ok(())
    }
}
