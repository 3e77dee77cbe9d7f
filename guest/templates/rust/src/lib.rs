use jev_stage::{Conversation, Manifest, Proposal, Result, Stage, lines::lines};

#[derive(serde::Deserialize)]
pub struct LongLines;

impl Stage for LongLines {
    fn manifest() -> Manifest {
        Manifest::for_results("hello", "0.1.0")
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        for output in conversation.arrivals() {
            for (at, _) in lines(&conversation.text(output.index)).filter(|(at, _)| at.len() > 2000) {
                proposal.splice(output.span(at), "[a very long line was left out]");
            }
        }
        Ok(())
    }
}

jev_stage::export_stage!(LongLines);

#[test]
fn leaves_out_a_long_line() {
    let output = format!("café\n{}\ndone", "x".repeat(3000));
    let sent = jev_stage::testing::Chat::<LongLines>::new().shell("make", &output).send();
    assert_eq!(sent.last(), "café\n[a very long line was left out]\ndone");
}
