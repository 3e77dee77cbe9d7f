use std::io::{Write, stdout};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use clap::Args;
use jev_engine::base::json::Json;
use jev_engine::base::lock;
use jev_engine::base::words::{size, tame};
use jev_engine::outline::format::Format;
use jev_engine::stage::chain::Stage;
use jev_engine::stage::installed::Registry;
use jev_engine::turn::request::{RECALL_TOOL, Request};
use jev_native::{Home, Wasmtime};
use serde::Serialize;

use super::trial::{Finding, Trial};
use super::{compile, permissions, sample};
use crate::chain::ChainFlags;
use jev_sessions::input::{Entry, Input};

const LOG_LINES: usize = 20;
const UNTRIED: &str = "It ran, but made no edit, so its edits are not checked. Add a session file that holds what it \
    looks for, or give it settings with --set.";

/// Show what a stage may do, run it in every format under the real limits, and say what to fix
#[derive(Args)]
#[command(
    after_help = "Examples:\n  jev-wasm stage check hello.wasm\n  jev-wasm stage check hello.wasm session.jsonl"
)]
pub struct Check {
    #[arg(value_name = "X.wasm")]
    component: PathBuf,
    /// More conversations to run it on: any file that `run` takes
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: ChainFlags,
}

#[derive(Serialize)]
struct Report<'a> {
    manifest: &'a jev_engine::contract::Manifest,
    sha256: &'a str,
    contract: &'a str,
    imports: &'a [String],
    runs: Vec<Trial>,
    made_edits: bool,
    /// The first distinct lines.
    log: Vec<String>,
    problems: Vec<Finding>,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let log = Arc::new(Mutex::new(Vec::new()));
        let runtime = Wasmtime::new(Home::locate()?, Some(keep_lines(log.clone())))?;
        let (stage, wasm) = compile(&runtime, &self.component)?;
        let (imports, exports) = runtime.interfaces(&wasm);
        let mut runs = self.trials(&stage)?;

        let conflict = Registry::default().conflict(&runtime, &stage)?;
        let fix = "`stage add` would refuse it; change its manifest";
        // A built-in stage is in every chain already.
        let conflict = conflict.filter(|_| !jev_engine::stage::installed::is_reserved(stage.name()));
        let mut problems = Vec::from_iter(conflict.map(|problem| Finding { problem, fix }));
        for finding in runs.iter_mut().flat_map(|run| run.findings.drain(..)) {
            if !problems.contains(&finding) {
                problems.push(finding);
            }
        }
        let report = Report {
            manifest: &stage.manifest,
            sha256: stage.component.sha256(),
            contract: exports.iter().find_map(|name| name.strip_prefix("jev:bus/stage@")).unwrap_or_default(),
            imports: &imports,
            made_edits: runs.iter().any(|run| run.edits > 0),
            runs,
            log: lock(&log).clone(),
            problems,
        };
        writeln!(stdout(), "{}", if self.json { serde_json::to_string(&report)? } else { report.text() })?;
        ensure!(report.problems.is_empty(), "{} did not pass; each problem above has its fix", stage.name());
        Ok(())
    }

    fn trials(&self, stage: &Stage) -> Result<Vec<Trial>> {
        let name = stage.name();
        if let Some(setting) = self.chain.settings.iter().find(|setting| setting.stage != name) {
            anyhow::bail!(
                "--set names the stage {}, and this one is {name}; write {name}.{}",
                setting.stage,
                setting.key
            );
        }
        let options = self.chain.options(&[name.into()]);
        let mut trials = Vec::new();
        for format in Format::ALL {
            let messages = sample::messages(format);
            let messages: Vec<Json> = messages.iter().map(|message| Json::trusted(message)).collect();
            let recall_tool = Some(RECALL_TOOL.into());
            let request = Request { format, session: "check".into(), recall_tool, ..Request::default() };
            trials.push(Trial::new(format.name().into(), (stage, &options), request, &messages)?);
        }
        for file in &self.files {
            let input = Input::read(file)?;
            let trial = || {
                let recording = input.recording()?;
                let messages: Vec<Json> =
                    recording.histories.last().into_iter().flatten().map(Entry::json).collect();
                let request = input.request(&recording, self.chain.format)?;
                Trial::new(input.name.clone(), (stage, &options), request, &messages)
            };
            trials.push(trial().with_context(|| input.name.clone())?);
        }
        Ok(trials)
    }
}

fn keep_lines(kept: Arc<Mutex<Vec<String>>>) -> jev_native::Log {
    Arc::new(move |written| {
        let mut kept = lock(&kept);
        for line in String::from_utf8_lossy(written).lines().map(tame) {
            if kept.len() < LOG_LINES && !line.trim().is_empty() && !kept.contains(&line) {
                kept.push(line);
            }
        }
    })
}

impl Report<'_> {
    fn text(&self) -> String {
        let mut packages: Vec<&str> =
            self.imports.iter().filter_map(|name| name.split(['/', '@']).next()).collect();
        packages.sort_unstable();
        packages.dedup();
        let mut lines = vec![
            permissions::describe(self.manifest, self.sha256),
            format!("  contract    jev:bus@{}", self.contract),
            format!("  imports     {}", tame(&packages.join(", "))),
        ];
        if packages.iter().any(|package| !["jev:bus", "wasi:cli", "wasi:io"].contains(package)) {
            lines.push(
                "              (clocks and random are fixed; files, sockets and the rest trap if used)"
                    .into(),
            );
        }
        lines.push(format!("\n{:>6} {:>9} {:>12} {:>9}  input", "edits", "saves", "slowest call", "memory"));
        lines.extend(self.runs.iter().map(|run| {
            let (saves, memory) = (size(run.bytes_saved), size(run.memory_bytes as i64));
            format!("{:>6} {saves:>9} {:>9.1} ms {memory:>9}  {}", run.edits, run.slowest_call_ms, run.input)
        }));
        lines.push(String::new());
        lines.extend(self.log.iter().map(|line| format!("log: {line}")));
        lines.extend(
            self.problems
                .iter()
                .map(|Finding { problem, fix }| format!("problem: {problem}\n    fix: {fix}")),
        );
        let verdict = if self.made_edits { "No problems." } else { UNTRIED };
        lines.extend(self.problems.is_empty().then(|| verdict.into()));
        lines.join("\n")
    }
}
