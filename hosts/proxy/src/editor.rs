//! Takes one request body through the chain. Only its list of messages can change.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use jev_engine::base::lock;
use jev_engine::bus::usage_log::{Counts, UsageEntry, UsageLog};
use jev_engine::bus::{Bus, Held};
use jev_engine::config::Profile;
use jev_engine::provider::keep_warm::KeepWarm;
use jev_engine::turn::judging::Judge;

use crate::api::Changes;
use crate::asking::{Asking, Call};
use crate::pool::Pool;
use crate::stored::{Asked, Stored};
use crate::turn::{Turn, Turns};
use crate::{DRY_RUN_CARRIER, log, origin};

pub struct Editor {
    bus: Bus<Turns>,
    /// The same chain over the same ledger, to which it adds nothing.
    rehearsal: Bus<Turns>,
    is_dry_run: bool,
    pool: Pool,
    pub stored: Stored,
    book: UsageLog,
    /// Of this process.
    total: Mutex<Counts>,
    warned: Mutex<HashSet<String>>,
}

pub struct Edited {
    /// None leaves the request as it came.
    pub body: Option<Vec<u8>>,
    pub receipt: UsageEntry,
    pub asked: Option<Asked>,
    pub turn: Option<Turn>,
    pub pings: Option<(KeepWarm, Changes)>,
    /// Why no stage has seen it, if none has.
    pub unread: Option<&'static str>,
}

impl Edited {
    pub fn unseen(why: &'static str) -> Edited {
        let receipt = UsageEntry::unseen(jev_native::now(), why);
        Edited { body: None, receipt, asked: None, turn: None, pings: None, unread: Some(why) }
    }
}

impl Editor {
    /// Only requests that are to be sent go to the `judge`.
    pub fn new(bus: Bus, judge: Option<Arc<dyn Judge>>, is_dry_run: bool) -> Editor {
        let bus: Bus<Turns> = bus.sibling_as(bus.options().clone());
        Editor {
            rehearsal: bus.sibling(bus.options().clone()).rehearsing(),
            bus: if is_dry_run { bus.rehearsing() } else { bus.saving_copies() }.judged_by(judge),
            is_dry_run,
            pool: Pool::default(),
            stored: Stored::default(),
            book: UsageLog::new(if is_dry_run { DRY_RUN_CARRIER } else { "proxy" }),
            total: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    pub(crate) fn profile(&self) -> Profile {
        self.bus.setup().profile
    }

    pub(crate) fn total(&self) -> Counts {
        lock(&self.total).clone()
    }

    pub fn file(&self, mut receipt: UsageEntry) {
        *lock(&self.total) += &receipt.counts;
        receipt.labels.process = std::process::id();
        if let Err(error) = self.book.write(self.bus.home(), receipt) {
            self.warn(format!("jev-wasm keeps no receipts: {error}"));
        }
    }

    fn warn(&self, warning: String) {
        if lock(&self.warned).insert(warning.clone()) {
            log(&warning);
        }
    }

    pub fn keeps_warm(&self) -> bool {
        let config = &self.bus.setup().config;
        config.keep_warm && config.enabled && !self.is_dry_run
    }

    pub fn redacts(&self) -> bool {
        self.bus.setup().chain.iter().any(|link| link.stage.manifest.redacts)
    }

    /// It may wait for stages, the disk and an evaluator, so it needs a thread of its own.
    pub fn edit(&self, call: &Call, body: &[u8]) -> Edited {
        let edited = match encoding_rs::UTF_8.decode_with_bom_removal(body) {
            (text, false) => catch_unwind(AssertUnwindSafe(|| self.edit_text(call, &text)))
                .unwrap_or(Err("the engine failed")),
            (_, true) => Err("the body is not UTF-8"),
        };
        edited.unwrap_or_else(Edited::unseen)
    }

    fn edit_text(&self, call: &Call, text: &str) -> Result<Edited, &'static str> {
        let (asking, snapshot) = Asking::read(call, text, &self.pool, &self.stored)?;
        let (messages, fields) = (asking.messages(), &asking.fields);
        let mut request = asking.request(&messages);
        let (bus, shared) = match asking.is_turn() {
            true => (&self.bus, self.pool.claim(&asking.caller, request.format, &messages)),
            false => (&self.rehearsal, Arc::new(Mutex::new(Held::new(request.format)))),
        };
        let mut held = lock(&shared);
        let turn = Turn::begin(&shared, &held.mirror);
        held.mirror.is_warmed_by_client |= fields.get("max_tokens").number().is_some_and(|most| most <= 1.0);
        let may_ping = asking.is_turn() && !self.is_dry_run && !held.mirror.is_warmed_by_client;
        let ping = call.route.api.ping(&call.headers, fields).filter(|_| may_ping);
        request.may_ping = ping.is_some();

        let delta = asking.delta(snapshot, &messages, held.conversation.outline());
        let outcome =
            bus.advance(&mut held, &request, &delta).map_err(|_| "the messages could not be read")?;
        outcome.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        if outcome.system_append.is_some() {
            self.warn(
                "jev-wasm: a stage adds to the system prompt, which the proxy leaves as it came".into(),
            );
        }
        held.conversation.cache_used(request.now);

        let redactions = self.is_dry_run.then(|| held.conversation.redaction_patches());
        let patches = redactions.as_ref().unwrap_or(held.conversation.patches());
        let mut receipt = UsageEntry::of(&held.conversation, &outcome);
        receipt.labels.fast = origin::asks_for_speed(fields);
        receipt.offers(origin::tools(fields, &messages));
        receipt.note =
            asking.is_partial().then(|| "the provider holds history that the proxy has not seen".into());
        Ok(Edited {
            body: asking.body(patches),
            receipt,
            asked: asking.to_be_continued(patches),
            turn: asking.is_turn().then_some(turn),
            pings: outcome.keep_warm.zip(ping),
            unread: None,
        })
    }
}
