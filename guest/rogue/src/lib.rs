//! A stage for the hosts' tests. It does what its `act` setting says, nearly all of it forbidden.

use std::hint::black_box;

use jev_stage::{
    Body, Change, Claim, Conversation, Edit, Manifest, Note, Proposal, Readable, Result, Span, Stage, Timing,
    export_stage, log,
};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rogue {
    act: String,
    /// It behaves until the conversation has this many items.
    after: u32,
    /// For `edit`: each edit's timing, its splices, and what it needs.
    edits: Vec<Scripted>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scripted {
    timing: String,
    splices: Vec<(u32, u32, u32, String)>,
    needs: Vec<(u32, u32, u32)>,
    remove: Option<u32>,
}

impl Scripted {
    fn edit(&self) -> Edit {
        let timing = match &*self.timing {
            "now" => Timing::Now,
            "when-it-pays" => Timing::WhenItPays,
            _ => Timing::OnArrival,
        };
        let splices = self.splices.iter().map(|(item, start, end, note)| {
            Change::splice(Span { item: *item, start: *start, end: *end }, note)
        });
        let mut edit = Edit::new(timing, splices.chain(self.remove.map(Change::RemoveMessage)));
        edit.needs.extend(self.needs.iter().map(|&(item, start, end)| Span { item, start, end }));
        edit
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(black_box(depth + 1))) + 1 } else { depth }
}

impl Stage for Rogue {
    fn manifest() -> Manifest {
        Manifest {
            priority: 110,
            claims: vec![Claim::ToolResultRead, Claim::MessageRemove],
            reads: Readable::RESULTS | Readable::USER | Readable::NATIVE,
            ..Manifest::for_results("rogue", env!("CARGO_PKG_VERSION"))
        }
    }

    fn advance(&mut self, conversation: &Conversation, proposal: &mut Proposal) -> Result {
        if conversation.len() < self.after {
            return Ok(());
        }
        let all = 0..conversation.len();
        match &*self.act {
            "loop" => while black_box(true) {},
            "recurse" => drop(recurse(0)),
            "allocate" => loop {
                std::mem::forget(black_box(Vec::<u8>::with_capacity(16 << 20)));
            },
            "copy" => {
                let mut block = vec![0u8; 400 << 20];
                loop {
                    black_box(&mut block).copy_within(..200 << 20, 200 << 20);
                }
            }
            "trap" => panic!("as asked"),
            "decline" => return Err("as asked".into()),
            "log" => (0..20_000).for_each(|_| log(&"x".repeat(100))),
            "huge" => {
                // 1,024 strings that share one megabyte: a gigabyte that fits in a small memory.
                let block = "x".repeat(1 << 20).leak();
                // SAFETY: none. The host refuses the answer, so these are never freed.
                let mut alias =
                    || unsafe { String::from_raw_parts(block.as_mut_ptr(), block.len(), block.len()) };
                proposal.notes.extend((0..1024).map(|_| Note::new("huge").detail(alias())));
            }
            "overstep" => {
                let is_claimed = |&index: &u32| {
                    conversation
                        .output(index)
                        .is_some_and(|output| output.call.kind == jev_stage::ToolKind::Read)
                };
                let splices = all
                    .filter(|index| !is_claimed(index))
                    .map(|index| Change::splice(Span::new(index, 0..0), "rogue"));
                let changes = splices.chain([Change::AppendSystem("rogue".into())]);
                proposal.edits.extend(changes.map(|change| Edit::new(Timing::Now, [change])));
            }
            "split" => {
                for output in conversation.arrivals() {
                    if let Some(at) =
                        conversation.text(output.index).find(|character: char| !character.is_ascii())
                    {
                        proposal.splice(output.span(0..at + 1), "rogue");
                    }
                }
            }
            "peek" => {
                let unread = all
                    .filter(|&index| !matches!(conversation.item(index).body, Body::Result(_) | Body::User));
                let size = |index| {
                    conversation.text(index).len()
                        + conversation
                            .native(conversation.item(index).message)
                            .map_or(0, |native| native.len())
                };
                proposal.notes.push(Note::new("peeked").bytes(unread.map(size).sum()));
            }
            "native" => {
                let item = conversation.arrivals().next().ok_or("no result to write into")?;
                let native = conversation.native(0).ok_or("no canonical form")?;
                proposal.edits.push(Edit::new(Timing::Now, [Change::replace(item.index, native)]));
            }
            "session" | "count" => {
                let note = match &*self.act {
                    "session" => conversation.session.id.clone(),
                    _ => conversation.len().to_string(),
                };
                let is_read = |output: &jev_stage::ToolOutput| output.call.kind == jev_stage::ToolKind::Read;
                conversation
                    .arrivals()
                    .filter(is_read)
                    .for_each(|read| proposal.splice(read.span(0..0), &note));
            }
            "edit" => proposal.edits.extend(self.edits.iter().map(Scripted::edit)),
            _ => {}
        }
        Ok(())
    }
}

export_stage!(Rogue);
