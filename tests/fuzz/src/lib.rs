//! A stage that proposes what the fuzzer chose, and a runtime that has no other.

use std::sync::Arc;

use jev_engine::bus::Bus;
use jev_engine::contract::{Answer, Claim, Edit, Manifest, Preview, Proposal, Readable, Session, Turn};
use jev_engine::stage::chain::Options;
use jev_engine::stage::runtime::{Call, Component, Failure, Instance, Runtime};
use jev_engine::store::scratch::ScratchStore;

#[derive(Clone)]
struct Scripted(Vec<Edit>);

/// Over an empty home. Its one stage proposes `edits` in every request.
pub fn bus(edits: Vec<Edit>) -> Bus {
    let options = Options { stages: Some(vec!["scripted".into()]), ..Options::default() };
    Bus::new(Arc::new(Scripted(edits)), Arc::new(ScratchStore::default()), options)
}

impl Runtime for Scripted {
    fn load(&self, _: &str) -> Result<Arc<dyn Component>, String> {
        Ok(Arc::new(self.clone()))
    }

    fn compile(&self, _: &[u8]) -> Result<Arc<dyn Component>, String> {
        Err("nothing is installed".into())
    }
}

impl Component for Scripted {
    fn sha256(&self) -> &str {
        "0"
    }

    fn instantiate(&self, _: Call) -> Result<Box<dyn Instance>, Failure> {
        Ok(Box::new(self.clone()))
    }
}

impl Instance for Scripted {
    fn describe(&mut self, _: Call) -> Result<Manifest, Failure> {
        Ok(Manifest {
            name: "scripted".into(),
            version: "1".into(),
            priority: 1,
            claims: vec![Claim::ToolResultAny, Claim::AssistantProse],
            shares: false,
            redacts: false,
            reads: Readable {
                system: true,
                user: true,
                prose: true,
                calls: true,
                results: true,
                native: false,
            },
        })
    }

    fn open(&mut self, _: Call, _: Session) -> Result<(), Failure> {
        Ok(())
    }

    fn advance(&mut self, _: Call, _: Turn) -> Result<Proposal, Failure> {
        Ok(Proposal { edits: self.0.clone(), withdraw: Vec::new(), restore: Vec::new(), notes: Vec::new() })
    }

    fn plan(&mut self, _: Call, _: &str, _: bool) -> Result<Option<Preview>, Failure> {
        Ok(None)
    }

    fn approve(&mut self, _: Call, _: &str, _: Vec<Answer>) -> Result<String, Failure> {
        Err(Failure::Trap)
    }
}
