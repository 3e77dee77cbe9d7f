//! The command's speed and memory. Prints each figure's name, its ratio to a baseline, and its target.

mod history;
mod stream;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use history::Lines;
use stream::Session;

const MESSAGES: usize = 1500;
const LOAD_AND_DUMP: &str =
    "import json,sys; sys.stdout.write(json.dumps(json.load(open(sys.argv[1], encoding='utf-8'))))";
/// A child's peak memory includes its parent's at the fork, so a small process has to start it.
const PEAK_KB: &str = "import resource,subprocess,sys; subprocess.run(sys.argv[1:], stdout=-3, stderr=-3, check=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The two take turns, so that a busy moment slows both.
fn process_ratio(mut commands: [Command; 2], rounds: usize) -> Result<f64> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            times.push(seconds(|| {
                ensure!(
                    command.stdout(Stdio::null()).stderr(Stdio::null()).status()?.success(),
                    "{command:?} failed"
                );
                Ok(())
            })?);
        }
    }
    let [ours, baseline] = times.map(median);
    Ok(ours / baseline)
}

struct Bench {
    home: tempfile::TempDir,
    python: String,
}

impl Bench {
    fn run(&self, argument: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(jev_testing::binary());
        command.env("JEV_WASM_HOME", self.home.path()).arg("run").arg(argument);
        command
    }

    fn python(&self, script: &str) -> Command {
        let mut command = Command::new(&self.python);
        command.env("JEV_WASM_HOME", self.home.path()).args(["-c", script]);
        command
    }

    fn file(&self, name: &str, count: usize, lines: Lines) -> Result<PathBuf> {
        let path = self.home.path().join(name);
        std::fs::write(&path, history::snapshot(&history::messages(count, lines)))?;
        Ok(path)
    }

    /// Against 60 MB plus six times the input.
    fn memory(&self, file: &Path) -> Result<f64> {
        let printed = self.python(PEAK_KB).arg(jev_testing::binary()).arg("run").arg(file).output()?.stdout;
        Ok(String::from_utf8(printed)?.trim().parse::<f64>()? * 1024.0
            / (60e6 + 6.0 * file.metadata()?.len() as f64))
    }
}

fn main() -> Result<()> {
    // The interpreter itself, since a version manager's shim would slow the baseline.
    let python = String::from_utf8(
        Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output()?.stdout,
    )?;
    let bench = Bench { home: tempfile::tempdir()?, python: python.trim().into() };
    let report = |name: &str, ratio: f64, target: f64| println!("CLI: {name}\t{ratio:.2}\t{target}");

    let report_round_trips = |session: &Session, profile: &str| {
        let (ours, echo) = session.round_trips(&bench, profile)?;
        println!(
            "CLI: round trip through pipes, {profile} / serde_json parse\t{ours:.2}\t(an echo: {echo:.2})"
        );
        Ok(())
    };

    // Where to leave the history for the other hosts, and a number of messages to measure alone.
    let mut operands = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (copy, count) = (operands.next(), operands.next().map(|count| count.parse()).transpose()?);
    let history = bench.file("history.json", count.unwrap_or(MESSAGES), Lines::Varied)?;
    if let Some(copy) = copy {
        std::fs::copy(&history, copy)?;
    }
    let mut baseline = bench.python(LOAD_AND_DUMP);
    baseline.arg(&history);
    report(
        "whole run / Python's load and dump",
        process_ratio([bench.run(&history), baseline], if count.is_some() { 5 } else { 21 })?,
        1.5,
    );
    if let Some(count) = count {
        return report_round_trips(&Session::new(count)?, "balanced");
    }
    let session = Session::new(MESSAGES)?;
    for profile in ["lossless", "balanced"] {
        report(
            &format!("warm stream turn, {profile} / serde_json parse"),
            session.turn(&bench, profile)?,
            1.0,
        );
        report_round_trips(&session, profile)?;
    }
    for (name, lines) in [("varied", Lines::Varied), ("alike", Lines::Alike)] {
        let (small, large) =
            (bench.file("small.json", MESSAGES, lines)?, bench.file("large.json", 10 * MESSAGES, lines)?);
        report(
            &format!("ten times the input, lines {name}"),
            process_ratio([bench.run(&large), bench.run(&small)], 15)?,
            12.0,
        );
        report(
            &format!("peak memory / (60 MB + 6 × input), lines {name}"),
            bench.memory(&small)?.max(bench.memory(&large)?),
            1.0,
        );
    }
    Ok(())
}
