use jev_stage::testing::Chat;
use jev_stage::{Conversation, Manifest, Note, Proposal, Result, Span, Stage};

/// Cuts the span that its settings name, and tells how much it can read.
#[derive(serde::Deserialize)]
struct Cut(u32, usize, usize);

impl Stage for Cut {
    fn manifest() -> Manifest {
        Manifest::for_results("cut", "1")
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        let readable = (0..conversation.len()).map(|index| conversation.text(index).len());
        proposal.notes.push(Note::new("read").bytes(readable.sum()));
        proposal.splice(Span::new(self.0, self.1..self.2), "…");
        Ok(())
    }
}

fn chat(span: &str) -> Chat<Cut> {
    let mut chat = Chat::with_settings(span);
    chat.user("hello").shell("ls", "née");
    chat
}

#[test]
fn applies_an_edit_and_shows_only_what_the_manifest_reads() {
    let sent = chat("[2, 1, 3]").send();
    assert_eq!(sent.texts, ["hello", "ls", "n…e"]);
    assert_eq!(sent.notes[0].bytes, Some(4));
}

#[test]
fn refuses_what_the_engine_would() {
    let refusal = |chat: &mut Chat<Cut>| chat.try_send().unwrap_err();
    assert!(refusal(&mut chat("[0, 0, 1]")).contains("outside the manifest's claims"));
    assert!(refusal(&mut chat("[2, 0, 2]")).contains("splits a character"));
    assert!(refusal(&mut chat("[9, 0, 0]")).contains("outside its item"));
    let mut late = chat("[2, 0, 1]");
    late.send();
    assert!(refusal(late.user("more")).contains("comes too late"));
}
