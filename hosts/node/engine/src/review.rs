//! `/prune` and the chooser, each of which waits on JavaScript between its steps.

use std::collections::HashMap;

use jev_engine::Error;
use jev_engine::evaluator::Reply;
use jev_engine::review::assessment::Assessment;
use jev_engine::review::chooser::{Chooser, Pressure, Step};
use jev_engine::review::command::Response;
use jev_engine::turn::conversation::Conversation;
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::host::{Home, Process};
use crate::{Engine, line};

#[derive(Default)]
pub struct Dialogs {
    /// Those with a post out, by ticket.
    assessments: HashMap<u32, Box<Assessment>>,
    tickets: u32,
    chooser: Chooser,
}

#[wasm_bindgen]
impl Engine {
    /// Gives `{text}`, or `{ticket, post}` to carry and `resume` with.
    pub fn command(
        &mut self,
        session: &str,
        arguments: &str,
        #[wasm_bindgen(unchecked_param_type = "object")] process: Process,
    ) -> String {
        let response =
            self.with(session, |conversation| self.bus.command(session, conversation, arguments, &process));
        self.hand_over(response)
    }

    /// There is no `status` if no whole reply came.
    pub fn resume(
        &mut self,
        ticket: u32,
        status: Option<u16>,
        body: Vec<u8>,
        timed_out: bool,
    ) -> Result<String, String> {
        let assessment = self.dialogs.assessments.remove(&ticket).ok_or_else(|| line(Error::Engine))?;
        let reply = match status {
            Some(status) => Reply::Received { status, body },
            None if timed_out => Reply::TimedOut,
            None => Reply::Failed,
        };
        Ok(self.hand_over(self.bus.resume(assessment, Some(reply))))
    }

    fn hand_over(&mut self, response: Response) -> String {
        match response {
            Response::Text(text) => json!({"text": text}).to_string(),
            Response::Asking(assessment, post) => {
                self.dialogs.tickets += 1;
                self.dialogs.assessments.insert(self.dialogs.tickets, assessment);
                json!({"ticket": self.dialogs.tickets, "post": post}).to_string()
            }
        }
    }

    pub fn has_chooser(&self) -> bool {
        self.bus.setup().config.chooser
    }

    /// The chooser's first step.
    pub fn press(&mut self, session: &str, pressure: &str) -> Result<String, String> {
        self.step(session, pressure, |chooser, engine, conversation, pressure| {
            chooser.begin(&engine.bus, conversation, pressure)
        })
    }

    pub fn choose(
        &mut self,
        session: &str,
        pressure: &str,
        answer: Option<String>,
    ) -> Result<String, String> {
        self.step(session, pressure, |chooser, engine, conversation, pressure| {
            chooser.choose(&engine.bus, conversation, pressure, answer.as_deref())
        })
    }

    fn step(
        &mut self,
        session: &str,
        pressure: &str,
        take: impl FnOnce(&mut Chooser, &Engine, &Conversation, &Pressure) -> Result<Step, Error>,
    ) -> Result<String, String> {
        let pressure = serde_json::from_str(pressure).map_err(|error| error.to_string())?;
        let mut chooser = std::mem::take(&mut self.dialogs.chooser);
        let step = self.with(session, |conversation| {
            take(&mut chooser, self, conversation.ok_or(Error::Engine)?, &pressure)
        });
        self.dialogs.chooser = chooser;
        Ok(json!(step.map_err(line)?).to_string())
    }

    /// The receipts that jev-prune-kit saved for this session, as JSON.
    pub fn prune_kit_receipts(
        &self,
        #[wasm_bindgen(unchecked_param_type = "object")] folder: Home,
        profiles: Vec<String>,
        session: &str,
    ) -> Option<String> {
        jev_engine::compat::prune_kit::saved(&folder, &profiles, session)
    }
}
