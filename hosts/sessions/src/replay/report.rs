//! A replay's sessions, added up and as JSON.

use std::collections::{BTreeMap, BTreeSet};

use jev_engine::base::words::tame;
use jiff::civil::Date;
use serde_json::{Value, json};

use super::figures::Figures;
use super::{Assumptions, Chain};
use crate::page::{Detail, SESSIONS_SHOWN};
use crate::prices::Prices;
use crate::sources::History;
use crate::words::By;

#[derive(Default)]
pub struct Session {
    pub file: String,
    pub id: String,
    pub harness: &'static str,
    pub project: String,
    /// By day and model.
    pub parts: BTreeMap<(Option<Date>, String), Figures>,
    pub failures: BTreeSet<String>,
    /// Of each history, with its place among all that were read.
    pub details: Vec<(usize, Detail)>,
}

impl Session {
    pub fn of(history: &History) -> Session {
        Session {
            file: history.file.clone(),
            id: history.request.session.clone(),
            harness: if history.harness.is_empty() { "other" } else { history.harness },
            project: history.project.clone(),
            ..Session::default()
        }
    }

    pub fn total(&self) -> Figures {
        self.parts.values().sum()
    }

    /// The one with the most requests.
    pub fn model(&self) -> &str {
        self.parts.iter().max_by_key(|(_, figures)| figures.requests).map_or("", |((_, model), _)| model)
    }

    /// A database or an export holds several.
    pub fn name(&self) -> String {
        let file = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        tame(if self.harness == "hermes" || file.ends_with(".db") { &self.id } else { file })
    }
}

#[derive(Default)]
pub struct Report {
    pub(super) chains: Vec<Chain>,
    pub(super) assumptions: Assumptions,
    /// By their order of reading.
    pub(super) sessions: BTreeMap<usize, Session>,
    /// The sessions that still have their details, by their billed tokens.
    detailed: BTreeMap<usize, f64>,
}

impl Report {
    pub(super) fn new(chains: Vec<Chain>, assumptions: &Assumptions) -> Report {
        Report { chains, assumptions: assumptions.clone(), ..Report::default() }
    }

    /// Takes one history of a session.
    pub(super) fn add(&mut self, number: usize, order: usize, mut part: Session) {
        if part.parts.is_empty() {
            return;
        }
        let (parts, failures, details) = (
            std::mem::take(&mut part.parts),
            std::mem::take(&mut part.failures),
            std::mem::take(&mut part.details),
        );
        let session = self.sessions.entry(number).or_insert(part);
        parts.into_iter().for_each(|(key, figures)| *session.parts.entry(key).or_default() += &figures);
        session.failures.extend(failures);
        if details.is_empty() {
            return;
        }
        session.details.extend(details.into_iter().map(|(_, detail)| (order, detail)));
        session.details.sort_by_key(|&(order, _)| order);
        self.detailed.insert(number, session.total().plain.billed_tokens);
        let least = self.detailed.iter().min_by(|a, b| a.1.total_cmp(b.1)).map(|(&number, _)| number);
        if let Some(least) = least.filter(|_| self.detailed.len() > SESSIONS_SHOWN) {
            self.detailed.remove(&least);
            self.sessions.entry(least).or_default().details.clear();
        }
    }

    pub(super) fn finished(mut self) -> Report {
        let mut harnesses = BTreeMap::<_, Vec<_>>::new();
        for session in self.sessions.values_mut() {
            harnesses.entry(session.harness).or_default().extend(session.parts.values_mut());
        }
        harnesses.into_values().for_each(super::sample::extend);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Stages that failed, and models that have no price.
    pub fn warnings(&self) -> Vec<String> {
        let failed = |session: &Session| {
            let warn = |failure| format!("{}: {failure}, so the figures lack its edits", session.file);
            Vec::from_iter(session.failures.iter().map(warn))
        };
        self.sessions.values().flat_map(failed).chain(Prices::lacking(&self.total().unpriced)).collect()
    }

    pub(super) fn total(&self) -> Figures {
        self.sessions.values().flat_map(|session| session.parts.values()).sum()
    }

    /// Days in order, and all else with the dearest first.
    pub(super) fn groups(&self, by: By) -> Vec<(String, Figures)> {
        let mut groups = BTreeMap::<_, Figures>::new();
        for (&number, session) in &self.sessions {
            for ((day, model), figures) in &session.parts {
                let name = match by {
                    By::Harness => session.harness.into(),
                    By::Model => model.clone(),
                    By::Project => session.project.clone(),
                    By::Day => day.map(|day| day.to_string()).unwrap_or_default(),
                    By::Session => session.name(),
                };
                *groups.entry((name, if by == By::Session { number } else { 0 })).or_default() += figures;
            }
        }
        by.ordered(groups.into_iter().map(|((name, _), figures)| (name, figures)), Figures::paid)
    }

    pub fn json(&self, by: By) -> Value {
        let session = |session: &Session| {
            let names = json!({"file": session.file, "harness": session.harness, "project": session.project, "model": session.model()});
            self.figures_json(names, &session.total())
        };
        let group = |(name, figures): &(String, Figures)| self.figures_json(json!({"name": name}), figures);
        let total = self.total();
        let advice = self.advice(&total).into_iter().map(
            |advice| json!({"dollars": advice.dollars, "at_most": advice.is_limit, "change": advice.words}),
        );
        json!({
            "profile": self.chains[0].profile.name(),
            "prices": Prices::source(),
            "total": self.figures_json(json!({}), &total),
            "by": by.name(),
            "groups": Vec::from_iter(self.groups(by).iter().map(group)),
            "causes": Value::from_iter(total.causes.iter().map(|(cause, &dollars)| (cause.name(), dollars))),
            "advice": Vec::from_iter(advice),
            "sessions": Vec::from_iter(self.sessions.values().map(session)),
        })
    }

    fn figures_json(&self, names: Value, figures: &Figures) -> Value {
        let (Figures { recorded, plain, .. }, pruned) = (figures, &figures.chains[0]);
        let variants =
            self.chains.iter().zip(&figures.chains).skip(1).map(|(chain, bill)| (chain.name(), json!(bill)));
        let own = json!({
            "requests": figures.requests,
            "estimated_requests": figures.estimated,
            "recorded": {
                "input": recorded.uncached(),
                "cache_read": recorded.cache_read,
                "cache_write": recorded.cache_write,
                "output": recorded.output,
            },
            "dollars": {"recorded": figures.recorded_dollars, "plain": plain.dollars, "pruned": pruned.dollars},
            "unpriced": figures.unpriced,
            "cost": pruned.against(plain),
            "plain": plain,
            "pruned": pruned,
            "rewrites": pruned.rewrites,
            "pings": pruned.pings,
            "recalls": pruned.recalls,
            "variants_sampled": figures.sampled_share(),
            "variants": Value::from_iter(variants),
        });
        let members = |value| if let Value::Object(members) = value { members } else { Default::default() };
        [names, own, json!(pruned.needs)].into_iter().flat_map(members).collect()
    }
}
