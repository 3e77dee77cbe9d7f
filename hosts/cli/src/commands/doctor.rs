use std::io::{Write, stdout};

use anyhow::{Result, ensure};
use clap::Args;
use jev_engine::base::words::{counted, tame};
use jev_engine::bus::last_run::LastRun;
use jev_engine::turn::outcome::StageStats;
use jev_install::doctor::{Finding, Report};
use jev_install::harness::Places;
use jev_install::record::Part;

use super::install::Where;

/// Tell for each harness whether jev-wasm is working there, and if not, why
///
/// Exits 1 if anything keeps it from saving, and names the command that mends it.
#[derive(Args)]
#[command(after_help = "Examples:\n  jev-wasm doctor\n  jev-wasm doctor --target claude-code --json")]
pub struct Doctor {
    #[command(flatten)]
    place: Where,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let places = self.place.places()?;
        let report = Report::examine(&places, &self.place.targets)?;
        let text = if self.place.json { serde_json::to_string(&report)? } else { text(&report, &places) };
        writeln!(stdout(), "{text}")?;
        ensure!(report.problem_count() == 0, "found {}", counted(report.problem_count(), "problem"));
        Ok(())
    }
}

fn row(label: &str, text: &str) -> String {
    format!("  {label:<10} {}", text.replace(char::is_control, " "))
}

fn time(at: u64) -> String {
    jiff::Timestamp::from_millisecond(at as i64).unwrap_or_default().strftime("%F %R UTC").to_string()
}

fn text(report: &Report, places: &Places) -> String {
    let mut lines = vec![format!("jev-wasm {} ({})", report.version, places.show(&report.home))];
    lines.push(row(
        "profile",
        &format!("{}{}", report.profile, if report.enabled { "" } else { ", switched off" }),
    ));
    lines.push(row("stages", &stages(report, &report.stages)));
    lines.extend(report.proxy.iter().flat_map(|last| run(report, "proxy", Some(last))));
    lines.extend(report.problems.iter().map(|problem| row("PROBLEM", problem)));
    if report.harnesses.is_empty() {
        lines.push(
            "\nNo harness was found. `jev-wasm wrap PROGRAM` runs any program that takes a base URL.".into(),
        );
    }
    for found in &report.harnesses {
        lines.push(format!("\n{} ({})", found.harness.facts().title, places.show(&found.root)));
        lines.extend(finding(report, found));
    }
    lines.join("\n")
}

fn finding(report: &Report, found: &Finding) -> Vec<String> {
    let parts = Vec::from_iter(found.installed.iter().map(|part| part.title())).join(", ");
    let mut lines =
        vec![row("installed", if parts.is_empty() { "nothing by `jev-wasm install`" } else { &parts })];
    lines.extend(found.proxy.iter().map(|status| row("reaches", &super::proxy::describe(status))));
    lines.extend(found.recall.map(|recall| row("recall", recall)));
    if let Some(last) = &found.last_request {
        lines.push(row("last use", &format!("{}: {}", time(last.at), last.saving)));
    } else if found.harness.can_save() {
        lines.push(row("last use", "no request has come yet"));
    }
    lines.extend(found.nothing_saved.iter().map(|reason| row("", reason)));
    if found.harness.takes_plugin() {
        lines.extend(run(report, "plugin", found.plugin.as_ref()));
    }
    if found.hooks.is_some() || found.installed.contains(&Part::Hooks) {
        lines.extend(run(report, "hooks", found.hooks.as_ref()));
    }
    lines.extend(found.problems.iter().map(|problem| row("PROBLEM", problem)));
    lines
}

fn run(report: &Report, label: &str, run: Option<&LastRun>) -> Vec<String> {
    let Some(run) = run else { return vec![row(label, "never ran")] };
    let mut lines = vec![row(label, &format!("last ran {}, as {}", time(run.at), tame(&run.version)))];
    lines.extend((!run.stages.is_empty()).then(|| row("", &stages(report, &run.stages))));
    lines
}

fn stages(report: &Report, stages: &[StageStats]) -> String {
    let describe = |stage: &StageStats| {
        let differs = report.stages.iter().any(|ours| ours.name == stage.name && ours.sha256 != stage.sha256);
        format!("{} {:.12}{}", stage.name, stage.sha256, if differs { " (not the current one)" } else { "" })
    };
    Vec::from_iter(stages.iter().map(describe)).join(", ")
}
