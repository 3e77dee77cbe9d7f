//! The proxy's lines for people. They hold no transcript text.

use std::io::Write;
use std::sync::OnceLock;

use jev_engine::store::Store;
use jev_native::Home;

const FILE: &str = "proxy.log";
const SIZE_LIMIT: u64 = 1 << 20;

static HOME: OnceLock<Home> = OnceLock::new();

/// For a proxy that has no terminal of its own. The file starts anew when it is full.
pub fn log_to(home: &Home) {
    HOME.get_or_init(|| home.clone());
}

/// Unlike `eprintln!`, it outlives a closed terminal or a full disk.
pub fn log(line: &str) {
    let Some(home) = HOME.get() else {
        return drop(std::io::stderr().write_all(format!("{line}\n").as_bytes()));
    };
    if home.size(FILE).is_some_and(|size| size > SIZE_LIMIT) {
        let _ = home.remove(FILE);
    }
    let time = jiff::Timestamp::from_millisecond(jev_native::now() as i64).unwrap_or_default();
    let _ = home.append(FILE, format!("{time:.0} {line}\n").as_bytes());
}
