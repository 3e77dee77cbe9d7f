//! Any bytes, as a file for `run` and as lines for `run --stream`.

#![no_main]

// The command's readers want only two functions from the native host.
extern crate self as jev_native;

#[allow(dead_code, unused_imports)]
#[path = "../../../hosts/sessions/src/input/mod.rs"]
mod input;

use std::sync::LazyLock;

use jev_engine::base::json::Json;
use jev_engine::bus::Bus;
use jev_engine::outline::format::Format;
use serde_json::value::RawValue;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

fn now() -> u64 {
    0
}

fn prune_kit_receipts(_session: &str) -> Option<String> {
    None
}

fn messages(snapshot: &str) -> Vec<String> {
    let messages = Json::parse(snapshot).unwrap().fields().get("messages").elements();
    messages.into_iter().map(|message| message.raw().into()).collect()
}

fn send(bus: &Bus, line: &str, format: Format) -> Option<Vec<String>> {
    let mut out = Vec::new();
    bus.transform(line, Some(format), 0, &mut out).ok()?;
    Some(messages(str::from_utf8(&out).unwrap()))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let _ = input::Input::read(FILE.path()).and_then(|file| file.run_once(&jev_fuzz::bus(Vec::new()), None));

    let Ok(text) = str::from_utf8(bytes) else { return };
    let (warm, format) = (jev_fuzz::bus(Vec::new()), Format::ALL[bytes.len() % Format::ALL.len()]);
    for line in text.lines().take(3) {
        if Json::parse(line).is_ok() {
            serde_json::from_str::<&RawValue>(line).expect("we take for JSON what serde_json does not");
        }
        // A warm bus skips what it has seen, and must come to the same.
        let sent = send(&warm, line, format);
        assert_eq!(sent, send(&jev_fuzz::bus(Vec::new()), line, format));
        sent.inspect(|sent| assert_eq!(*sent, messages(line), "with no edit, no byte may change"));
    }
});
