//! Has files written to the disk on another thread, so that no request waits for that.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use jev_engine::base::lock;

/// Lets the request go first, and one sync serve many writes.
const DELAY: Duration = Duration::from_millis(200);

/// With the process whose thread will see to them. A forked child has no such thread.
static WAITING: Mutex<(BTreeSet<PathBuf>, u32)> = Mutex::new((BTreeSet::new(), 0));

pub fn sync_soon(path: PathBuf) {
    let mut waiting = lock(&WAITING);
    waiting.0.insert(path);
    if waiting.1 != std::process::id() && std::thread::Builder::new().spawn(sync_waiting).is_ok() {
        waiting.1 = std::process::id();
    }
}

/// A failure leaves a file as it would be without this, for the system to write in its own time.
fn sync_waiting() {
    std::thread::sleep(DELAY);
    let (files, _) = std::mem::take(&mut *lock(&WAITING));
    let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
    for path in files.iter().map(PathBuf::as_path).chain(folders) {
        let _ = File::open(path).and_then(|file| file.sync_data());
    }
}
