//! Takes over a jev-context-fabric home.

mod fabric;

use std::path::Path;

use anyhow::{Context, Result};
use jev_engine::base::canonical::{canonical, sha256};
use jev_engine::base::json::Json;
use jev_engine::contract::Body;
use jev_engine::outline::Outline;
use jev_engine::outline::format::{Format, detect};
use jev_engine::review::plan;
use jev_native::Home;

pub use self::fabric::Imported;
use self::fabric::{Fabric, View};
use crate::redactor::Redactor;

pub fn import_fabric(fabric_home: &Path, home: &Home) -> Result<Imported> {
    let (fabric, redactor) = (Fabric::open(fabric_home, home.path())?, Redactor::open(home.clone())?);
    let mut imported = fabric.import(home.path(), &|capture| redactor.redact(capture, None))?;
    for view in fabric.views()? {
        let keys = our_keys(&view).with_context(|| format!("the view of session {:.60}", view.session));
        match keys {
            Ok(keys) => {
                let lost = view.excluded.len().saturating_sub(keys.len());
                imported.warnings.extend((lost > 0).then(|| {
                    format!(
                        "{lost} approved messages of session {:.60} are no longer in its snapshot",
                        view.session
                    )
                }));
                imported.approved_messages += keys.len();
                plan::adopt_view(home, &view.session, keys)?;
            }
            Err(error) => imported.warnings.push(format!("{error:#}")),
        }
    }
    Ok(imported)
}

/// The fabric names a message by its position and JSON, and the engine by its text.
fn our_keys(view: &View) -> Result<Vec<String>> {
    let messages = Json::parse(&view.messages).map_err(|error| error.explain(&view.messages))?.elements();
    let by_harness = match &*view.harness {
        "opencode-v1" => Format::OpenCode,
        harness => harness.parse().unwrap_or(Format::OpenAi),
    };
    let mut outline =
        Outline::new(messages.iter().find_map(|&message| detect(message)).unwrap_or(by_harness));
    outline.update(&outline.delta(&messages), &[]);
    let is_excluded = |&at: &u32| {
        let key = canonical(messages[at as usize]).map(|message| sha256(format!("[{at},{message}]")));
        key.is_ok_and(|key| view.excluded.contains(&format!("msg_{key}")))
    };
    let items = (0..messages.len() as u32).filter(is_excluded).flat_map(|at| outline.items_of(at));
    Ok(items.filter(|&item| *outline.body(item) == Body::Prose).map(|item| outline.key(item)).collect())
}
