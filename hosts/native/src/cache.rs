//! Keeps compiled components, because compiling takes far longer than a request may.

use std::hash::Hash;

use jev_engine::store::Store;
use wasmtime::Engine;
use wasmtime::component::Component;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::Home;

pub fn compile(engine: &Engine, home: &Home, sha256: &str, wasm: &[u8]) -> wasmtime::Result<Component> {
    let mut compatibility = Xxh3::new();
    engine.precompile_compatibility_hash().hash(&mut compatibility);
    let name = format!("cache/{sha256}-{:016x}.cwasm", compatibility.digest());

    let cached = home.read(&name, 0).unwrap_or_default();
    if let Some((code, checksum)) = cached.split_last_chunk()
        && xxh3_128(code).to_le_bytes() == *checksum
        // SAFETY: only its owner can write to the home, and the checksum shows that the file is whole.
        && let Ok(component) = unsafe { Component::deserialize(engine, code) }
    {
        return Ok(component);
    }
    let component = Component::new(engine, wasm)?;
    let mut code = component.serialize()?;
    code.extend(xxh3_128(&code).to_le_bytes());
    // A home that cannot be written only costs the next start its time.
    let _ = home.replace(&name, &code).and_then(|()| jev_engine::config::quota::sweep_cache(home));
    Ok(component)
}

impl Home {
    /// Frees the compiled copies of a component. One that stays only costs space.
    pub fn forget_compiled(&self, sha256: &str) {
        for file in self.list("cache").into_iter().flatten().filter(|file| file.name.starts_with(sha256)) {
            let _ = self.remove(&format!("cache/{}", file.name));
        }
    }
}
