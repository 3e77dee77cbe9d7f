//! The evaluator on the request path, where a late answer is no answer.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use jev_engine::contract::Inquiry;
use jev_engine::turn::judging::{Judge, Ruling};

use super::log;
use jev_http::evaluator::Client;

pub struct Impatient {
    client: Arc<Client>,
    deadline: Duration,
}

impl Impatient {
    pub fn new(client: Client, deadline: Duration) -> Impatient {
        Impatient { client: Arc::new(client), deadline }
    }
}

impl Judge for Impatient {
    /// On a thread of its own, so that the deadline also covers setting up the client.
    fn ask(&self, inquiry: Inquiry) -> Ruling {
        let (start, client, deadline) = (Instant::now(), self.client.clone(), self.deadline);
        let (tell, told) = mpsc::channel();
        std::thread::spawn(move || drop(tell.send(client.ask(&inquiry, Some(deadline)))));
        let answered = match told.recv_timeout(deadline) {
            Ok(answered) => answered.map_err(|fault| fault.message),
            Err(_) => Err(format!("the evaluator did not answer within {} ms", deadline.as_millis())),
        };
        let answers =
            answered.inspect_err(|cause| log(&format!("jev-wasm keeps the new results whole: {cause}")));
        Ruling { answers: answers.unwrap_or_default(), ms: start.elapsed().as_millis() as u64 }
    }
}
