//! The native host: stages under wasmtime, state in files.

mod bus_home;
mod cache;
mod convert;
mod home;
mod instance;
mod limits;
mod runtime;
mod syncer;
mod wasi;

use std::sync::Arc;
use std::time::SystemTime;

pub use home::{Home, save};
use jev_engine::Error;
use jev_engine::bus::Bus;
use jev_engine::stage::chain::Options;
pub use runtime::{Log, Wasmtime};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit", world: "reviewed-stage" });
}

/// A bus over the user's home. Stages' stderr goes to `log`, if there is one.
pub fn open<Mirror: Default>(home: Home, options: Options, log: Option<Log>) -> Result<Bus<Mirror>, Error> {
    Ok(Bus::new(Arc::new(Wasmtime::new(home.clone(), log)?), Arc::new(home), options))
}

/// The receipts that jev-prune-kit saved for this session, as JSON.
pub fn prune_kit_receipts(session: &str) -> Option<String> {
    let folder = Home::new(std::env::home_dir()?.join(jev_engine::compat::prune_kit::FOLDER));
    let entries = folder.path().read_dir().ok()?.flatten();
    let profiles: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    jev_engine::compat::prune_kit::saved(&folder, &profiles, session)
}

/// Unix milliseconds.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
