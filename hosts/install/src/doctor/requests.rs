//! What a harness's last request saved, and whether a later one went past the proxy.

use jev_engine::base::words::counted;
use jev_engine::bus::usage_log::{Counts, UsageEntry};
use jev_engine::turn::outcome::Stats;

use super::{Examination, Finding};
use crate::proxied::transcripts;
use crate::record::Install;

/// Between a transcript's times and the proxy's.
const SLACK_MS: u64 = 50;
const SIGNED: &str = "a header signs the body";

pub fn saving(counts: &Counts) -> String {
    let sizes =
        Stats { bytes_before: counts.bytes_before, bytes_after: counts.bytes_after, ..Stats::default() };
    format!("{}, {sizes}", counted(counts.requests as usize, "request"))
}

impl Examination<'_> {
    pub fn check_requests(&self, install: &Install, found: &mut Finding) {
        let name = install.harness.name();
        let is_its_own = |entry: &&UsageEntry| {
            entry.carrier == name || entry.carrier == "proxy" && install.harness.proxied().is_some()
        };
        let own = Vec::from_iter(self.usage.iter().filter(is_its_own));
        found.last_request = own.last().map(|&last| last.clone());
        if let Some(last) = own.last() {
            match self.fault(last) {
                Some(fault) => found.add_problem(fault),
                None => found.nothing_saved = self.nothing_saved(install, last),
            }
        }
        let since =
            install.routes.values().map(|route| route.since).min().or(own.first().map(|first| first.at));
        let newest = transcripts::list(install.harness, &install.root).into_iter().take(8);
        let last = newest
            .filter_map(|transcript| Some((transcript.last_request()?, transcript)))
            .max_by_key(|found| found.0.1);
        if let Some(((asked, answered), transcript)) = last
            && since.is_some_and(|since| since < asked)
            && !own.iter().any(|entry| (asked - SLACK_MS..answered + SLACK_MS).contains(&entry.at))
        {
            found.add_problem(format!(
                "its newest conversation, {}, went on without the proxy, which loses its cache if it was shortened \
                 before; close it, and go on with `jev-wasm wrap {}`, or after `jev-wasm install --apply`",
                transcript.name(),
                install.harness.facts().program.unwrap_or_default()
            ));
        }
    }

    fn fault(&self, last: &UsageEntry) -> Option<String> {
        match (last.note.as_deref(), last.status) {
            (Some(SIGNED), _) => Some(
                "its last request was signed with SigV4, and a signed body cannot be shortened; use a Bedrock API \
                 key, in AWS_BEARER_TOKEN_BEDROCK"
                    .into(),
            ),
            (Some(note), None) => Some(format!("in its last request {note}; `jev-wasm proxy status` shows the upstream")),
            _ => None,
        }
    }

    fn nothing_saved(&self, install: &Install, last: &UsageEntry) -> Option<String> {
        if let Some(status) = last.status.filter(|status| *status >= 400) {
            return Some(format!("The provider answered it with status {status}."));
        }
        if last.counts.bytes_after < last.counts.bytes_before {
            return None;
        }
        if let Some(note) = &last.note {
            return Some(format!("Nothing was saved, because {note}."));
        }
        let reason = match self.profile.next() {
            _ if self.cuts => {
                "no result repeated another, and none was old and large enough for a cut to pay".into()
            }
            Some(next) if install.harness.takes_plugin() => {
                format!("no result repeated another. `/prune {}` also cuts old results", next.name())
            }
            next => format!(
                "no result repeated another. `jev-wasm install --profile {} --apply` also cuts old results",
                next.unwrap_or(self.profile).name()
            ),
        };
        Some(format!("Nothing was saved, because {reason}."))
    }
}
