//! Turns a stage into what a JavaScript runtime can run: guarded core modules, and their bindings.

mod admit;
mod bindings;
mod guard;

use jev_engine::contract;
use js_component_bindgen::{InstantiationMode, TranspileOpts};
use serde::Serialize;
use wasm_bindgen::prelude::wasm_bindgen;

/// The first line of a bundle. The bindings follow it, then each module.
#[derive(Serialize)]
struct Header<'a> {
    version: u32,
    sha256: &'a str,
    bindings: usize,
    modules: Vec<CoreModule>,
}

#[derive(Serialize)]
struct CoreModule {
    name: String,
    size: usize,
    #[serde(flatten)]
    footprint: guard::Footprint,
}

/// Returns the bundle that `bundle.ts` reads, or throws the words that the native host would use.
#[wasm_bindgen]
pub fn transpile(component: &[u8], sha256: &str) -> Result<Vec<u8>, String> {
    let cause =
        |error: anyhow::Error| error.root_cause().to_string().lines().next().unwrap_or_default().to_owned();
    let invalid = |error| format!("this is not a valid component ({}); build or copy it again", cause(error));
    contract::check_header(component)?;
    contract::check_exports(admit::validate(component).map_err(invalid)?)?;
    admit::check_fit(component).map_err(|error| {
        format!(
            "it does not fit jev:bus@{} ({}); rebuild it against wit/bus.wit",
            contract::VERSION,
            cause(error)
        )
    })?;
    if admit::has_compact_strings(component) {
        return Err(
            "its strings are latin1+utf16, which Node and Bun cannot use; build it with utf8 or utf16".into(),
        );
    }
    bundle(component, sha256).map_err(invalid)
}

fn bundle(component: &[u8], sha256: &str) -> anyhow::Result<Vec<u8>> {
    let options = TranspileOpts::builder()
        .name("stage".into())
        .no_typescript(true)
        .instantiation_mode(InstantiationMode::Sync)
        .nodejs_compat_disabled(true)
        // Otherwise copies between memories would be made in JavaScript, where the guard cannot see them.
        .multi_memory(true)
        .build();
    let (mut source, mut code, mut modules) = (String::new(), Vec::new(), Vec::new());
    for (name, bytes) in js_component_bindgen::transpile(component, options)?.files {
        if name.ends_with(".wasm") {
            let (guarded, footprint) = guard::guard(&bytes)?;
            modules.push(CoreModule { name, size: guarded.len(), footprint });
            code.extend(guarded);
        } else {
            source = bindings::adapt(str::from_utf8(&bytes)?)?;
        }
    }
    let header = serde_json::to_vec(&Header { version: 1, sha256, bindings: source.len(), modules })?;
    Ok([&header[..], b"\n", source.as_bytes(), &code].concat())
}
