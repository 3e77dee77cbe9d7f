//! The flags that `proxy` and `wrap` share.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use jev_engine::bus::Bus;
use jev_engine::stage::chain::Options;
use jev_engine::turn::judging;
use jev_proxy::upstream::parse_upstream;
use jev_proxy::{Editor, Impatient};
use reqwest::Url;

use crate::chain::ChainFlags;
use crate::evaluator::EvaluatorFlags;
use crate::usage_error;

pub const TIMEOUT_SECONDS: u32 = 600;

#[derive(Args)]
pub struct ProxyFlags {
    /// Send everything there, in place of the providers' own addresses
    #[arg(long, value_name = "URL", value_parser = parse_upstream)]
    pub upstream: Option<Url>,
    /// Give up on an upstream that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT_SECONDS, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Decide and log, but forward every request unchanged
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub chain: ChainFlags,
    /// Have an evaluator judge large results as they arrive, and cut what it finds to be of no use
    #[arg(long, help_heading = "Judging on arrival")]
    pub judge: bool,
    /// How long a request may wait for the evaluator. Past that, its results stay whole for good
    #[arg(long, value_name = "MS", default_value_t = 1000, requires = "judge", value_parser = clap::value_parser!(u64).range(1..=120_000))]
    #[arg(help_heading = "Judging on arrival")]
    judge_deadline: u64,
    #[command(flatten, next_help_heading = "Judging on arrival")]
    evaluator: EvaluatorFlags,
}

pub fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        anyhow!("cannot listen on 127.0.0.1:{port}: {}; choose another --port", error.kind())
    })
}

impl ProxyFlags {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.into())
    }

    /// For a proxy on that port. No `stages` means the profile's.
    pub fn bus(&self, stages: &[String], port: u16) -> Result<Bus> {
        if self.chain.format.is_some() {
            return Err(usage_error("the proxy tells the format from the route; leave --format out"));
        }
        let EvaluatorFlags { evaluator, evaluator_url, evaluator_model, .. } = &self.evaluator;
        if !self.judge && (evaluator.is_some() || evaluator_url.is_some() || evaluator_model.is_some()) {
            return Err(usage_error("an evaluator is only asked with --judge; add that flag"));
        }
        let is_itself = |url: &Url| {
            url.host_str().is_some_and(jev_engine::evaluator::is_loopback)
                && url.port_or_known_default() == Some(port)
        };
        if self.upstream.as_ref().is_some_and(is_itself) {
            return Err(usage_error("--upstream is the proxy's own address; give the provider's"));
        }
        let options = Options { also: self.judge.then_some(judging::STAGE), ..self.chain.options(stages) };
        self.chain.open_with(options, None)
    }

    pub fn editor(&self, bus: Bus) -> Result<Editor> {
        let client = self.judge.then(|| self.evaluator.client(bus.home())).transpose()?;
        let judge = client
            .map(|client| Arc::new(Impatient::new(client, Duration::from_millis(self.judge_deadline))) as _);
        Ok(Editor::new(bus, judge, self.dry_run))
    }
}
