//! The engine's traits for files and the environment, over the objects that `engine.ts` passes in.

use std::io::ErrorKind;

use jev_engine::Error;
use jev_engine::compat::bus_v1::{Folder, Lock};
use jev_engine::evaluator::Environment;
use jev_engine::store::{Listed, Store};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub type Home;
    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_file(this: &Home, name: &str, offset: f64) -> Result<Vec<u8>, Thrown>;
    #[wasm_bindgen(method, catch, js_name = size)]
    fn file_size(this: &Home, name: &str) -> Result<f64, Thrown>;
    #[wasm_bindgen(method, catch, js_name = append)]
    fn append_file(this: &Home, name: &str, bytes: &[u8]) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = replace)]
    fn replace_file(this: &Home, name: &str, bytes: &[u8]) -> Result<(), Thrown>;
    #[wasm_bindgen(method, js_name = syncSoon)]
    fn sync_file_soon(this: &Home, name: &str);
    #[wasm_bindgen(method, catch, js_name = remove)]
    fn remove_file(this: &Home, name: &str) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = files)]
    fn list_files(this: &Home, folder: &str) -> Result<String, Thrown>;
    /// The age of the lock that is in the way, if one is.
    #[wasm_bindgen(method, catch, js_name = lock)]
    fn lock_file(this: &Home, name: &str) -> Result<Option<f64>, Thrown>;
    #[wasm_bindgen(method, js_name = isRunning)]
    fn has_process(this: &Home, process: u32) -> bool;

    pub type Process;
    #[wasm_bindgen(method, js_name = variable)]
    fn read_variable(this: &Process, name: &str) -> Option<String>;
    #[wasm_bindgen(method, catch, js_name = read)]
    fn read_path(this: &Process, path: &str, limit: usize) -> Result<Vec<u8>, Thrown>;

    /// An `Error`.
    pub type Thrown;
    #[wasm_bindgen(method, getter)]
    pub fn code(this: &Thrown) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    pub fn message(this: &Thrown) -> String;
}

/// The native host's words for a failed system call.
pub fn system_error(code: String) -> String {
    let kind = match &*code {
        "ENOENT" => ErrorKind::NotFound,
        "EACCES" | "EPERM" => ErrorKind::PermissionDenied,
        "EEXIST" => ErrorKind::AlreadyExists,
        "EISDIR" => ErrorKind::IsADirectory,
        "ENOTDIR" => ErrorKind::NotADirectory,
        "ENOSPC" => ErrorKind::StorageFull,
        "EFBIG" => ErrorKind::FileTooLarge,
        "EDQUOT" => ErrorKind::QuotaExceeded,
        "EROFS" => ErrorKind::ReadOnlyFilesystem,
        _ => return code,
    };
    kind.to_string()
}

fn store_error(name: &str) -> impl FnOnce(Thrown) -> Error {
    |thrown| Error::Store {
        name: name.into(),
        problem: thrown.code().map_or_else(|| thrown.message(), system_error),
    }
}

impl Store for Home {
    fn read(&self, name: &str, offset: u64) -> Result<Vec<u8>, Error> {
        self.read_file(name, offset as f64).map_err(store_error(name))
    }

    fn size(&self, name: &str) -> Option<u64> {
        self.file_size(name).ok().map(|size| size as u64)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.append_file(name, bytes).map_err(store_error(name))
    }

    fn replace(&self, name: &str, bytes: &[u8]) -> Result<(), Error> {
        self.replace_file(name, bytes).map_err(store_error(name))
    }

    fn sync_soon(&self, name: &str) {
        self.sync_file_soon(name);
    }

    fn remove(&self, name: &str) -> Result<(), Error> {
        self.remove_file(name).map_err(store_error(name))
    }

    fn list(&self, folder: &str) -> Result<Vec<Listed>, Error> {
        serde_json::from_str(&self.list_files(folder).map_err(store_error(folder))?)
            .map_err(|_| Error::Engine)
    }
}

impl Environment for Process {
    fn variable(&self, name: &str) -> Option<String> {
        self.read_variable(name)
    }

    fn read(&self, path: &str, limit: usize) -> Result<Vec<u8>, String> {
        self.read_path(path, limit)
            .map_err(|thrown| thrown.code().map_or_else(|| thrown.message(), system_error))
    }
}

impl Folder for Home {
    fn lock(&self, name: &str) -> Result<Lock, Error> {
        let age = self.lock_file(name).map_err(store_error(name))?;
        Ok(age.map_or(Lock::Taken, |age| Lock::Held { age_ms: age as u64 }))
    }

    fn is_running(&self, process: u32) -> bool {
        self.has_process(process)
    }
}
