//! A replay's figures, as tables for people and as JSON.

use std::collections::BTreeMap;

use jev_engine::base::words::{size, tame};
use jev_engine::config::Profile;
use serde::Serialize;
use serde_json::json;

use super::{Bill, Break, Needs, Replay};

/// Another chain to compare with.
#[derive(Clone)]
pub enum Variant {
    Without(String),
    Profile(Profile),
}

impl Variant {
    pub fn name(&self) -> String {
        match self {
            Variant::Without(stage) => format!("without {stage}"),
            Variant::Profile(profile) => format!("profile {}", profile.name()),
        }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct SessionReport {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub file: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    pub requests: usize,
    /// Billed input against sending everything.
    pub cost: f64,
    pub plain: Bill,
    pub pruned: Bill,
    pub rewrites: usize,
    #[serde(flatten)]
    pub needs: Needs,
    pub variants: BTreeMap<String, Bill>,
}

impl SessionReport {
    pub fn new(file: &str, model: &str, replay: &Replay, variants: BTreeMap<String, Bill>) -> Self {
        let points = || replay.points.iter();
        let (plain, pruned): (Bill, Bill) =
            (points().map(|point| point.plain).sum(), points().map(|point| point.pruned).sum());
        SessionReport {
            file: file.into(),
            model: model.into(),
            requests: replay.points.len(),
            cost: pruned.against(plain),
            plain,
            pruned,
            rewrites: points().filter(|point| point.cache_break == Some(Break::Rewrite)).count(),
            needs: replay.needs.clone(),
            variants,
        }
    }

    pub fn short_name(&self) -> &str {
        self.file.rsplit(['/', '\\']).next().unwrap_or_default()
    }

    pub fn change(&self) -> String {
        change(self.cost)
    }
}

fn change(cost: f64) -> String {
    format!("{:+.1}%", 100.0 * (cost - 1.0))
}

fn count(tokens: f64) -> String {
    if tokens < 1e6 { format!("{:.1}k", tokens / 1e3) } else { format!("{:.2}M", tokens / 1e6) }
}

pub struct Report {
    pub profile: Profile,
    variants: Vec<Variant>,
    pub sessions: Vec<SessionReport>,
}

impl Report {
    pub fn new(profile: Profile, variants: Vec<Variant>) -> Report {
        Report { profile, variants, sessions: Vec::new() }
    }

    pub fn total(&self) -> SessionReport {
        let all = || self.sessions.iter();
        let (plain, pruned): (Bill, Bill) =
            (all().map(|session| session.plain).sum(), all().map(|session| session.pruned).sum());
        let mut needs = Needs::default();
        all().for_each(|session| needs.add(&session.needs));
        let summed = |name: String| (name.clone(), all().map(|session| session.variants[&name]).sum());
        SessionReport {
            requests: all().map(|session| session.requests).sum(),
            cost: pruned.against(plain),
            plain,
            pruned,
            rewrites: all().map(|session| session.rewrites).sum(),
            needs,
            variants: self.variants.iter().map(Variant::name).map(summed).collect(),
            ..SessionReport::default()
        }
    }

    pub fn json(&self) -> String {
        json!({"profile": self.profile.name(), "total": self.total(), "sessions": self.sessions}).to_string()
    }

    /// Each chain's name, bytes, tokens, billed tokens and change in cost, over all sessions.
    pub fn chains(&self) -> Vec<[String; 5]> {
        let total = self.total();
        let ours = [
            ("unpruned".to_string(), total.plain),
            (format!("profile {}", self.profile.name()), total.pruned),
        ];
        let others = self.variants.iter().map(|variant| (variant.name(), total.variants[&variant.name()]));
        let row = |(name, bill): (String, Bill)| {
            [
                name,
                size(bill.bytes as i64),
                count(bill.tokens),
                count(bill.billed_tokens),
                change(bill.against(total.plain)),
            ]
        };
        ours.into_iter().chain(others).map(row).collect()
    }

    pub fn tables(&self) -> String {
        let total = self.total();
        let session_row = |name: &str, session: &SessionReport| {
            let Needs { edits, blind_edits, facts, hidden_facts, .. } = session.needs;
            let (blind, hidden) = (format!("{blind_edits}/{edits}"), format!("{hidden_facts}/{facts}"));
            format!(
                "{:<36.36} {:>8} {:>8} {:>8} {blind:>11} {hidden:>12}",
                tame(name),
                session.requests,
                session.change(),
                session.rewrites
            )
        };
        let mut lines =
            vec![format!("{:<36} requests     bill rewrites blind edits hidden facts", "session")];
        lines.extend(self.sessions.iter().map(|session| session_row(session.short_name(), session)));
        lines.extend((self.sessions.len() > 1).then(|| session_row("all", &total)));
        lines.push(String::new());
        let heading = ["chain", "bytes", "tokens", "billed input", "bill"].map(String::from);
        let chain_row = |[name, bytes, tokens, billed, change]: [String; 5]| {
            format!("{name:<24} {bytes:>10} {tokens:>9} {billed:>13} {change:>8}")
        };
        lines.extend([heading].into_iter().chain(self.chains()).map(chain_row));
        lines.push("\nTokens are estimates. A blind edit quotes a line that was hidden by then, and a hidden fact is a path,".into());
        lines.push(
            "name or number that a call took from hidden text. Each may cost a recall, which is not priced."
                .into(),
        );
        if let Some(next) = self.profile.next() {
            lines.push(format!(
                "To try the next profile: --profile {0} here, or /prune {0} in the harness.",
                next.name()
            ));
        }
        lines.join("\n")
    }
}
