//! Takes text that memory has forgotten out of the ledgers, which hold evidence whole to send it again.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Error;
use crate::edit::in_force::Step;
use crate::edit::ledger::record::{Line, lines};
use crate::store::{LEDGERS, Store};

/// `is_forgotten` is asked about each text that was appended to a system prompt. Returns how many went.
pub fn forget(store: &dyn Store, is_forgotten: impl Fn(&str) -> bool) -> Result<usize, Error> {
    let mut count = 0;
    for file in store.list(LEDGERS)? {
        let name = format!("{LEDGERS}/{}", file.name);
        let bytes = store.read(&name, 0)?;
        if memchr::memmem::find(&bytes, b"\"system\":").is_none() {
            continue;
        }
        let (text, gone) = without(&bytes, &is_forgotten);
        if gone > 0 {
            // What a carrier has recorded meanwhile finds its past by the requests' hashes.
            let newer = store.read(&name, bytes.len() as u64)?;
            store.replace(&name, &[text.as_bytes(), &newer].concat())?;
            count += gone;
        }
    }
    Ok(count)
}

/// A record's id is its checksum, so all that descend from a changed one are written anew.
fn without(file: &[u8], is_forgotten: &impl Fn(&str) -> bool) -> (String, usize) {
    let (mut text, mut gone, mut new_ids) = (String::new(), 0, HashMap::new());
    for raw in lines(file) {
        let Some((line, mut record)) = Line::read(raw).and_then(|line| Some((line, line.record()?))) else {
            gone += usize::from(is_forgotten(&String::from_utf8_lossy(raw)));
            text += "\ndamaged\n";
            continue;
        };
        for step in &mut record.verdict.steps {
            if let Step::Add(edit) = step
                && !edit.system.is_empty()
                && is_forgotten(&edit.system)
            {
                Arc::make_mut(edit).system.clear();
                gone += 1;
            }
        }
        let parent = line.parent.map(|parent| new_ids.get(&parent).copied().unwrap_or(parent));
        new_ids.insert(line.id, record.write(parent, &mut text));
    }
    (text, gone)
}
