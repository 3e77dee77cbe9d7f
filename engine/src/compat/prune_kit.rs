//! Finds the receipts that jev-prune-kit saved. Its files are only ever read.

use crate::base::canonical::sha256;
use crate::base::json::{Json, quote};
use crate::store::Store;

/// Under the user's directory. It has a folder for each profile.
pub const FOLDER: &str = ".jev-prune/state";
/// Names the kit's file format, and its entries in a Pi session.
pub const SCHEMA: &str = "jev-prune.receipts.v1";

/// The session's receipts, as JSON. A profile is a hash of where a harness was installed, so all are tried.
pub fn saved(folder: &dyn Store, profiles: &[String], session: &str) -> Option<String> {
    profiles.iter().find_map(|profile| {
        let name = sha256(format!("[{},{}]", quote(profile), quote(session)));
        let file = String::from_utf8(folder.read(&format!("{profile}/{name}.json"), 0).ok()?).ok()?;
        let fields = Json::parse(file.trim_start_matches('\u{feff}')).ok()?.fields();
        let is_ours = fields.string("schema") == SCHEMA
            && fields.string("profile") == **profile
            && fields.string("session") == session;
        Some(fields.get("receipts"))
            .filter(|receipts| is_ours && receipts.is_array())
            .map(|receipts| receipts.raw().into())
    })
}
