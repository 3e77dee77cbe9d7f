//! What a host holds: the chain as configured now, and the conversations in memory.

pub mod last_run;
mod recall_offer;
pub mod recent;
pub mod usage_log;

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use crate::Error;
use crate::base::json;
use crate::base::json::Fields;
use crate::base::lock;
use crate::bus::recent::Recent;
use crate::bus::usage_log::{Usage, UsageEntry, UsageLog};
use crate::config;
use crate::config::Config;
use crate::config::quota::Bounded;
use crate::outline::format::Format;
use crate::outline::{Delta, Outline};
use crate::stage::chain::{Options, Setup, Stage};
use crate::stage::installed;
use crate::stage::installed::{Installed, Registry};
use crate::stage::runtime::Runtime;
use crate::store::Store;
use crate::store::scratch::{ReadOnly, ScratchStore};
use crate::turn::conversation::{Conversation, Means};
use crate::turn::judging::Judge;
use crate::turn::outcome::Outcome;
use crate::turn::request::{RECALL_TOOL, Request, Snapshot};

const CONVERSATION_LIMIT: usize = 32;

/// A conversation, and the host's own record of the messages that it last handed over.
pub struct Held<Mirror> {
    pub conversation: Conversation,
    pub mirror: Mirror,
}

impl<Mirror: Default> Held<Mirror> {
    pub fn new(format: Format) -> Self {
        Held { conversation: Conversation::new(format), mirror: Mirror::default() }
    }
}

struct Session<Mirror> {
    name: String,
    format: Format,
    held: Arc<Mutex<Held<Mirror>>>,
}

#[derive(Default)]
struct Configured {
    /// Of `config.toml` and the registry, where they could be read.
    texts: Option<[Option<Vec<u8>>; 2]>,
    installed: Vec<Installed>,
    setup: Arc<Setup>,
    stages: HashMap<String, Arc<Stage>>,
}

pub struct Bus<Mirror = ()> {
    runtime: Arc<dyn Runtime>,
    home: Arc<dyn Store>,
    pub(crate) records: Arc<dyn Store>,
    saves_copies: bool,
    options: Options,
    configured: Mutex<Configured>,
    sessions: Mutex<Recent<Session<Mirror>>>,
    warned: Mutex<HashSet<String>>,
    receipts: OnceLock<UsageLog>,
    judge: Option<Arc<dyn Judge>>,
}

impl<Mirror: Default> Bus<Mirror> {
    pub fn new(runtime: Arc<dyn Runtime>, home: Arc<dyn Store>, options: Options) -> Self {
        Bus {
            runtime,
            records: Arc::new(Bounded::new(home.clone())),
            home,
            saves_copies: false,
            options,
            configured: Mutex::default(),
            sessions: Mutex::new(Recent::new(CONVERSATION_LIMIT)),
            warned: Mutex::default(),
            receipts: OnceLock::new(),
            judge: None,
        }
    }

    /// A bus with other options over the same home, which shares the stages loaded so far.
    pub fn sibling(&self, options: Options) -> Self {
        self.sibling_as(options)
    }

    pub fn sibling_as<Other: Default>(&self, options: Options) -> Bus<Other> {
        let sibling = Bus::new(self.runtime.clone(), self.home.clone(), options);
        lock(&sibling.configured).stages = lock(&self.configured).stages.clone();
        sibling
    }

    /// Keeps the ledger in memory. Settings and approvals still come from the home.
    pub fn unrecorded(self) -> Self {
        Bus { records: Arc::new(ScratchStore::default()), ..self }
    }

    /// Reads the ledger and adds nothing to it, to see what would be sent.
    pub fn rehearsing(self) -> Self {
        Bus { records: Arc::new(ReadOnly(self.records.clone())), ..self }
    }

    /// Whom the stage `judge` may ask about arriving results.
    pub fn judged_by(self, judge: Option<Arc<dyn Judge>>) -> Self {
        Bus { judge, ..self }
    }

    /// From now on each request leaves a receipt in this carrier's name.
    pub fn log_usage(&self, carrier: &str) {
        self.receipts.get_or_init(|| UsageLog::new(carrier));
    }

    /// Adds the provider's counts to the receipt of the session's latest request. `usage` is a [`Usage`] as JSON.
    pub fn bill(&self, session: &str, usage: &str) -> Result<(), Error> {
        let usage: Usage = serde_json::from_str(usage)
            .map_err(|_| Error::Input("the usage must be an object with whole numbers of tokens".into()))?;
        let log = self.receipts.get().filter(|_| usage.input > 0);
        log.map_or(Ok(()), |log| log.write(&*self.home, UsageEntry::reply(session, usage)))
    }

    /// Saves a copy of each result that is cut, for a recall that runs in another process.
    pub fn saving_copies(self) -> Self {
        Bus { saves_copies: true, ..self }
    }

    /// Fails on a bad `config.toml` or stage. A carrier skips this and gets a warning instead.
    pub fn checked(self) -> Result<Self, Error> {
        self.setup().problems.first().cloned().map_or(Ok(self), Err)
    }

    pub fn home(&self) -> &dyn Store {
        &*self.home
    }

    /// For what has to stay within `storage_mb`.
    pub(crate) fn bounded_home(&self) -> Bounded {
        Bounded::new(self.home.clone())
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The files are read on every request, so that a change made anywhere takes effect at once.
    pub fn setup(&self) -> Arc<Setup> {
        let [config, registry] = [config::FILE, installed::FILE].map(|file| self.home.read(file, 0));
        let texts = Some([config.clone().ok(), registry.clone().ok()]);
        let mut configured = lock(&self.configured);
        if configured.texts != texts {
            configured.texts = texts;
            let mut problems = Vec::new();
            let is_absent = registry.as_ref().is_ok_and(Vec::is_empty);
            configured.installed = match registry.and_then(|text| Registry::parse(&text)) {
                Ok(registry) if !is_absent => registry.stages,
                lost => {
                    problems.extend(lost.err());
                    Registry::salvage(&*self.runtime, &*self.home)
                }
            };
            let mut setup = match config.and_then(|text| Config::parse(&text)) {
                Ok(config) => self.build_setup(&mut configured, config, &self.options),
                // Guessing could turn on what the user turned off, so only redaction goes on.
                Err(problem) => {
                    problems.push(problem);
                    let stages = Some(Vec::new());
                    self.build_setup(
                        &mut configured,
                        Config::default(),
                        &Options { stages, ..self.options.clone() },
                    )
                }
            };
            setup.problems.splice(..0, problems);
            configured.setup = Arc::new(setup);
        }
        configured.setup.clone()
    }

    /// A carrier calls this as it starts, so that no request waits for a large stage to load.
    pub fn load_installed(&self) {
        if Registry::is_used(self.home()).unwrap_or(true) {
            self.setup();
        }
    }

    fn build_setup(&self, configured: &mut Configured, config: Config, options: &Options) -> Setup {
        let Configured { installed, stages, .. } = configured;
        let mut options = options.clone();
        options.stages.get_or_insert_with(|| {
            let built_in = options.profile.unwrap_or(config.profile).stages().iter().copied();
            built_in.chain(installed.iter().map(Installed::name)).map(String::from).collect()
        });
        let mut refusals = Vec::new();
        let redactors =
            Vec::from_iter(installed.iter().filter(|stage| stage.manifest.redacts).map(Installed::name));
        let mut setup = Setup::new(config, &options, &redactors, |spec| {
            let pinned = installed.iter().find(|stage| stage.name() == spec);
            let is_current =
                |stage: &&Arc<Stage>| pinned.is_none_or(|pinned| pinned.sha256 == stage.component.sha256());
            if let Some(stage) = stages.get(spec).filter(is_current) {
                return Ok(stage.clone());
            }
            let stage =
                Arc::new(match pinned.map(|pinned| (pinned, pinned.load(&*self.runtime, &*self.home))) {
                    Some((pinned, Err(problem))) if pinned.manifest.redacts => {
                        refusals.push(problem);
                        return Ok(Arc::new(pinned.stand_in()));
                    }
                    Some((_, loaded)) => loaded?,
                    None => Stage::load(&*self.runtime, spec)?,
                });
            stages.insert(spec.into(), stage.clone());
            Ok(stage)
        });
        setup.problems.append(&mut refusals);
        setup.warn_of_unknown_tables(installed.iter().map(Installed::name));
        setup
    }

    /// The conversation that this request continues. `clock` is the host's time in milliseconds.
    pub fn conversation(&self, request: &Request, clock: u64) -> Arc<Mutex<Held<Mirror>>> {
        let fresh = || Arc::new(Mutex::new(Held::new(request.format)));
        if request.compaction {
            return fresh();
        }
        let mut sessions = lock(&self.sessions);
        let old = sessions.kept.extract_if(.., |kept| kept.value.name == request.session).next();
        let old = old.filter(|kept| kept.value.format == request.format && !request.cold);
        let held = old.map_or_else(fresh, |kept| kept.value.held);
        sessions.keep(
            Session { name: request.session.clone(), format: request.format, held: held.clone() },
            0,
            clock,
        );
        held
    }

    /// The session's conversation, if it is in memory.
    pub fn find(&self, session: &str) -> Option<Arc<Mutex<Held<Mirror>>>> {
        lock(&self.sessions)
            .kept
            .iter()
            .find(|kept| kept.value.name == session)
            .map(|kept| kept.value.held.clone())
    }

    /// Runs one request. After an error the conversation and the mirror are empty.
    pub fn advance(
        &self,
        held: &mut Held<Mirror>,
        request: &Request,
        delta: &Delta,
    ) -> Result<Outcome, Error> {
        let assumed = (self.options.assume_recall && request.recall_tool.is_none())
            .then(|| Request { recall_tool: Some(RECALL_TOOL.into()), ..request.clone() });
        let (setup, request) = (self.setup(), assumed.as_ref().unwrap_or(request));
        let means = Means {
            setup: &setup,
            home: &*self.home,
            records: &*self.records,
            saves_copies: self.saves_copies,
            judge: self.judge.as_deref(),
        };
        let result = catch_unwind(AssertUnwindSafe(|| held.conversation.advance(means, request, delta)));
        let mut outcome =
            result.unwrap_or(Err(Error::Engine)).inspect_err(|_| *held = Held::new(request.format))?;
        if let Some(kept) =
            lock(&self.sessions).kept.iter_mut().rfind(|kept| kept.value.name == request.session)
        {
            kept.bytes = held.conversation.outline().raw_bytes();
        }
        if let Some(book) = self.receipts.get().filter(|_| !request.peek && !request.partial) {
            // A home that cannot be written has had its warning from the ledger.
            let _ = book.write(&*self.home, UsageEntry::of(&held.conversation, &outcome));
        }
        outcome.warnings.retain(|warning| lock(&self.warned).insert(warning.clone()));
        Ok(outcome)
    }

    /// What these options would make of the conversation's messages if none had been sent yet.
    pub fn imagine(
        &self,
        conversation: &Conversation,
        options: &Options,
    ) -> Result<(Conversation, Outcome), Error> {
        let config = Config { enabled: true, ..self.setup().config.clone() };
        let setup = Arc::new(self.build_setup(&mut lock(&self.configured), config, options));
        let means = Means {
            setup: &setup,
            home: &*self.home,
            records: &ScratchStore::default(),
            saves_copies: false,
            judge: None,
        };
        let mut request = Request { cold: true, peek: false, ..conversation.request.clone() };
        if options.assume_recall {
            request.recall_tool.get_or_insert_with(|| RECALL_TOOL.into());
        }
        let mut imagined = conversation.without_past();
        let unchanged = Delta { len: imagined.outline().message_count(), changed: Vec::new() };
        let outcome = imagined.advance(means, &request, &unchanged)?;
        Ok((imagined, outcome))
    }

    /// Answers one snapshot with one result. `format` outranks the snapshot's own.
    pub fn transform(
        &self,
        line: &str,
        format: Option<Format>,
        clock: u64,
        out: &mut impl Write,
    ) -> Result<Outcome, Error> {
        if line.len() > json::SIZE_LIMIT {
            return Err(json::too_large());
        }
        let mut envelope =
            Snapshot::parse(line, |fields| self.last_outline(fields)).map_err(|error| error.explain(line))?;
        if envelope.messages.is_none() {
            return Err(Error::Input("the snapshot's \"messages\" must be a list".into()));
        }
        let may_ping = !envelope.fields.get("keep_warm").is_false();
        let request = Request { may_ping, ..Request::read(&envelope.fields, format, None, clock)? };
        let held = self.conversation(&request, clock);
        let mut held = lock(&held);
        let delta = envelope.delta(held.conversation.outline());
        let outcome = self.advance(&mut held, &request, &delta)?;
        let written = held.conversation.write_result(&outcome, out);
        written.map_err(|error| Error::Input(format!("the result could not be written: {error}")))?;
        Ok(outcome)
    }

    /// A guess that only saves time. If the session is named after the messages, the latest one will do.
    fn last_outline(&self, fields: &Fields) -> Option<Arc<Outline>> {
        let held = match fields.get("session").string() {
            Some(session) => self.find(&session),
            None => lock(&self.sessions).kept.last().map(|kept| kept.value.held.clone()),
        }?;
        let outline = held.try_lock().ok()?.conversation.outline().clone();
        Some(outline)
    }
}
