//! Runs jobs side by side, each as soon as those that it needs have passed.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, ensure};
use xshell::Shell;

pub struct Job {
    pub name: String,
    pub needs: &'static [&'static str],
}

/// Earlier jobs start first. A failure stops only the jobs that need the failed one.
pub fn run(sh: &Shell, mut waiting: Vec<Job>) -> Result<()> {
    // Linting the xtask replaces its file.
    let scratch = sh.create_temp_dir()?;
    let xtask = scratch.path().join("xtask");
    sh.copy_file(std::env::current_exe()?, &xtask)?;
    let logs = sh.create_dir(crate::target().join("logs"))?;
    // The live tests spend much of their time waiting.
    let places = std::thread::available_parallelism()?.get() + 1;
    let (start, (report, reports)) = (Instant::now(), mpsc::channel());
    let (mut passed, mut failed, mut running) = (Vec::new(), Vec::new(), 0);
    let mut outputs = String::new();
    let queued: Vec<String> = waiting.iter().map(|job| job.name.clone()).collect();
    loop {
        let is_ready = |job: &Job| {
            job.needs
                .iter()
                .map(|&need| need.into())
                .all(|need| passed.contains(&need) || !queued.contains(&need))
        };
        while running < places
            && let Some(at) = waiting.iter().position(is_ready)
        {
            let (name, xtask, report) = (waiting.remove(at).name, xtask.clone(), report.clone());
            let log = logs.join(name.replace('/', "-")).with_extension("log");
            std::thread::spawn(move || {
                let begun = Instant::now();
                let outcome = run_alone(&xtask, &name, &log);
                report.send((name, log, outcome, begun.elapsed()))
            });
            running += 1;
        }
        if running == 0 {
            break;
        }
        let (name, log, outcome, took) = reports.recv()?;
        running -= 1;
        let output = String::from_utf8_lossy(&sh.read_binary_file(log)?).into_owned();
        let verdict = if outcome.is_ok() { "ok" } else { "FAILED" };
        println!(
            "[{:4} s] {verdict:6} {:4} s  {name}  {}",
            start.elapsed().as_secs(),
            took.as_secs(),
            counts(&output)
        );
        outputs += &output;
        match outcome {
            Ok(()) => passed.push(name),
            Err(error) => {
                println!("{output}{error}\n");
                failed.push(name);
            }
        }
    }
    waiting.iter().for_each(|job| println!("not run: {}", job.name));
    println!("tests: {} passed, {} failed", total(&outputs, "passed"), total(&outputs, "failed"));
    println!(
        "{} jobs passed in {} s. Their output is in {}.",
        passed.len(),
        start.elapsed().as_secs(),
        logs.display()
    );
    ensure!(
        failed.is_empty() && waiting.is_empty(),
        "{} failed; `cargo xtask test NAME...` runs them again",
        failed.join(", ")
    );
    Ok(())
}

/// A process of its own keeps a job's output together.
fn run_alone(xtask: &Path, name: &str, log: &Path) -> Result<()> {
    let log = File::create(log)?;
    let mut command = Command::new(xtask);
    command.args(["job", name]).env("CARGO_MANIFEST_DIR", crate::root().join("xtask"));
    let status = command.stdout(log.try_clone()?).stderr(log).status()?;
    ensure!(status.success(), "{name}: {status}");
    Ok(())
}

/// Over the summaries that cargo and pytest print.
fn total(output: &str, kind: &str) -> u32 {
    let summaries = output.lines().filter(|line| line.contains(" passed") && line.contains(" in "));
    let words: Vec<&str> = summaries.flat_map(|line| line.split([' ', ',', ';'])).collect();
    words.windows(2).filter(|pair| pair[1] == kind).filter_map(|pair| pair[0].parse::<u32>().ok()).sum()
}

fn counts(output: &str) -> String {
    let totals = ["passed", "failed", "skipped", "ignored"].map(|kind| (total(output, kind), kind));
    Vec::from_iter(
        totals.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}")),
    )
    .join(", ")
}
