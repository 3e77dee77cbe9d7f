//! Every core module that the JavaScript host admits must still be valid once it is guarded.

#![no_main]

#[allow(dead_code)]
#[path = "../../../hosts/node/transpiler/src/guard.rs"]
mod guard;

use arbitrary::{Arbitrary, Unstructured};
use wasm_smith::{Config, Module};
use wasmparser::Validator;

fn generate(choices: &mut Unstructured) -> arbitrary::Result<Vec<u8>> {
    let config = Config {
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        threads_enabled: false,
        relaxed_simd_enabled: false,
        ..Config::arbitrary(choices)?
    };
    Ok(Module::new(config, choices)?.to_bytes())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let validate = |wasm: &[u8]| Validator::new_with_features(guard::FEATURES).validate_all(wasm).map(drop);
    let raw = [b"\0asm\x01\0\0\0", bytes].concat();
    for wasm in generate(&mut Unstructured::new(bytes)).into_iter().chain([raw]) {
        if validate(&wasm).is_ok() {
            match guard::guard(&wasm) {
                Ok((guarded, _)) => validate(&guarded).unwrap(),
                Err(error) => assert!(error.to_string().contains(guard::IMPORT_MODULE), "{error}"),
            }
        }
    }
});
