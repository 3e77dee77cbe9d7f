//! What a replay says to people.

use std::collections::BTreeMap;

use jev_engine::base::words::{counted, tame};
use jev_engine::provider::cache::MINUTE_MS;

use super::causes::Cause;
use super::figures::Figures;
use super::report::{Report, Session};
use crate::page::{Chart, Detail, View};
use crate::prices::Prices;
use crate::words::{By, Table, dollars, dollars_of, percent};

const TOOLS_NAMED: usize = 4;
const CHANGES_NAMED: usize = 3;
/// A saving under this share of the bill is as good as none.
const NOTHING: f64 = 0.002;

pub struct Advice {
    pub dollars: f64,
    pub is_limit: bool,
    pub words: String,
}

impl Report {
    pub fn view(&self, by: By) -> View {
        let (total, profile) = (self.total(), self.chains[0].profile.name());
        let (requests, sessions) =
            (counted(total.requests as usize, "request"), counted(self.sessions.len(), "session"));
        let headline = match total.plain.dollars > 0.0 {
            true => format!(
                "{requests} in {sessions} cost {}{}. The profile {profile} would have saved {}.",
                dollars(total.plain.dollars),
                self.assumed(),
                dollars_of(total.saved_by(0), total.plain.dollars),
            ),
            false => format!(
                "{requests} in {sessions}, with no price. The profile {profile} would have saved {}.",
                saving(&total, 0)
            ),
        };
        let advice = self.advice(&total).into_iter().map(|advice| {
            format!(
                "{}{}: {}",
                if advice.is_limit { "Up to " } else { "" },
                dollars(advice.dollars),
                advice.words
            )
        });
        let days = self
            .groups(By::Day)
            .into_iter()
            .map(|(day, figures)| (day, figures.plain.dollars, figures.saved_by(0)));
        View {
            command: "replay",
            headline,
            answer: self.table(by, &total),
            notes: self.why_nothing(),
            days: days.collect(),
            causes: causes(&total),
            advice: advice.collect(),
            sections: Vec::new(),
            method: method(&total),
            charts: self.charts(),
            chart_count: self.sessions.len(),
        }
    }

    fn assumed(&self) -> String {
        let model = self.assumptions.model.iter().map(|model| format!(" on {}", tame(model)));
        let minutes = self.assumptions.cache_ms.map(|lifetime_ms| lifetime_ms as f64 / MINUTE_MS as f64);
        model
            .chain(minutes.map(|minutes| format!(" with a cache of {} min", (minutes * 10.0).round() / 10.0)))
            .collect()
    }

    /// The chains that are whole profiles, in the profiles' order.
    fn profiles(&self) -> Vec<usize> {
        let mut profiles =
            Vec::from_iter((0..self.chains.len()).filter(|&at| self.chains[at].without.is_none()));
        profiles.sort_by_key(|&at| self.chains[at].profile as usize);
        profiles
    }

    fn table(&self, by: By, total: &Figures) -> Table {
        let mut table = Table::new(&[by.name(), "requests", "paid"]);
        let assumed = match (&self.assumptions.model, self.assumptions.cache_ms) {
            (Some(_), _) => Some("on that model"),
            (None, cache) => cache.map(|_| "with that cache"),
        };
        table.0[0].extend(assumed.map(String::from));
        table.0[0].extend(
            self.profiles().into_iter().map(|at| format!("{} saves", self.chains[at].profile.name())),
        );
        let mut groups = self.groups(by);
        groups.extend((groups.len() > 1).then(|| ("all".into(), total.clone())));
        for (name, figures) in groups {
            let paid = if figures.paid() == 0.0 && !figures.unpriced.is_empty() {
                "no price".into()
            } else {
                dollars(figures.paid())
            };
            let mut row = vec![name, figures.requests.to_string(), paid];
            row.extend(assumed.map(|_| dollars(figures.plain.dollars)));
            row.extend(self.profiles().into_iter().map(|at| saving(&figures, at)));
            table.0.push(row);
        }
        table
    }

    /// For each harness and profile that saves nothing, or no more than the profile before it.
    fn why_nothing(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (harness, figures) in self.groups(By::Harness) {
            let (mut best, mut best_name) = (&figures.plain, None);
            for at in self.profiles() {
                let (bill, name) = (&figures.chains[at], self.chains[at].profile.name());
                let gain = match figures.plain.dollars > 0.0 {
                    true => (best.dollars - bill.dollars) / figures.plain.dollars,
                    false => best.against(&figures.plain) - bill.against(&figures.plain),
                };
                if gain >= NOTHING {
                    (best, best_name) = (bill, Some(name));
                    continue;
                }
                let added = [(bill.recalls, "recall"), (bill.rewrites, "rewrite"), (bill.pings, "ping")];
                let added = Vec::from_iter(
                    added
                        .into_iter()
                        .filter(|added| added.0 > 0)
                        .map(|(count, noun)| counted(count as usize, noun)),
                );
                let why = match &bill.why_waiting {
                    _ if !added.is_empty() && bill.tokens != best.tokens => {
                        format!("what it leaves out does not repay what it adds ({})", added.join(", "))
                    }
                    Some(waiting) => format!("its edits of old results had to wait ({})", tame(waiting)),
                    None => "the results hold too little that it can shorten".into(),
                };
                let verdict = best_name.map_or("nothing".into(), |best| format!("no more than {best}"));
                notes.push(format!("In {harness}, {name} saves {verdict}: {why}."));
            }
        }
        notes
    }

    /// The dearest things that the user can change.
    pub(super) fn advice(&self, total: &Figures) -> Vec<Advice> {
        let levers = total.levers.iter().map(|(lever, &dollars)| Advice {
            dollars,
            is_limit: lever.advice().0,
            words: lever.advice().1.into(),
        });
        let best = self
            .profiles()
            .into_iter()
            .rev()
            .max_by(|&a, &b| total.saved_by(a).total_cmp(&total.saved_by(b)));
        let profile = best.map(|at| Advice {
            dollars: total.saved_by(at),
            is_limit: false,
            words: format!(
                "Use jev-wasm with profile = \"{}\" in config.toml.{}",
                self.chains[at].profile.name(),
                if self.chains[at].profile.may_lose_text() {
                    " It cuts results, which the model may have to recall."
                } else {
                    ""
                }
            ),
        });
        let mut advice = Vec::from_iter(
            levers.chain(profile).filter(|advice| advice.dollars > NOTHING * total.plain.dollars),
        );
        advice.sort_by(|a, b| b.dollars.total_cmp(&a.dollars));
        advice.truncate(CHANGES_NAMED);
        advice
    }

    fn charts(&self) -> Vec<Chart> {
        let detailed = self.sessions.values().filter(|session| !session.details.is_empty());
        let mut shown = Vec::from_iter(detailed.map(|session| (session, session.total())));
        shown.sort_by(|a, b| b.1.plain.dollars.total_cmp(&a.1.plain.dollars));
        let chart = |(session, figures): (&Session, Figures)| {
            let facts = [session.harness, &session.project, session.model()];
            let result = format!("Cost {}, saves {}", dollars(figures.plain.dollars), saving(&figures, 0));
            Chart::new(
                session.name(),
                &facts,
                result,
                Detail::joined(session.details.iter().map(|(_, detail)| detail)),
            )
        };
        shown.into_iter().map(chart).collect()
    }
}

fn saving(figures: &Figures, chain: usize) -> String {
    match figures.plain.dollars > 0.0 {
        true => dollars_of(figures.saved_by(chain), figures.plain.dollars),
        false => format!("{} of input", percent(1.0 - figures.chains[chain].against(&figures.plain), 1.0)),
    }
}

/// With the cheaper tools taken together.
fn causes(total: &Figures) -> Vec<(String, f64)> {
    let mut causes = Vec::from_iter(total.causes.iter());
    causes.sort_by(|a, b| b.1.total_cmp(a.1));
    let (mut named, mut tools) = (BTreeMap::<String, f64>::new(), 0);
    for (cause, dollars) in causes {
        let is_tool = matches!(cause, Cause::Results(_));
        tools += usize::from(is_tool);
        let name =
            if is_tool && tools > TOOLS_NAMED { "results of other tools".into() } else { cause.name() };
        *named.entry(name).or_default() += dollars;
    }
    named.into_iter().collect()
}

fn method(total: &Figures) -> Vec<String> {
    let own = &total.chains[0];
    let [pings, recalls] = [(own.pings, "ping"), (own.recalls, "expected recall")]
        .map(|(count, noun)| counted(count as usize, noun));
    let mut method = vec![
        format!(
            "Prices are the API's ({}). On a subscription, this is what the API would charge.",
            Prices::source()
        ),
        format!(
            "Savings are of the whole bill, net of pings and recalls (in your profile, {pings} and {recalls}). \
             The agent's behaviour is held fixed."
        ),
    ];
    if total.sampled_share() < 1.0 {
        let share = percent(total.sampled_share(), 1.0);
        method.push(format!(
            "The other profiles were run on a sample of {share}. Name one with --profile to run it on all."
        ));
    }
    if total.estimated > 0 {
        method.push(format!(
            "The files record no usage for {}, so those tokens are estimates.",
            counted(total.estimated as usize, "request")
        ));
    }
    method
}
