//! Keeps one request's prompt cache warm while its user is away. Its body and key stay in memory only.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, header};
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::bus::usage_log::{Usage, UsageEntry};
use jev_engine::provider::keep_warm::KeepWarm;
use tokio::task::AbortHandle;
use tokio::time::Instant;

use crate::api::{Changes, read_usage};
use crate::coding::Coding;
use crate::relay::end_to_end;
use crate::turn::Turn;
use crate::{Proxy, body, log};

/// Where Claude Code names its session and its subagents.
const SESSION: &str = "x-claude-code-session-id";
const SUBAGENT: &str = "x-claude-code-agent-id";

/// By the agent that they serve. It has left a history for good once it goes on with another, as after a compaction.
#[derive(Default)]
pub struct Warmers(Mutex<HashMap<[Option<HeaderValue>; 2], AbortHandle>>);

pub struct Warmer {
    pub proxy: Arc<Proxy>,
    pub url: String,
    /// Both as they were sent.
    pub headers: HeaderMap,
    pub body: Bytes,
    pub plan: (KeepWarm, Changes),
    /// The cache's lifetime counts from the start of a request. The clock tells if the machine has slept.
    pub sent: (Instant, u64),
    /// Of the request that it repeats.
    pub receipt: UsageEntry,
}

impl Warmer {
    /// One that has given its answer does not come back.
    pub fn is_for_subagent(&self) -> bool {
        self.headers.contains_key(SUBAGENT)
    }

    pub fn start(self, turn: Turn) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (proxy, agent) =
            (self.proxy.clone(), [SESSION, SUBAGENT].map(|name| self.headers.get(name).cloned()));
        let task = runtime.spawn(self.run(turn)).abort_handle();
        let mut warmers = lock(&proxy.warmers.0);
        warmers.retain(|_, task| !task.is_finished());
        if agent[0].is_some() {
            warmers.insert(agent, task).iter().for_each(AbortHandle::abort);
        }
    }

    async fn run(self, turn: Turn) {
        let KeepWarm { every_ms, times } = self.plan.0;
        let (mut sent, mut sent_at) = self.sent;
        for _ in 0..times {
            if tokio::time::timeout_at(sent + Duration::from_millis(every_ms), turn.superseded())
                .await
                .is_ok()
            {
                return;
            }
            let now = jev_native::now();
            let is_alive = turn.if_latest(|conversation| {
                conversation.cache_terms().warmth(now.saturating_sub(sent_at)) > 0.0
            });
            let has_left = self.proxy.departures.has_left(&self.headers, self.sent.1);
            if is_alive != Some(true) || has_left || !self.proxy.editor.keeps_warm() {
                return;
            }
            (sent, sent_at) = (Instant::now(), now);
            let (status, usage) = self.ping().await.unwrap_or_default();
            let stop = match status {
                200..300 if usage.cache_write > usage.cache_read => {
                    Some("it wrote the cache, so no more follow")
                }
                200..300 if usage.cache_read > 0 => None,
                _ => Some("it failed, so no more follow"),
            };
            log(&format!(
                "{}; ping; status {status}; {} tokens from the cache{}",
                self.receipt.model,
                usage.cache_read,
                stop.map(|why| format!("; {why}")).unwrap_or_default()
            ));
            self.proxy.editor.file(self.receipt.ping(now, status, usage));
            if stop.is_some() {
                return;
            }
            turn.if_latest(|conversation| conversation.cache_used(now));
        }
    }

    async fn ping(&self) -> Option<(u16, Usage)> {
        let plain = Coding::of(&self.headers)?.decode(&self.body)?;
        let text = encoding_rs::UTF_8.decode_with_bom_removal(&plain).0;
        let body = body::changed(&Json::trusted(text.trim()).fields(), self.plan.1);
        let mut headers = end_to_end(self.headers.clone());
        for name in
            [header::CONTENT_LENGTH, header::CONTENT_ENCODING, header::ACCEPT_ENCODING, header::ACCEPT]
        {
            headers.remove(name);
        }
        let reply = self.proxy.client.post(&self.url).headers(headers).body(body).send().await.ok()?;
        let (status, mut usage) = (reply.status().as_u16(), Usage::default());
        if let Ok(reply) = Json::parse(&reply.text().await.ok()?) {
            read_usage(&reply.fields(), &mut usage);
        }
        Some((status, usage))
    }
}
