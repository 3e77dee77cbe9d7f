//! Plays recorded sessions through the chain, and prices them with and without it.

mod causes;
mod figures;
mod meter;
pub mod needs;
pub mod next_profile;
mod play;
mod report;
mod sample;
mod script;
mod view;

use std::collections::BTreeMap;
use std::sync::{Mutex, mpsc};

use anyhow::{Context, Result};
use jev_engine::base::lock;
use jev_engine::bus::Bus;
use jev_engine::config::Profile;
use jev_engine::provider::models;
use jev_engine::stage::chain::Options;
use jev_engine::turn::request::Request;

use crate::page::{Detail, Point};
use crate::prices::Prices;
use crate::sources::{History, Reader, Source};
use crate::words::day;
use causes::Cause;
use figures::{Bill, Figures};
use needs::Wanted;
use play::{Played, play};
pub use report::Report;
use report::Session;
use sample::Sampler;
use script::{Billed, Script};

/// Each holds a history with its outlines and stages, so more would take too much memory.
const MOST_WORKERS: usize = 4;
/// Only the proxy can send pings.
const PROXIED: [&str; 3] = ["claude-code", "codex", "gemini"];

/// What the user asks to be taken as given.
#[derive(Clone, Default)]
pub struct Assumptions {
    /// In place of each request's own.
    pub model: Option<String>,
    /// In place of the recorded hits and misses.
    pub cache_ms: Option<u64>,
    /// As a multiple of the input price.
    pub cache_write: Option<f64>,
    /// Unix milliseconds. Earlier requests are not counted.
    pub since: u64,
}

/// A way to run the stages.
#[derive(Clone)]
pub struct Chain {
    pub profile: Profile,
    /// A stage that is left out.
    pub without: Option<String>,
}

impl Chain {
    pub fn name(&self) -> String {
        self.without
            .as_ref()
            .map_or_else(|| format!("profile {}", self.profile.name()), |stage| format!("without {stage}"))
    }
}

pub struct Replay<'a> {
    bus: &'a Bus,
    assumptions: Assumptions,
    prices: Prices,
    models: Vec<models::Entry>,
    /// The first is the user's own.
    chains: Vec<Chain>,
    keeps_details: bool,
}

impl<'a> Replay<'a> {
    pub fn new(bus: &'a Bus, assumptions: Assumptions) -> Self {
        let setup = bus.setup();
        let chains = vec![Chain { profile: setup.profile, without: None }];
        Replay {
            bus,
            assumptions,
            prices: Prices::new(&setup.config),
            models: setup.config.models.clone(),
            chains,
            keeps_details: false,
        }
    }

    pub fn with_every_profile(&mut self) {
        let (own, others) = (self.chains[0].profile, Profile::ALL.into_iter());
        self.chains
            .extend(others.filter(|&profile| profile != own).map(|profile| Chain { profile, without: None }));
    }

    pub fn without_each_stage(&mut self) {
        let (profile, setup) = (self.chains[0].profile, self.bus.setup());
        self.chains.extend(
            setup.chain.iter().map(|link| Chain { profile, without: Some(link.stage.name().into()) }),
        );
    }

    /// For the page: each request's size, and the edits with their text.
    pub fn keeping_details(&mut self) {
        self.keeps_details = true;
    }

    /// One thread reads, in an order that decides which copy of a request counts. The others play.
    pub fn run(&self, reader: &Reader, sources: &[Source]) -> Result<Report> {
        let report = Mutex::new(Report::new(self.chains.clone(), &self.assumptions));
        let (sender, receiver) = mpsc::sync_channel::<(usize, bool, History)>(1);
        let (receiver, failure) = (Mutex::new(receiver), Mutex::new(None));
        let next = || lock(&receiver).recv().ok();
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS) {
                scope.spawn(|| {
                    while let Some((order, is_sampled, history)) = next() {
                        match self.session(&history, is_sampled).with_context(|| history.file.clone()) {
                            Ok(session) => lock(&report).add(history.number, order, session),
                            Err(error) if history.was_named => drop(lock(&failure).get_or_insert(error)),
                            Err(error) => (reader.warn)(format!("skipped {error:#}")),
                        }
                    }
                });
            }
            let (sender, mut order, mut sampler) = (sender, 0, Sampler::new(sources));
            reader.read(sources, |history| {
                order += 1;
                if history.has_requests_since(self.assumptions.since) {
                    sender
                        .send((order, sampler.takes(&history), history))
                        .expect("the receiver outlives the workers");
                }
            })
        })?;
        lock(&failure).take().map_or_else(|| Ok(std::mem::take(&mut *lock(&report)).finished()), Err)
    }

    fn session(&self, history: &History, is_sampled: bool) -> Result<Session> {
        let script = Script::new(history, self);
        let wanted = Wanted::new(&script);
        let is_paid_by_key = !history.is_subscription || self.assumptions.cache_ms.is_some();
        let request = Request {
            may_ping: PROXIED.contains(&history.harness) && is_paid_by_key,
            ..history.request.clone()
        };
        let play = |chain: &Chain| {
            let options = Options {
                profile: Some(chain.profile),
                without: chain.without.clone(),
                ..self.bus.options().clone()
            };
            // A ledger of its own for each run, so that none inherits another's edits.
            play(&self.bus.sibling(options).unrecorded(), &script, &wanted, &request)
        };
        let own = play(&self.chains[0])?;
        let mut session = Session::of(history);
        session.failures.clone_from(&own.failures);

        let mut figures = Vec::from_iter(script.requests.iter().map(plain_figures));
        causes::attribute(&script, history.follows_compaction, &mut figures);
        for (number, chain) in self.chains.iter().enumerate() {
            let is_alike = number == 0
                || !is_sampled
                || chain.without.as_ref().is_some_and(|stage| !own.editors.contains(stage));
            let other = if is_alike { None } else { Some(play(chain)?) };
            let Played { bills, failures, .. } = other.as_ref().unwrap_or(&own);
            session.failures.extend(failures.iter().cloned());
            figures.iter_mut().zip(bills).for_each(|(figures, bill)| figures.chains.push(bill.clone()));
        }
        if !is_sampled && self.chains.len() > 1 {
            figures.iter_mut().for_each(|figures| figures.unsampled = figures.chains[0].clone());
        }
        let asides = script.asides.iter().map(|aside| {
            let figures = plain_figures(aside);
            let causes = BTreeMap::from([(Cause::Asides, figures.plain.dollars)]);
            Figures { chains: vec![figures.plain.clone(); self.chains.len()], causes, ..figures }
        });
        let all = script.requests.iter().chain(&script.asides).zip(figures.into_iter().chain(asides));
        for (request, figures) in
            all.filter(|(request, _)| request.at == 0 || request.at >= self.assumptions.since)
        {
            let day = (request.at > 0).then(|| day(request.at));
            *session.parts.entry((day, request.model.clone())).or_default() += &figures;
        }
        session.details.extend(self.keeps_details.then(|| (0, detail(&script, own))));
        Ok(session)
    }
}

fn plain_figures(request: &Billed) -> Figures {
    let is_estimate = request.recorded.is_none() && request.plain.input > 0;
    let plain = Bill {
        bytes: if request.plain.input > 0 { request.bytes } else { 0 },
        ..Bill::of(request, &request.plain)
    };
    Figures {
        requests: 1,
        recorded: request.recorded.unwrap_or_default(),
        recorded_dollars: request.recorded_dollars(),
        estimated: is_estimate.into(),
        estimated_dollars: if is_estimate { plain.dollars } else { 0.0 },
        unpriced: (request.tariff.is_none() && request.plain.input > 0)
            .then(|| request.model.clone())
            .into_iter()
            .collect(),
        plain,
        ..Figures::default()
    }
}

fn detail(script: &Script, played: Played) -> Detail {
    let requests = script.requests.iter().zip(played.usages.iter().zip(&played.bills));
    let point = |(request, (usage, bill)): (&Billed, (_, &Bill))| {
        Point::new(&request.plain, usage, bill.rewrites > 0)
    };
    let points = requests.filter(|(request, _)| request.plain.input > 0).map(point).collect();
    Detail::new(points).with_edits(&played.ending, played.misses)
}
