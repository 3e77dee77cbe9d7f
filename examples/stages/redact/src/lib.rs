//! Keeps credentials in tool results from the model, from later stages and from recall.

use jev_stage::lines::lines;
use jev_stage::{Change, Conversation, Edit, Manifest, Note, Proposal, Result, Span, Stage, Timing};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redact {}

impl Stage for Redact {
    fn manifest() -> Manifest {
        Manifest { redacts: true, priority: 0, ..Manifest::for_results("redact", env!("CARGO_PKG_VERSION")) }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        let mut count = 0;
        for index in conversation.new_results() {
            let text = conversation.text(index);
            for secret in jev_secrets::find(&text) {
                // Line by line, so that lines keep their numbers and no splice covers a join.
                let parts = lines(&text[secret.clone()]).filter(|(_, line)| !line.is_empty());
                let spans =
                    parts.map(|(at, _)| Span::new(index, secret.start + at.start..secret.start + at.end));
                let changes = spans.map(|span| Change::splice(span, jev_secrets::MASK));
                proposal.edits.push(Edit::new(Timing::Now, changes));
                count += 1;
            }
        }
        proposal.notes.extend((count > 0).then(|| Note::new("found credentials").count(count)));
        Ok(())
    }
}

jev_stage::export_stage!(Redact);

#[cfg(test)]
mod tests {
    use jev_stage::testing::Chat;

    use super::Redact;

    #[test]
    fn masks_each_credential_once_and_keeps_the_lines() {
        let mut chat = Chat::<Redact>::new();
        assert_eq!(chat.shell("env", "é=1\nAPI_KEY=fake\nx").send().last(), "é=1\nAPI_KEY=[REDACTED]\nx");
        let sent = chat.read("id", "-----BEGIN PRIVATE KEY-----\nAA\n-----END PRIVATE KEY-----\nrest").send();
        assert_eq!(sent.last(), "[REDACTED]\n[REDACTED]\n[REDACTED]\nrest");
        assert_eq!(sent.edits.len(), 1);
    }
}
