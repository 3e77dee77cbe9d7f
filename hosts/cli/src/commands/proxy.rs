use std::io::Write;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use jev_engine::stage::chain::Options;
use jev_engine::turn::judging;
use reqwest::Url;
use tokio::net::TcpListener;

use crate::chain::ChainFlags;
use crate::evaluator::EvaluatorFlags;
use crate::usage_error;
use jev_proxy::{Editor, Impatient, upstream};

/// Shrink the requests of Claude Code, Codex or anything else with a base URL
///
/// It listens on 127.0.0.1 and passes requests on to Anthropic and OpenAI with the client's own
/// credentials. Each request gets a line on stderr, and a receipt for `jev-wasm stats`.
#[derive(Args)]
#[command(
    mut_arg("format", |format| format.hide(true)),
    after_help = "Examples:\n  jev-wasm proxy\n  jev-wasm proxy --profile balanced\n  jev-wasm proxy --port 8791 --upstream https://openrouter.ai/api\n  jev-wasm proxy --judge --set judge.least_tokens=20000 --dry-run"
)]
pub struct Proxy {
    /// Stages by name or .wasm path [default: the profile's chain]
    #[arg(value_name = "STAGE")]
    stages: Vec<String>,
    /// 0 takes any that is free
    #[arg(long, value_name = "N", default_value_t = 8790)]
    port: u16,
    /// Send everything there, in place of the providers' own addresses
    #[arg(long, value_name = "URL", value_parser = upstream::parse_upstream)]
    upstream: Option<Url>,
    /// Give up on an upstream that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Decide and log, but forward every request unchanged
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    chain: ChainFlags,
    /// Have an evaluator judge large results as they arrive, and cut what it finds to be of no use
    #[arg(long, help_heading = "Judging on arrival")]
    judge: bool,
    /// How long a request may wait for the evaluator. Past that, its results stay whole for good
    #[arg(long, value_name = "MS", default_value_t = 1000, requires = "judge", value_parser = clap::value_parser!(u64).range(1..=120_000))]
    #[arg(help_heading = "Judging on arrival")]
    judge_deadline: u64,
    #[command(flatten, next_help_heading = "Judging on arrival")]
    evaluator: EvaluatorFlags,
}

impl Proxy {
    pub fn run(self) -> Result<()> {
        if self.chain.format.is_some() {
            return Err(usage_error("the proxy tells the format from the route; leave --format out"));
        }
        let EvaluatorFlags { evaluator, evaluator_url, evaluator_model, .. } = &self.evaluator;
        if !self.judge && (evaluator.is_some() || evaluator_url.is_some() || evaluator_model.is_some()) {
            return Err(usage_error("an evaluator is only asked with --judge; add that flag"));
        }
        let is_itself = |url: &Url| {
            url.host_str().is_some_and(jev_engine::evaluator::is_loopback)
                && url.port_or_known_default() == Some(self.port)
        };
        if self.upstream.as_ref().is_some_and(is_itself) {
            return Err(usage_error("--upstream is the proxy's own address; give the provider's"));
        }
        let options =
            Options { also: self.judge.then_some(judging::STAGE), ..self.chain.options(&self.stages) };
        let bus = self.chain.open_with(options, None)?;
        let client = self.judge.then(|| self.evaluator.client(bus.home())).transpose()?;
        let judge = client
            .map(|client| Arc::new(Impatient::new(client, Duration::from_millis(self.judge_deadline))) as _);
        let editor = Editor::new(bus, judge, self.dry_run);
        tokio::runtime::Runtime::new()?.block_on(async {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await.map_err(|error| {
                anyhow!("cannot listen on 127.0.0.1:{}: {}; choose another --port", self.port, error.kind())
            })?;
            let keeps_warm = editor.keeps_warm();
            let proxy = jev_proxy::Proxy::new(
                editor,
                self.upstream.clone(),
                Duration::from_secs(self.timeout.into()),
            )?;
            self.greet(&format!("http://{}", listener.local_addr()?))?;
            if keeps_warm {
                eprintln!("{}", jev_proxy::PINGS_NOTICE);
            }
            tokio::select! {
                ended = proxy.serve(listener) => Ok(ended?),
                // Under the wheel, Python's own handler would never get to run.
                stopped = tokio::signal::ctrl_c() => Ok(stopped?),
            }
        })
    }

    fn greet(&self, url: &str) -> std::io::Result<()> {
        let mode = if self.dry_run { ", as a dry run that changes nothing" } else { "" };
        let greeting = format!(
            "jev-wasm proxy is listening on {url}{mode}

Claude Code:  ANTHROPIC_BASE_URL={url} claude
Codex:        codex -c openai_base_url={url}/v1
Others:       OPENAI_BASE_URL={url}/v1

The profiles balanced and lean only trim for a model that can recall. To give it that tool:
  claude mcp add --scope user jev-wasm -- jev-wasm mcp
  codex mcp add jev-wasm -- jev-wasm mcp
    and in its table in ~/.codex/config.toml: omit_tools_from = [\"deferred\", \"code_mode\"]
"
        );
        std::io::stdout().write_all(greeting.as_bytes())
    }
}
