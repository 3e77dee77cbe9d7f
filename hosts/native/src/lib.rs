//! The native host: stages under wasmtime, state in files.

mod bus_home;
mod cache;
mod convert;
mod home;
mod instance;
mod limits;
mod runtime;
mod wasi;

use std::sync::Arc;
use std::time::SystemTime;

pub use home::Home;
use jev_engine::Error;
use jev_engine::bus::Bus;
use jev_engine::setup::Options;
pub use runtime::{Log, Wasmtime};

mod bindings {
    wasmtime::component::bindgen!({ path: "../../wit", world: "reviewed-stage" });
}

/// A bus over the user's home. Stages' stderr goes to `log`, if there is one.
pub fn open<Mirror: Default>(home: Home, options: Options, log: Option<Log>) -> Result<Bus<Mirror>, Error> {
    Ok(Bus::new(Arc::new(Wasmtime::new(home.clone(), log)?), Arc::new(home), options))
}

/// Unix milliseconds.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}
