//! Whether the model needs the recall tool. A chain that cuts nothing adds nothing to a request.

use crate::config::{self, Config, Profile};
use crate::stage::installed::Registry;
use crate::store::Store;

/// It loads no stage to tell, so any installed stage counts that does more than redact.
pub fn needs_recall(home: &dyn Store, profile: Option<Profile>) -> bool {
    let stored = || Some(Config::parse(&home.read(config::FILE, 0).ok()?).ok()?.profile);
    profile.or_else(stored).unwrap_or_default() != Profile::Lossless
        || Registry::load(home).unwrap_or_default().stages.iter().any(|stage| !stage.manifest.redacts)
}
