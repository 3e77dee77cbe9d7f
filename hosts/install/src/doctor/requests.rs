//! What a harness's last request saved, and whether a later one went past the proxy.

use jev_engine::bus::usage_log::UsageEntry;
use jev_proxy::SIGNED_BODY;
use serde::Serialize;

use super::{Examination, Finding};
use crate::proxied::claude_code::SIGV4;
use crate::proxied::transcripts;
use crate::record::Install;

/// Between a transcript's times and the proxy's.
const SLACK_MS: u64 = 50;

#[derive(Serialize)]
pub struct LastUse {
    /// Unix milliseconds.
    pub at: u64,
    pub saving: String,
}

/// What keeps every request like this one from being shortened.
fn fault(last: &UsageEntry) -> Option<String> {
    match (last.note.as_deref()?, last.status) {
        (SIGNED_BODY, _) => Some(SIGV4.into()),
        (note, None) => {
            Some(format!("in its last request {note}; `jev-wasm proxy status` shows the upstream"))
        }
        _ => None,
    }
}

impl Examination<'_> {
    pub fn check_requests(&self, install: &Install, found: &mut Finding) {
        let name = install.harness.name();
        let is_its_own = |entry: &&UsageEntry| entry.harness() == name && entry.counts.requests > 0;
        let own = Vec::from_iter(self.usage.iter().filter(is_its_own));
        if let Some((last, priced)) = own.last().zip(self.last_requests.get(name)) {
            found.last_request = Some(LastUse { at: priced.at, saving: priced.saving.clone() });
            match (fault(last), last.status) {
                (Some(fault), _) => found.add_problem(fault),
                (_, Some(status @ 400..)) => {
                    found.nothing_saved = Some(format!("The provider answered with status {status}."))
                }
                _ if last.counts.bytes_after < last.counts.bytes_before => {}
                _ => {
                    found.nothing_saved = priced
                        .why_not
                        .as_ref()
                        .map(|why| format!("Nothing was shortened: {why}.{}", self.advice(install)))
                }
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

    fn advice(&self, install: &Install) -> String {
        match self.profile.next().filter(|_| !self.cuts).map(|next| next.name()) {
            Some(next) if install.harness.takes_plugin() => {
                format!(" `/prune {next}` also cuts old results.")
            }
            Some(next) => format!(" `jev-wasm install --profile {next} --apply` also cuts old results."),
            None => String::new(),
        }
    }
}
