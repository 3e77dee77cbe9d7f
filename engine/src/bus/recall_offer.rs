//! Whether a plugin shows the model the recall tool. A chain that cuts nothing adds nothing to a request.

use crate::base::canonical::sha256;
use crate::base::lock;
use crate::bus::Bus;
use crate::stage::recall_need::needs_recall;

/// Each line is the hash of a session, and whether it has the tool. The last one counts.
const FOLDER: &str = "recall-v1";

impl<Mirror: Default> Bus<Mirror> {
    /// A conversation never loses the tool, and gains it only if no thinking is bound to the tools that
    /// it had. None asks for a peek at the session's history.
    pub fn offers_recall(&self, session: &str) -> Option<bool> {
        let hash = sha256(session);
        let (file, key) = (format!("{FOLDER}/{}", &hash[..2]), &hash[2..18]);
        let marks = self.home().read(&file, 0).unwrap_or_default();
        let mark = marks.rsplit(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(key.as_bytes()));
        let had_it = mark.map(|mark| mark == b"+");
        let offers = had_it == Some(true)
            || needs_recall(self.home(), self.options().profile)
                && (had_it.is_none() || !lock(&*self.find(session)?).conversation.bound);
        if had_it != Some(offers) {
            // Without its mark, the conversation follows the profile.
            let _ =
                self.home().append(&file, format!("\n{key}{}", if offers { '+' } else { '-' }).as_bytes());
        }
        Some(offers)
    }
}
